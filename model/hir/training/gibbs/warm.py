"""Starting from a stored model, without forgetting the rows that it saw and the new log lacks."""

from dataclasses import dataclass

import numpy as np

from hir.arrays import Floats, Indices
from hir.data.log import Log
from hir.model import Model
from hir.training.gibbs.kernels import Belief


def stored_gate(start: Model, log: Log) -> Floats | None:
    """The one gate that all the stored chain's layers have, or None if we cannot go on with that chain."""
    chain, dim = start.weights.chain, start.weights.dim
    if start.task != log.task or start.names != log.names or chain.exact:
        return None
    gates: Floats = chain.cores.detach().numpy()
    if not gates.size:
        return np.zeros(dim, np.float32)
    return gates[0].copy() if chain.core == "diagonal" and (gates == gates[0]).all() else None


@dataclass(frozen=True)
class Memory:
    """The stored vectors of one entity type."""

    vectors: Floats
    counts: Floats
    """How many rows each had been learned from."""

    def anchor(self, belief: Belief, ids: Indices, counts: Indices, worth: float) -> Belief:
        """`belief` moved towards the stored vectors and firmed, by as many rows as the new log is short of.

        Each adds `worth` times its precision. A log that holds all the old rows is short of none, so nothing
        is counted twice.
        """
        stored = np.where(ids < len(self.counts), self.counts.take(ids, mode="clip"), 0)
        lost = np.maximum(stored - counts[ids], 0).astype(np.float32)
        share, firmer = np.minimum(2 * lost / np.maximum(stored, 1), 1), 1 + lost * worth
        old = self.vectors.take(ids, 0, mode="clip")
        old_pull = belief.scale[:, None] * old @ belief.precision + belief.ridge[:, None] * old
        pull = firmer[:, None] * (belief.pull + share[:, None] * (old_pull - belief.pull))
        return Belief(belief.precision, belief.scale * firmer, belief.ridge * firmer, pull)


def memories(start: Model | None, dim: int, size: int) -> list[Memory]:
    """One for each stored entity, as wide as a table with `size` columns in use."""
    if start is None:
        return []
    stored = [vectors[:, : min(dim + 1, size)] for vectors in start.weights.vectors]
    return [
        Memory(np.pad(vectors, [(0, 0), (0, size - vectors.shape[1])]), each.counts.astype(np.float32))
        for vectors, each in zip(stored, start.entities, strict=True)
    ]
