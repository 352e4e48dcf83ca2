"""Choices made from the log's shape alone: whether the row solver suits it, and how long to sample."""

import os
from collections.abc import Callable
from typing import Literal

import numpy as np

from hir.arrays import Floats
from hir.data.log import Log
from hir.errors import InputError
from hir.lanes import padded
from hir.model import Model
from hir.options import Options
from hir.training.gibbs.warm import stored_gate

Solver = Literal["gibbs", "als"]

DIM, WIDER_DIMS = 30, [62, 126]
"""With the bias and the target's column, each of these fills the kernel's lanes exactly."""

_FEWEST_SWEEPS, _MOST_SWEEPS = 50, 500
_SWEEPS_PER_CHAIN, _MOST_CHAINS, _SMALL_LOG = 160, 10, 30_000
_WANTED_WORK, _MOST_WORK = 60e9, 2000e9  # roughly nanoseconds on one core
_MOST_BYTES, _BYTES_PER_ID = 4 << 30, 1000
_GATE, _GATED_SHARE = 2.0, 0.5


def suits(log: Log, options: Options, start: Model | None = None) -> Solver | None:
    """The trainer of this package that should be the default, if either."""
    solver: Solver = "gibbs" if log.task == "rating" else "als"
    if options.relations or options.point_estimate:
        return "gibbs"  # nothing else honours these, so its refusal is the right message
    if _obstacle(solver, log, options, start) or (solver == "gibbs" and options.regularization is not None):
        return None
    if solver == "als" and any(entity.kind != "id" for entity in log.entities):
        return None  # gradient descent learns words and buckets together with the ids
    order = len(log.entities)
    size = len(log) * (40 + 30 * order + 8 * order**2) + _BYTES_PER_ID * sum(map(len, log.entities))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else np.inf
    quick = _FEWEST_SWEEPS * _work(log, options.dim or DIM) <= _MOST_WORK
    return solver if quick and size <= min(_MOST_BYTES, memory / 2) else None


def check(solver: Solver, log: Log, options: Options, start: Model | None) -> None:
    """Refuse what a trainer that was asked for by name cannot honour."""
    if obstacle := _obstacle(solver, log, options, start):
        raise InputError(f"the {solver} trainer cannot {obstacle}")
    if solver == "gibbs" and options.regularization is not None and not options.point_estimate:
        raise InputError("the sampler learns its own penalties; --regularization needs --point-estimate")


def _obstacle(solver: Solver, log: Log, options: Options, start: Model | None) -> str | None:
    gate = stored_gate(start, log) if start else None
    obstacles = {
        f"learn the {log.task} task": log.task != {"gibbs": "rating", "als": "ranking"}[solver],
        "learn from other than two entities": solver == "als" and len(log.entities) != 2,
        "learn side relations": solver == "als" and bool(options.relations),
        "learn with --dim 0": solver == "als" and options.dim == 0,
        "learn from lists": log.lists is not None,
        "learn a dense core or the paper's form": options.core == "dense" or options.form == "paper",
        "use --hidden, --loss, --learning-rate or --device": bool(
            options.hidden or options.loss or options.learning_rate or options.device != "cpu"
        ),
        "use --bias-only": bool(options.bias_only),
        "go on from a model with other entities, or another kind of core": start is not None and gate is None,
        "change a stored model's --dim": gate is not None and options.dim not in (None, len(gate)),
    }
    return next((obstacle for obstacle, present in obstacles.items() if present), None)


def default_gate(log: Log, options: Options, dim: int) -> Floats:
    """Some coordinates carry products of every order, and the rest only pairs."""
    order = max(len(each.entities) for each in [log, *log.relations.values()])
    gated = round(_GATED_SHARE * dim) if order > 2 and options.core != "none" else 0
    return np.where(np.arange(dim) < gated, _GATE, 0).astype(np.float32)


def als_dim(log: Log) -> int:
    """As wide as is affordable: with the penalty chosen to match, wider has always ranked better."""
    most = min(map(len, log.entities))
    return next((dim for dim in (127, 63) if dim < most and 5 * _work(log, dim - 1) <= _WANTED_WORK), 31)


def default_sweeps(log: Log, dim: int) -> int:
    most = _MOST_SWEEPS
    if chains(log, most) > 1:
        most = max(most, min(len(log) // 2, _MOST_CHAINS * _SWEEPS_PER_CHAIN))
    return int(np.clip(_WANTED_WORK // _work(log, dim), _FEWEST_SWEEPS, most))


def chains(log: Log, sweeps: int) -> int:
    """How many Markov chains share the sweeps.

    With a core, a small log's posterior has modes that one chain seldom leaves, and their average predicts
    better than any. A large log's has not, and could not afford the burn-ins.
    """
    return max(sweeps // _SWEEPS_PER_CHAIN, 1) if len(log.entities) > 2 and len(log) <= _SMALL_LOG else 1


def _work(log: Log, dim: int) -> float:
    """A sweep's cost. It is counted, not timed, so that the same seed gives the same model anywhere."""
    blocks = padded(dim + 2) / 8
    work = 0.0
    for each in [log, *log.relations.values()]:
        order = len(each.entities)
        work += len(each) * order * blocks * (2 * blocks + 2 * order + 3)
        work += sum(np.count_nonzero(entity.counts) * 60 * blocks**3 + 3e5 for entity in each.entities)
    return work


def climb(loss: Callable[[float], float], start: float, factors: list[float], most_steps: int = 6) -> float:
    """Multiply `start` by the first of `factors` that lowers the `loss`, for as long as it does."""
    best, least = start, loss(start)
    for step in factors:
        for _ in range(most_steps):
            if not (found := loss(best * step)) < least:
                break
            best, least = best * step, found
        if best != start:
            break
    return best
