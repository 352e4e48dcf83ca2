"""The Bayesian trainer for ratings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hir.arrays import Doubles, Floats, Indices
from hir.data.log import Log
from hir.entity import Entity
from hir.errors import InputError, TrainingError
from hir.metrics import rating_metrics
from hir.model import Link, Model, Weights
from hir.options import Options, Task
from hir.training.gibbs import plan
from hir.training.gibbs.complete import complete
from hir.training.gibbs.compress import Compression
from hir.training.gibbs.design import Design, lay_out, standard_link
from hir.training.gibbs.kernels import Form
from hir.training.gibbs.rowsolve import raw_scores
from hir.training.gibbs.sampler import Sampler
from hir.training.gibbs.warm import memories, stored_gate
from hir.training.trainer import Epoch, Progress

# Shares of the sweeps: the burn-in and the samples on the training rows, then a burn-in on the whole log.
_BURN_IN, _TRIAL, _SETTLING = 0.12, 0.1, 0.04
_POINT_SWEEPS, _FIRST_PENALTY = 20, 16.0
_TOLERANCE = 1e-3  # the gap, as a share of the noise variance, over which the served chain is widened
_REPORTS = 25


class GibbsTrainer:
    """Its Markov chain burns in on the training rows, and goes on to give its samples on the whole log."""

    def __init__(self, options: Options, progress: Progress, start: Model | None = None) -> None:
        self._options, self._progress, self._start = options, progress, start
        self._random, self._threads = np.random.default_rng(options.seed), options.threads or 1
        self._may_widen = options.dim is None and start is None
        self._held: Log | None = None
        self.chosen: dict[str, Any] = {"trainer": "gibbs"}

    def learn(self, training: Log, validation: Log) -> Weights:
        options, start = self._options, self._start
        plan.check("gibbs", training, options, start)
        gate = stored_gate(start, training) if start else None
        if gate is None:
            gate = plan.default_gate(training, options, plan.DIM if options.dim is None else options.dim)
        self._form = form = Form.of(gate, 1 + len(training.relations))
        self._memories = memories(start, form.dim, form.size)
        self._links: list[Link] = []
        design = self._design(training)
        self._held = validation if len(validation) else None
        if options.point_estimate:
            self._sweeps = options.epochs or _POINT_SWEEPS
            weights = self._estimate(design)
        else:
            self._sweeps = options.epochs or plan.default_sweeps(training, form.dim)
            self._chains = plan.chains(training, self._sweeps) if self._may_widen and gate.any() else 1
            self._sampler = self._new_sampler(design)
            self._run("burn-in", self._share(_BURN_IN))
            weights = self._sample("trial samples", self._share(_TRIAL) if self._held else 1)
        self._held = None
        self.chosen["epochs"] = self._sweeps
        return weights

    def finish(self, log: Log) -> Weights:
        self._log = log
        self._sampler.observe(self._design(log))
        if self._options.point_estimate:
            return self._converge("final fit", -(-self._sweeps // 2))
        self._run("burn-in on every row", self._share(_SETTLING))
        left = self._sweeps - self._sampler.sweeps - (self._chains - 1) * self._share(_BURN_IN)
        return self._sample("samples", max(left, 1), self._chains)

    def relations(self) -> dict[str, tuple[Task, list[Entity], Weights]]:
        """After `finish`, what each side relation's model needs."""
        return {
            name: (log.task, log.entities, self._completed.weights(number, self._links[number]))
            for number, (name, log) in enumerate(self._log.relations.items(), 1)
        }

    def _design(self, log: Log) -> Design:
        """The units of the raw scores are set once, since the chain carries on. Their bounds only widen."""
        design = lay_out(log, self._options)
        for name, relation in zip(["the log", *log.relations], design.relations, strict=True):
            if not len(relation.target):
                raise InputError(f"{name} has no row with a positive weight and distinct ids")
        earlier = self._links or ([self._start.weights.link] if self._start else [])
        self._links = [standard_link(relation) for relation in design.relations]
        for number, link in enumerate(earlier):
            ends = (*(link.bounds or ()), *(self._links[number].bounds or ()))
            self._links[number] = replace(link, bounds=(min(ends), max(ends)))
        return design.raw(self._links)

    def _new_sampler(self, design: Design, penalty: float | None = None) -> Sampler:
        return Sampler(
            design,
            self._form,
            self._random if penalty is None else np.random.default_rng(self._options.seed),
            threads=self._threads,
            who_rated_what=self._options.who_rated_what,
            penalty=penalty,
            memories=self._memories,
        )

    def _share(self, share: float) -> int:
        return max(round(share * self._sweeps / self._chains**0.5), 1)

    def _run(self, name: str, sweeps: int) -> None:
        for number in range(1, sweeps + 1):
            error = self._sampler.sweep()
            if _due(number, sweeps):
                self._report(name, number, error)

    def _report(self, name: str, number: int, error: float, held: float | None = None) -> None:
        if not np.isfinite(error):
            raise TrainingError("the sampler's vectors overflowed; try --core none")
        self._progress(Epoch(name, number, error**0.5 * self._links[0].scale, held))

    def _sample(self, name: str, count: int, chains: int = 1) -> Weights:
        """The chain at hand gives the first share of `count` samples. Each further one starts afresh."""
        design, link = self._sampler.design, self._links[0]
        compression = Compression(design, self._form, self._random, self._threads, align=not self._start)
        held = _Held.among_fitted(self._held, self._sampler) if self._held else None
        noise, total = 0.0, np.zeros(len(held.cells) if held else 0)
        for number in range(1, count + 1):
            if number > 1 and (number - 1) % -(-count // chains) == 0:
                self._sampler = self._new_sampler(design)
                for _ in range(self._share(_BURN_IN)):
                    self._sampler.sweep()
                compression.restart()
            error = self._sampler.sweep()
            compression.add(self._sampler.table)
            noise += float(self._sampler.noise.precisions[0]) / count
            if held:
                total += self._sampler.scores(0, held.cells)
            if _due(number, count):
                self._report(name, number, error, held.rmse(link(total / number)) if held else None)
        chain = compression.chain(plan.WIDER_DIMS if self._may_widen else [], _TOLERANCE / noise)
        gap = link.scale * chain.gap**0.5
        self.chosen |= {
            "samples": count,
            "chains": chains,
            "noise_precision": noise / link.scale**2,
            "compression_gap": gap,
        }
        if held:
            served = raw_scores(chain.table, chain.form, 0, held.cells, self._threads)
            self.chosen["rmse_lost"] = held.rmse(link(served)) - held.rmse(link(total / count))
        return self._serve(chain.table, chain.form)

    def _estimate(self, design: Design) -> Weights:
        """PRA, with the penalty that does best on the validation rows."""
        penalty = self._options.regularization

        def loss(tried: float) -> float:
            self._sampler = sampler = self._new_sampler(design, tried)
            self._run(f"penalty {tried:g}", self._sweeps)
            held = self._held and _Held.among_fitted(self._held, sampler)
            return held.rmse(self._links[0](sampler.scores(0, held.cells))) if held else 0.0

        if penalty is None:
            penalty = plan.climb(loss, _FIRST_PENALTY, [2.0, 0.5]) if self._held else _FIRST_PENALTY
        self.chosen["regularization"] = penalty
        self._sampler = self._new_sampler(design, penalty)
        return self._converge("training rows", self._sweeps)

    def _converge(self, name: str, sweeps: int) -> Weights:
        self._run(name, sweeps)
        return self._serve(self._sampler.table, self._form)

    def _serve(self, table: Floats, form: Form) -> Weights:
        self._completed = complete(self._sampler.design, table, form, self._memories, self._options.seed)
        self.chosen["dim"] = form.dim
        return self._completed.weights(0, self._links[0])


def _due(number: int, sweeps: int) -> bool:
    """Whether a sweep is reported. The last one is."""
    return (sweeps - number) % -(-sweeps // _REPORTS) == 0


@dataclass(frozen=True)
class _Held:
    """The validation rows whose ids all have observations, as rows of the sampler's table."""

    cells: Indices
    rows: Log

    @classmethod
    def among_fitted(cls, validation: Log, sampler: Sampler) -> "_Held | None":
        columns = range(len(validation.entities))
        fitted = np.all([sampler.solvers[k].counts[validation.indices[:, k]] for k in columns], 0)
        if validation.weight is not None:
            fitted &= validation.weight > 0
        offsets = np.array([sampler.design.blocks[k].offset for k in columns], np.int32)
        return cls(validation.indices[fitted] + offsets, validation.take(fitted)) if fitted.any() else None

    def rmse(self, predicted: Doubles) -> float:
        return rating_metrics(predicted, self.rows.target, self.rows.weight)["rmse"]
