"""Gradient descent on batches, through the chain and autograd: any task, core and device."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hir.arrays import Floats
from hir.training.sgd import losses
from hir.training.sgd.adagrad import Adagrad
from hir.training.sgd.blocks import Block
from hir.training.sgd.candidates import BPR_DRAWS, Candidates, Negatives
from hir.training.sgd.lookup import Lookup
from hir.training.sgd.network import Network
from hir.training.sgd.problem import Problem

_STEPS = 64  # in an epoch, unless that makes batches too small or too large
_SMALLEST, _LARGEST = 256, 1024


def batch_size(rows: int) -> int:
    return min(max(rows // _STEPS, _SMALLEST), _LARGEST)


class Batches:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._log = problem, problem.log
        self._size = batch_size(len(self._log))
        self._draw = None
        if self._log.task == "ranking":
            negatives = Negatives(self._log.entities[self._log.ranked].counts)
            self._draw = negatives.for_bpr if problem.options.loss == "bpr" else negatives.for_softmax

    def descend(self, network: Network, adagrad: Adagrad, block: Block, random: np.random.Generator) -> float:
        """Learn from a block. Returns its summed loss."""
        shared = {name: value.requires_grad_() for name, value in network.named_parameters() if value.numel()}
        total = network.table.new_zeros(())
        for batch in block.batches(self._size):
            lookup, vectors, loss = self._forward(network, batch, random, learning=True)
            gradient, *others = torch.autograd.grad(loss, [vectors, *shared.values()], materialize_grads=True)
            if network.chain.exact:
                gradient[:, -1] = 0  # the paper has no biases
            adagrad.step_rows(*lookup.gather(gradient, batch.indices.size))
            for name, each in zip(shared, others, strict=True):
                adagrad.step_shared(name, each, len(batch))
            total += loss.detach()
        return float(total)

    @torch.no_grad()
    def measure(self, network: Network, block: Block) -> float:
        """The summed loss. Every call draws the same negatives, so that calls can be compared."""
        random = np.random.default_rng(0)
        total = sum(self._forward(network, batch, random, False)[2] for batch in block.batches(_LARGEST))
        return float(total)

    @torch.no_grad()
    def raw_scores(self, network: Network, block: Block) -> Floats:
        scores = []
        for batch in block.batches(_LARGEST):
            lookup = Lookup(self._problem.layout.bags, [self._problem.layout.place(batch.indices)])
            rows = lookup.read(network.table).view(*batch.indices.shape, -1)
            scores.append(network.chain(network.through_head(rows)))
        return torch.cat(scores).cpu().numpy()

    def _forward(
        self, network: Network, batch: Block, random: np.random.Generator, learning: bool
    ) -> tuple[Lookup, Tensor, Tensor]:
        """The batch's summed loss, and the vectors that it is a function of."""
        layout, ranked, luck = self._problem.layout, self._log.ranked, random if learning else None
        places = [layout.place(batch.indices, luck)]
        if candidates := self._draw and self._draw(batch.indices[:, ranked], random):
            places.append(layout.place(candidates.indices[:, None], luck, ranked))
        lookup = Lookup(layout.bags, places)
        vectors = lookup.read(network.table).requires_grad_(learning)
        rows, others = vectors.split([batch.indices.size, len(vectors) - batch.indices.size])
        rows = network.through_head(rows.view(*batch.indices.shape, -1))
        if (keep := 1 - network.settings.dropout * learning) < 1:
            kept = random.random((len(batch), 1, rows.size(2)), np.float32) < keep
            kept[..., -1] = True
            rows = rows * self._tensor(kept)
        if candidates:
            others = network.last(others) if ranked == rows.size(1) - 1 else others
            each = self._ranking_loss(network.chain.factor(rows, ranked)[:, :-1] / keep, others, candidates)
        else:
            scores = network.chain(rows)
            if keep < 1:  # what is left of the interactions stands for all of them
                scores = torch.lerp(rows[..., -1].sum(1), scores, 1 / keep)
            each = self._pointwise_loss(scores + network.intercept + self._tensor(batch.offset), batch)
        return lookup, vectors, each @ self._tensor(batch.weight)

    def _pointwise_loss(self, scores: Tensor, batch: Block) -> Tensor:
        if batch.lists is not None:
            return losses.pooled(scores, self._tensor(batch.target), self._tensor(batch.lists))
        loss = losses.logistic if self._log.task == "click" else losses.squared
        return loss(scores, self._tensor(batch.target))

    def _ranking_loss(self, factors: Tensor, vectors: Tensor, candidates: Candidates) -> Tensor:
        e, b = vectors[:, :-1], vectors[:, -1] - self._tensor(candidates.log_chance)
        if self._problem.options.loss != "bpr":
            return losses.softmax(torch.addmm(b, factors, e.T), self._tensor(candidates.chosen))
        positive = (factors * e[BPR_DRAWS:]).sum(1) + b[BPR_DRAWS:]
        return losses.bpr(positive, torch.addmm(b[:BPR_DRAWS], factors, e[:BPR_DRAWS].T))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._problem.cluster.device)
