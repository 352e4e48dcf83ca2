"""Everything that gradient descent learns, and its passage from and to stored weights."""

from typing import cast

import torch
from torch import Tensor, nn

from hir.arrays import Floats
from hir.chain import Chain
from hir.lanes import padded
from hir.model import Link, Weights
from hir.training.sgd.problem import Problem
from hir.training.sgd.settings import Settings

_SPREAD = 0.01  # of the first vectors: only enough to break the symmetry
_GATE = 3.0
_PAPER_NOISE = 0.2


class Head(nn.Module):
    """The paper's last core, hidden layers and output vector (its equations 12 and 14).

    The score is `Wᵀ Hₙ … H₁ T(e, r)`, which is `r` times a linear map of `e`. This module is that map.
    """

    def __init__(self, dim: int, hidden: int, noise: torch.Generator) -> None:
        super().__init__()
        self.core = nn.Parameter(torch.randn(dim, dim, dim, generator=noise) / dim**0.5)
        self.hidden = nn.Parameter(torch.eye(dim) + _SPREAD * torch.randn(hidden, dim, dim, generator=noise))
        self.output = nn.Parameter(torch.full([dim], dim**-0.5))

    def forward(self, vectors: Tensor) -> Tensor:
        output: Tensor = self.output
        for layer in self.hidden.flip(0):
            output = output @ layer
        return torch.cat([vectors[..., :-1] @ (self.core @ output), vectors[..., -1:]], -1)


class Network(nn.Module):
    """The table of vectors, the chain, an intercept and, in the paper's form, a head.

    Unless the core is dense, `e` is padded to whole lanes. The padding is zero and gets no gradient.
    """

    table: Tensor

    def __init__(self, problem: Problem, settings: Settings) -> None:
        super().__init__()
        self.settings, layout, options = settings, problem.layout, problem.options
        noise, dim = torch.Generator().manual_seed(options.seed), settings.dim
        width = dim if settings.core == "dense" else padded(dim)
        exact = problem.start.weights.chain.exact if problem.start else options.form == "paper"
        self.chain = Chain(len(layout.features), width, settings.core, exact)
        self.intercept = nn.Parameter(torch.full([1], problem.intercept))
        self.head = Head(dim, options.hidden, noise) if exact and not problem.start else None
        self.register_buffer("table", torch.randn(len(layout), width + 1, generator=noise).mul_(_SPREAD))
        self.table[:, dim:] = 0
        self.table[torch.from_numpy(layout.counts == 0)] = 0
        flat = [k for k, entity in enumerate(problem.log.entities) if not settings.gives_vectors(entity)]
        self.bias_only = [*map(layout.own_rows, flat), *map(layout.feature_rows, flat)]
        for rows in self.bias_only:
            self.table[rows] = 0
        self.requires_grad_(False)
        if settings.core == "diagonal":
            # Gates at zero are a saddle. Half start open, and the others serve pairs until they move.
            self.chain.cores[:, : (dim + 1) // 2] = _GATE * self.core_scale
        if problem.start:
            self._inherit(problem.start.weights, problem)
        elif exact:
            self._open(len(layout.forgetting), noise)

    @property
    def core_scale(self) -> float:
        """Shrinks gates and their steps in a long chain, whose products would otherwise blow up."""
        return float(max(len(self.chain.cores), 1) ** -0.5)

    def last(self, vectors: Tensor) -> Tensor:
        """The last entity's vectors as the chain takes them."""
        return vectors if self.head is None else cast(Tensor, self.head(vectors))

    def through_head(self, rows: Tensor) -> Tensor:
        """`[batch, entities, dim + 1]` vectors as the chain takes them."""
        return rows if self.head is None else torch.cat([rows[:, :-1], self.head(rows[:, -1:])], 1)

    def weights(self, problem: Problem, link: Link) -> Weights:
        dim, entities = self.settings.dim, len(problem.log.entities)
        table = self.table.cpu().numpy()
        if table.shape[1] > dim + 1:
            table = table.take([*range(dim), -1], 1)
        folded = [problem.layout.fold(table, k) for k in range(entities)]
        vectors, maps = [each[0] for each in folded], [each[1] for each in folded]
        if self.head is not None:
            vectors[-1] = self._headed(vectors[-1])
            maps[-1] = None if maps[-1] is None else self._headed(maps[-1])
        chain = Chain(entities, dim, self.settings.core, self.chain.exact).requires_grad_(False)
        chain.cores.copy_(self.chain.cores[:, :dim])
        return Weights(chain, link, vectors, maps)

    def _headed(self, vectors: Floats) -> Floats:
        return self.last(torch.from_numpy(vectors).to(self.table)).cpu().numpy()

    def _open(self, own_rows: int, noise: torch.Generator) -> None:
        """A product of small vectors has no gradient, so the paper's layers start near the identity."""
        dim, cores = self.settings.dim, self.chain.cores
        self.table[:, :-1] *= _PAPER_NOISE / _SPREAD / dim**0.5
        self.table[:own_rows, :-1] += dim**-0.5
        cores.copy_(torch.eye(dim) + _PAPER_NOISE * torch.randn(cores.shape, generator=noise)).div_(dim**0.5)

    def _inherit(self, start: Weights, problem: Problem) -> None:
        """Score as `start` does. A new id begins as the fallback, and a new layer changes nothing."""
        layout, dim, cores = problem.layout, start.dim, start.chain.cores.detach()
        self.chain.cores[: len(cores)] = 0
        if cores.numel():
            self.chain.cores[: len(cores), :dim] = cores
        columns = [*range(dim), -1]
        table = self.table.numpy()[:, columns].copy()
        for k, (vectors, mapping) in enumerate(zip(start.vectors, start.maps, strict=True)):
            layout.unfold(table, k, vectors, mapping)
        for k in range(len(start.vectors), len(layout.features)):
            table[layout.own_rows(k)] = table[layout.feature_rows(k)] = 0
            if self.chain.exact:
                table[layout.own_rows(k), :-1] = 1
                self.chain.cores[k - 2] = torch.eye(dim).unsqueeze(2) * torch.eye(dim)
        self.table.numpy()[:, columns] = table
