"""Finds the entities whose vectors tell nothing about held-out rows.

An entity with many rows for each id is hardly held by the penalty. If it interacts with nothing, its vectors
fit noise, and a few such columns can bury the interactions that are real.
"""

from copy import deepcopy

import numpy as np
import torch
from scipy.special import expit

from hir.training.sgd.blocks import Block
from hir.training.sgd.run import Run

_ROWS_PER_ID = 30  # with fewer, an entity may only be waiting for the rows that a search leaves out
_Z = 2.0
_MOST_ROWS = 30_000


def idle_entities(run: Run, validation: Block) -> tuple[str, ...]:
    """A score test of each: is what its vectors add, over their mean, in line with the errors without it?"""
    log, layout, network = run.problem.log, run.problem.layout, deepcopy(run.best)
    rows = next(validation.batches(_MOST_ROWS))
    whole, idle = run.scored(network, rows), []
    for k, entity in enumerate(log.entities):
        rare = len(log) < _ROWS_PER_ID * np.count_nonzero(entity.counts)
        if k in (0, log.ranked) or rare or entity.kind == "position" or entity.attributes:
            continue
        vectors = network.table[layout.own_rows(k), :-1]
        vectors[:] = torch.from_numpy(entity.counts / len(log)).to(vectors) @ vectors
        without = run.scored(network, rows).raw
        vectors[:] = run.best.table[layout.own_rows(k), :-1]
        scores = without + whole.intercept + rows.offset
        errors = rows.target - (expit(scores) if log.task == "click" else scores)
        pulls = rows.weight * errors * (whole.raw - without)
        if pulls.sum() < _Z * np.linalg.norm(pulls):
            idle.append(entity.name)
    return tuple(idle)
