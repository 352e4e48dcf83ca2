"""The ids that a batch of positives is ranked against."""

from dataclasses import dataclass

import numpy as np

from hir.arrays import Floats, Indices, Longs

SOFTMAX_DRAWS = 256
BPR_DRAWS = 32


@dataclass(frozen=True)
class Candidates:
    indices: Indices
    chosen: Longs
    """Where each row's positive is among them."""
    log_chance: Floats
    """The logarithm of each one's chance to be a candidate: the logQ correction."""


class Negatives:
    def __init__(self, counts: Longs) -> None:
        # An id with no rows is no negative: it may be new, and its attributes should speak for it.
        self._indices = np.flatnonzero(counts).astype(np.int32)
        self._popularity = counts / max(counts.sum(), 1)

    def for_softmax(self, positives: Indices, random: np.random.Generator) -> Candidates:
        """The batch's own positives, which favour popular ids, and a uniform draw or else all ids."""
        size = len(self._indices)
        if size <= 2 * SOFTMAX_DRAWS:
            drawn, not_drawn = self._indices, 0.0
        else:
            drawn, not_drawn = random.choice(self._indices, SOFTMAX_DRAWS), (1 - 1 / size) ** SOFTMAX_DRAWS
        indices, places = np.unique(np.concatenate([positives, drawn]), return_inverse=True)
        missed = (1 - self._popularity[indices]) ** len(positives) * not_drawn
        return Candidates(indices, places[: len(positives)], np.log1p(-missed).astype(np.float32))

    def for_bpr(self, positives: Indices, random: np.random.Generator) -> Candidates:
        """Uniform negatives that the rows share, and then each row's positive."""
        indices = np.concatenate([random.choice(self._indices, BPR_DRAWS), positives])
        return Candidates(indices, np.arange(BPR_DRAWS, len(indices)), np.zeros(len(indices), np.float32))
