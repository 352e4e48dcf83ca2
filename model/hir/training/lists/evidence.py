"""The lists that the terms are fitted on, seen apart from all that the chain can explain.

The chain has already absorbed the average effect of a list on each query, each ad and each pair of them.
So a term is judged only by how it varies within those groups. That is also what keeps depth from taking the
credit for the queries that get deep lists.
"""

import numpy as np
from scipy.sparse import csr_array

from hir.arrays import Doubles, Floats, Longs, paired
from hir.data.log import Log
from hir.jit import kernel
from hir.lists import ListTerms
from hir.score.lists import SIGMOID

_FEWEST_LISTS = 3  # the chain absorbs next to nothing from a group that is in fewer


class Evidence:
    """The first `learned` rows are fitted on. The rest are held out."""

    def __init__(self, log: Log, starts: Longs, learned: int, terms: ListTerms, chain: Doubles) -> None:
        """`log.offset` is what the chain was trained beside."""
        self.log, self.starts, self.learned = log, starts, learned
        offset = np.zeros(len(log), np.float32) if log.offset is None else log.offset
        bounds = starts if log.totals else np.arange(len(log) + 1)
        sizes = np.diff(bounds)
        self._pool: csr_array[np.float64] = csr_array(
            (np.repeat(1 / sizes, sizes), np.arange(len(log)), bounds)
        )
        """Takes rows to what is observed: each row, or the mean of each list."""
        weight = np.ones(len(log)) if log.weight is None else log.weight
        self._target, shown = np.asarray(self._pool @ log.target), np.asarray(self._pool @ weight) * sizes
        p, fitted = SIGMOID(chain + offset), bounds[:-1] < learned
        mean = self._mean(p)
        # Row weights may have any scale. The spread of the errors says what they are worth as counts.
        errors, variances = shown * (mean - self._target), shown * mean * (1 - mean)
        dispersion = max(errors[fitted] @ errors[fitted] / max(variances[fitted].sum(), 1e-9), 1e-9)
        queries = log.indices[bounds[:-1], terms.query]
        self._weight = shown * fitted / dispersion
        self._held_weight = shown * ~fitted * np.isin(queries, queries[fitted]) / shown.mean()
        self._slopes, self._precision = p * (1 - p), self._weight / (mean * (1 - mean))
        self.row_weight: Doubles = self._pool.T @ self._weight
        self.curvature: Doubles = self._slopes * self.row_weight
        """How much each row tells of its logit."""
        ones, groupings = np.ones(len(log), np.float32), _groupings(log, starts, learned, terms)
        self._sweeps = [self._sweep(groups, ones) for groups in groupings] * 2
        # A penalised chain leaves errors that follow its own logits, and so those of similar neighbours.
        own = self.within(chain.astype(np.float32)[:, None])[:, 0]
        self._sweeps.append(self._sweep(np.ones(len(log), np.int64), own))
        self.base: Doubles = chain + offset - self.within(offset[:, None].copy())[:, 0]
        """The logits to which the terms' `within` part is added."""

    def within(self, columns: Floats, sweeps: int | None = None) -> Floats:
        """Take what the chain can explain out of `[rows, columns]`, in place. Position goes first."""
        for groups, collect, spread in self._sweeps[:sweeps]:
            _subtract(columns, groups, collect, spread)
        return columns

    def within_transposed(self, columns: Floats) -> Floats:
        for groups, collect, spread in reversed(self._sweeps):
            _subtract(columns, groups, spread, collect)
        return columns

    def loss(self, logits: Doubles) -> tuple[float, Doubles]:
        """The loss of the fitted rows, and its gradient."""
        p = SIGMOID(logits)
        mean = self._mean(p)
        errors = self._weight * (mean - self._target) / (mean * (1 - mean))
        return self._log_loss(mean, self._weight), self._pool.T @ errors * p * (1 - p)

    def noise(self, random: np.random.Generator) -> Doubles:
        """A gradient such as the loss would have if nothing were left to learn."""
        draws = random.normal(size=len(self._precision)) * np.sqrt(self._precision)
        return np.asarray(self._pool.T @ draws * self._slopes)

    def held_loss(self, logits: Doubles) -> float:
        return self._log_loss(self._mean(SIGMOID(logits)), self._held_weight)

    def information(self, columns: Floats) -> Doubles:
        """The loss's expected second derivatives in the weights of `[rows, columns]`."""
        pool = self._pool * self._slopes * np.sqrt(self._precision)[:, None]
        jacobian = csr_array(pool, dtype=np.float32) @ columns
        return np.asarray(jacobian.T @ jacobian, np.float64)

    def _mean(self, p: Doubles) -> Doubles:
        return np.asarray(self._pool @ p).clip(1e-12, 1 - 1e-12)

    def _log_loss(self, mean: Doubles, weight: Doubles) -> float:
        return float(-weight @ (self._target * np.log(mean) + (1 - self._target) * np.log1p(-mean)))

    def _sweep(self, groups: Longs, regressor: Floats) -> tuple[Longs, Floats, Floats]:
        """A weighted regression within each group. Group 0 is for rows that are left alone."""
        totals = np.bincount(groups, self.curvature * regressor**2) + 1e-9
        return groups, np.asarray(self.curvature * regressor / totals[groups], np.float32), regressor


def _groupings(log: Log, starts: Longs, learned: int, terms: ListTerms) -> list[Longs]:
    """By each entity, by each entity with the ranked one, and by query with position."""
    lists = np.arange(len(starts) - 1).repeat(np.diff(starts))[:learned]
    columns = log.indices.T.astype(np.int64)
    others = [column for column in range(len(columns)) if column not in (log.ranked, terms.position)]
    position, query = columns[terms.position], columns[terms.query]
    keys = [(position, _FEWEST_LISTS), (paired(query, position), _FEWEST_LISTS), (query, 1)]
    keys += [(columns[column], _FEWEST_LISTS) for column in {*others, log.ranked} - {terms.query}]
    keys += [(paired(columns[column], columns[log.ranked]), _FEWEST_LISTS) for column in others]
    groupings = []
    for key, fewest in keys:
        distinct, groups = np.unique(key, return_inverse=True)
        counts = np.bincount(groups[:learned][np.diff(paired(groups[:learned], lists), prepend=-1) != 0])
        large = np.pad(counts, (0, len(distinct) - len(counts))) >= fewest
        if large[groups].mean() > 0.05:
            groupings.append((large.cumsum() * large)[groups])
    return groupings


@kernel
def _subtract(columns: Floats, groups: Longs, collect: Floats, spread: Floats) -> None:
    sums = np.zeros((groups.max() + 1, columns.shape[1]), np.float32)
    for i in range(len(columns)):
        for k in range(columns.shape[1]):
            sums[groups[i], k] += collect[i] * columns[i, k]
    sums[0] = 0
    for i in range(len(columns)):
        for k in range(columns.shape[1]):
            columns[i, k] -= spread[i] * sums[groups[i], k]
