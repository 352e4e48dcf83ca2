"""Solves the rows of one entity type, shared among threads."""

from collections.abc import Callable

import numpy as np

from hir.arrays import Floats, Indices
from hir.training.gibbs.design import Design
from hir.training.gibbs.kernels import Belief, Form, Roots, add_scores, solve_rows
from hir.training.gibbs.threads import share

_TASK = 100_000  # observations in a task: a few milliseconds, against which handing it over costs little
_ROW = 40  # what a row's factorisation costs, in observations


class RowSolver:
    """The tasks and their random streams depend on the data alone, so the thread count changes nothing."""

    def __init__(self, design: Design, block: int, threads: int) -> None:
        self.evidence = design.evidence(block)
        self.counts = np.diff(self.evidence.starts)
        self.active = np.flatnonzero(self.counts).astype(np.int32)
        self._offset = design.blocks[block].offset
        self._threads = 1 if design.meets_itself(block) else threads
        self._streams: list[np.random.Generator] = []

    def solve(
        self,
        table: Floats,
        form: Form,
        ids: Indices,
        belief: Callable[[Indices], Belief],
        roots: Roots,
        random: np.random.Generator | None = None,
        keep: float = 0.0,
    ) -> None:
        """Draw the rows `ids` from their conditionals or, without `random`, move them to the means.

        A negative `keep` over-relaxes: the draw lands on the far side of the mean. It leaves
        the posterior as it is, and crosses its narrow ridges in far fewer sweeps.
        """
        cost = (self.counts[ids] + _ROW).cumsum()
        tasks = np.split(ids, np.flatnonzero(np.diff(cost // _TASK)) + 1)
        if random and len(self._streams) < len(tasks):
            self._streams += random.spawn(len(tasks) - len(self._streams))

        def run(task: int) -> None:
            prior = belief(tasks[task])
            shocks = np.zeros_like(prior.pull)
            if random:
                self._streams[task].standard_normal(dtype=np.float32, out=shocks)
                shocks *= (1 - keep**2) ** 0.5
            solve_rows(table, self._offset, tasks[task], form, self.evidence, roots, prior, shocks, keep)

        share(run, range(len(tasks)), self._threads)


def raw_scores(table: Floats, form: Form, relation: int, cells: Indices, threads: int) -> Floats:
    """The chain's raw score for each row of `cells`."""
    scores = np.zeros(len(cells), np.float32)
    parts = [slice(start, start + _TASK) for start in range(0, len(cells), _TASK)]
    share(lambda part: add_scores(table, form, relation, cells[part], scores[part]), parts, threads)
    return scores
