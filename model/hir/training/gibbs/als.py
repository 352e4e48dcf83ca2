"""Implicit ALS: the sampler's row solve with no noise, and a Gram term for the pairs that were not observed.

It fits `e·e` to 1 on the log's pairs and to 0 on all others.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hir.arrays import Floats, Indices, Ragged, paired
from hir.data.log import Log
from hir.evaluation.measure import hold_out
from hir.evaluation.sample import Sample
from hir.model import Link, Model, Weights
from hir.options import Options
from hir.score.scorer import Scorer
from hir.training.gibbs import plan
from hir.training.gibbs.complete import complete
from hir.training.gibbs.design import Design, Relation, lay_out
from hir.training.gibbs.kernels import Belief, Form, Roots
from hir.training.gibbs.rowsolve import RowSolver
from hir.training.gibbs.warm import memories
from hir.training.trainer import Epoch, Progress

_SWEEPS = 6  # from random vectors. A fit that goes on from a like one gets half as many
_KEEP = -0.4  # stepping past each row's optimum takes fewer sweeps
_CONFIDENCE, _STRENGTH = 3.0, 0.6  # where the search starts
_SEARCH_DIM = 63
_DISCOUNT = 0.25  # a pair says less when its user is very active or its item very popular
_WORTH = 0.005  # of a stored pair, against the Gram term and the penalty
_RANKED_SCORES = 20_000_000


class AlsTrainer:
    """Picks its penalty and confidence on narrow vectors, then widens them for the whole log."""

    def __init__(self, options: Options, progress: Progress, start: Model | None = None) -> None:
        self._options, self._progress, self._start = options, progress, start
        self._random = np.random.default_rng(options.seed)
        self._sweeps = options.epochs or _SWEEPS
        self.chosen: dict[str, Any] = {"trainer": "als"}

    def learn(self, training: Log, validation: Log) -> Weights:
        plan.check("als", training, self._options, self._start)
        self._dim = self._options.dim or plan.als_dim(training)
        if self._start:
            self._dim = self._start.weights.dim
        self._memories = memories(self._start, self._dim, self._dim)
        self._observe(training)
        self._table = np.zeros((self._design.height, 0), np.float32)
        self._form = Form.of(np.zeros(0, np.float32), 0)
        search = self._options.regularization is None and len(validation) > 0
        self._widen(min(self._dim, _SEARCH_DIM) if search and not self._start else self._dim)
        self._setting = _CONFIDENCE, _STRENGTH
        if search:
            self._search(training, Sample.of_log(validation))
        else:
            self._fit("training rows", self._sweeps)
        return self._weights(self._design, training.ranked)

    def finish(self, log: Log) -> Weights:
        self._observe(log)
        widened = self._form.dim < self._dim
        self._widen(self._dim)
        self._fit("final fit", self._sweeps if widened else -(-self._sweeps // 2))
        confidence, dim = self._setting[0], self._dim
        self.chosen |= {"dim": dim, "regularization": self._penalty, "confidence": confidence}
        return self._weights(self._design, log.ranked)

    def _search(self, training: Log, held: Sample) -> None:
        """Each fit goes on from the best so far."""
        best: tuple[float, tuple[float, float], Floats] = (np.inf, self._setting, self._table)
        # Attributes do not change the fit, and mapping them can cost more than a trial.
        entities = [replace(entity, attributes=None) for entity in training.entities]
        by_first = self._solvers[0].evidence
        seen = Ragged(by_first.starts, by_first.others[:, 0] - self._design.blocks[1].offset)
        entities[1] = replace(entities[1], seen=seen)
        plain = replace(training, entities=entities)
        blocks = [
            replace(block, entity=each) for block, each in zip(self._design.blocks, entities, strict=True)
        ]
        design = replace(self._design, blocks=blocks)
        contexts = max(_RANKED_SCORES // len(training.entities[training.ranked]), 1000)

        def loss(confidence: float, strength: float) -> float:
            nonlocal best
            first = best[0] == np.inf
            if (confidence, strength) == best[1] and not first:
                return best[0]
            self._setting, self._table = (confidence, strength), best[2].copy()
            name = f"confidence {confidence:g}, penalty {self._penalty:.3g}"
            self._fit(name, self._sweeps if first else -(-self._sweeps // 2))
            model = plain.model(self._weights(design, training.ranked))
            metrics = hold_out(Scorer(model), held, most_contexts=contexts).metrics("ranking")
            # Narrow vectors flatter a high confidence, so each step up must win clearly.
            found: float = -(metrics["ndcg@20"] + metrics["map"]) * (confidence / _CONFIDENCE) ** -0.02
            if found < best[0]:
                best = found, self._setting, self._table
            return found

        strength = plan.climb(partial(loss, _CONFIDENCE), _STRENGTH, [1.3, 1 / 1.3])
        # More confidence wants a penalty that grows a little less than it does.
        plan.climb(lambda times: loss(_CONFIDENCE * times, strength * times**-0.2), 1.0, [3.0], 3)
        _, self._setting, self._table = best

    def _observe(self, log: Log) -> None:
        design = lay_out(log, self._options)
        self._design = replace(design, relations=[_pairs(design.relations[0])])
        self._solvers = [RowSolver(self._design, block, self._options.threads or 1) for block in (0, 1)]
        pairs = len(self._design.relations[0].target)
        # The largest singular value of a random matrix with this many ones: what the penalty must remove.
        self._noise_edge = sum((pairs / max(len(solver.active), 1)) ** 0.5 for solver in self._solvers)

    @property
    def _penalty(self) -> float:
        confidence, strength = self._setting
        given = self._options.regularization
        return strength * (1 + confidence) * self._noise_edge if given is None else given

    def _widen(self, dim: int) -> None:
        narrow, self._form = self._table[:, : self._form.dim], Form.of(np.zeros(dim, np.float32), 0)
        self._table = np.zeros((len(narrow), len(self._form.gate)), np.float32)
        self._table[:, : narrow.shape[1]] = narrow
        for number, (block, solver) in enumerate(zip(self._design.blocks, self._solvers, strict=True)):
            own = self._table[block.rows, narrow.shape[1] : dim]
            own[solver.active] = self._random.normal(0, 0.1, (len(solver.active), own.shape[1]))
            if self._memories and own.size:
                own[: len(self._memories[number].vectors)] = self._memories[number].vectors

    def _fit(self, name: str, sweeps: int) -> None:
        confidence = self._setting[0]
        roots = Roots(np.array([confidence**0.5], np.float32), np.ones(len(self._table), np.float32))
        for solver in self._solvers:
            # The Gram term counts an observed pair as a zero once too often; a higher target undoes that.
            solver.evidence.target[:] = 1 + 1 / (confidence * solver.evidence.root**2)
        for sweep in range(sweeps):
            for block, solver in enumerate(self._solvers):
                others = self._table[self._design.blocks[1 - block].rows, : self._form.dim]
                belief = partial(self._belief, block, others.T @ others)
                keep = _KEEP if 0 < sweep < sweeps - 1 else 0.0
                solver.solve(self._table, self._form, solver.active, belief, roots, keep=keep)
            self._progress(Epoch(name, sweep + 1))

    def _belief(self, block: int, gram: Floats, ids: Indices) -> Belief:
        ones = np.ones(len(ids), np.float32)
        ridge = ones * max(self._penalty, 1e-3)
        belief = Belief(gram, ones, ridge, np.zeros((len(ids), len(gram)), np.float32))
        if not self._memories:
            return belief
        return self._memories[block].anchor(belief, ids, self._solvers[block].counts, _WORTH)

    def _weights(self, design: Design, ranked: int) -> Weights:
        served = complete(design, self._table, self._form, self._memories, self._options.seed)
        if design.blocks[ranked].entity.attributes is None:  # nobody chose these, so they are not average
            unchosen = self._solvers[ranked].counts == 0
            untouched = self._table[design.blocks[ranked].rows, : self._form.dim]
            served.vectors[ranked][unchosen] = untouched[unchosen]
        return served.weights(0, Link())


def _pairs(rows: Relation) -> Relation:
    """The distinct pairs, with weights that average 1. Repeats and row weights count less and less."""
    keys, pair = np.unique(paired(*rows.cells.T), return_inverse=True)
    cells = np.column_stack([keys >> 32, keys]).astype(np.int32)
    totals = np.bincount(pair, rows.weight)
    weight = np.log1p(totals / np.median(totals)) * np.bincount(cells.ravel())[cells].prod(1) ** -_DISCOUNT
    weight = np.maximum(weight / weight.mean(), 1e-6).astype(np.float32)
    return Relation(rows.blocks, cells, np.ones_like(weight), weight)
