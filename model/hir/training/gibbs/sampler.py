"""The Gibbs sampler (BPRA) and, with its precisions fixed and its noise off, the point estimate (PRA)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hir.arrays import Floats, Indices
from hir.training.gibbs.design import Design
from hir.training.gibbs.effects import Effects, Matrix, attribute_groups, rated_with
from hir.training.gibbs.kernels import Belief, Form
from hir.training.gibbs.noise import Noise
from hir.training.gibbs.priors import Population, Walk, starting_variances
from hir.training.gibbs.rowsolve import RowSolver, raw_scores
from hir.training.gibbs.threads import share
from hir.training.gibbs.warm import Memory

_KEEP = -0.6
_PLAIN_SWEEPS = 4  # far from the posterior, over-relaxation only overshoots
_FIRST_SPREAD = 0.1
_FEWEST_SET_IDS = 256  # with fewer features than this, who rated what cannot be told from noise


class Sampler:
    """A Markov chain over one table of vectors. Targets should have a variance near 1."""

    def __init__(
        self,
        design: Design,
        form: Form,
        random: np.random.Generator,
        *,
        threads: int = 1,
        who_rated_what: bool = False,
        penalty: float | None = None,
        memories: Sequence[Memory] = (),
    ) -> None:
        """With a `penalty` it is the point estimate. `memories` belong to the first blocks."""
        self.form, self.threads, self.sweeps = form, threads, 0
        self.noise = Noise(design)
        self.table = np.zeros((design.height, len(form.gate)), np.float32)
        self.table[1:, : form.dim] = random.normal(0, _FIRST_SPREAD, (design.height - 1, form.dim))
        for block, memory in zip(design.blocks, memories, strict=False):
            self.table[block.offset :][: len(memory.vectors), : form.size] = memory.vectors
        self._memories = memories
        pair = [block for block in design.main_pair() if len(design.blocks[block].entity) > _FEWEST_SET_IDS]
        self._pair = pair if who_rated_what and len(pair) == 2 else []
        self._randoms = [None if penalty is not None else each for each in random.spawn(len(design.blocks))]
        self._attributes = [
            [matrix for _, matrix in attribute_groups(known)] if (known := block.entity.attributes) else []
            for block in design.blocks
        ]
        self.priors = [self._prior(design, block, penalty) for block in range(len(design.blocks))]
        self.observe(design)

    def observe(self, design: Design) -> None:
        """Carry on with other observations of the same entities."""
        self.design = design
        blocks = range(len(design.blocks))
        self.solvers: list[RowSolver] = share(self._observe, blocks, self.threads)
        self._rated = replace(design, relations=design.relations[:1]).counts(0)
        self._fitted = [block for block in blocks if len(self.solvers[block].active)]

    def sweep(self) -> float:
        """Draw every parameter once. Returns the log's mean squared error."""
        keep = _KEEP if self._randoms[0] and self.sweeps >= _PLAIN_SWEEPS else 0.0
        share(partial(self._update_prior, keep), self._fitted, self.threads)
        roots = self.noise.roots(self.design)
        for block in self._fitted:
            belief = partial(self._belief, block)
            for ids in self.priors[block].phases:
                self.solvers[block].solve(
                    self.table, self.form, ids, belief, roots, self._randoms[block], keep
                )
        self.sweeps += 1
        return self.update_noise()

    def update_noise(self) -> float:
        squares = [
            np.square(self.scores(number, relation.cells) - relation.target) * relation.weight
            for number, relation in enumerate(self.design.relations)
        ]
        if random := self._randoms[0]:
            self.noise.draw(self.design, squares, self._rated, random)
        return float(squares[0].mean())

    def scores(self, relation: int, cells: Indices) -> Floats:
        return raw_scores(self.table, self.form, relation, cells, self.threads)

    def _vectors(self, block: int) -> Floats:
        return self.table[self.design.blocks[block].rows, : self.form.size]

    def _update_prior(self, keep: float, block: int) -> None:
        self.priors[block].update(self._vectors(block), self._randoms[block], keep)

    def _belief(self, block: int, ids: Indices) -> Belief:
        belief = self.priors[block].belief(self._vectors(block), ids)
        if block >= len(self._memories):
            return belief
        # A row's ratio of signal to noise, spread over the coordinates, is what it adds to the prior.
        worth = max(float(self.noise.precisions[0]) - 1, 1) / self.form.size
        return self._memories[block].anchor(belief, ids, self.solvers[block].counts, worth)

    def _observe(self, block: int) -> RowSolver:
        solver = RowSolver(self.design, block, self.threads)
        features: list[Matrix] = list(self._attributes[block])
        if block in self._pair:
            both = self._pair if block == self._pair[0] else self._pair[::-1]
            own, other = (self.design.blocks[k] for k in both)
            cells = self.design.relations[0].cells
            pairs = cells[:, both[0]] - own.offset, cells[:, both[1]] - other.offset
            features.append(rated_with(*pairs, (len(own.entity), len(other.entity))))
        self.priors[block].observe(solver.active, features)
        return solver

    def _prior(self, design: Design, block: int, penalty: float | None) -> Population | Walk:
        entity = design.blocks[block].entity
        own, effect = starting_variances(entity, len(design.relations[0].blocks), self.form, penalty)
        if entity.kind == "time":
            return Walk(own)
        effects = [Effects(matrix.shape[1], effect) for matrix in self._attributes[block]]
        if block in self._pair:
            other = design.blocks[sum(self._pair) - block].entity
            effects.append(Effects(len(other), effect))
        return Population(own, effects)
