"""One row's raw score, and its gradient in every entity's vector.

These are `Chain.forward` and each entity's `Chain.factor`, and tests hold them to it. They are compiled
here because every event must see what the one before it changed, which rules out batches.
"""

from typing import NamedTuple, Self

import numpy as np

from hir.arrays import Floats
from hir.chain import Chain
from hir.jit import inner, kernel


class Cores(NamedTuple):
    """A chain's weights. Having no core is having closed gates."""

    gates: Floats
    """`[layers, dim]`."""
    tensors: Floats
    """`[layers, dim, dim, dim]`, or empty."""
    exact: bool

    @classmethod
    def of(cls, chain: Chain, dim: int) -> Self:
        weights = chain.cores.detach().cpu().numpy()
        gates = weights if chain.core == "diagonal" else np.zeros((len(weights), dim), np.float32)
        tensors = weights if chain.core == "dense" else np.zeros((0, 0, 0, 0), np.float32)
        return cls(gates, tensors, chain.exact and chain.core == "dense")


@kernel
def differentiate(vectors: Floats, cores: Cores, slopes: Floats) -> float:
    """Returns the raw score of `[entities, dim + 1]` vectors, and fills `slopes` with each one's `[q, 1]`."""
    last, dim = len(vectors) - 1, vectors.shape[1] - 1
    plain = np.float32(not cores.exact)
    raw = np.float64(0)
    for k in range(last + 1):  # for now, slopes[k] holds the state before entity k
        for j in range(dim):
            if k < 2:
                slopes[k, j] = vectors[0, j] if k else 0
            else:
                r, e = slopes[k - 1, j], vectors[k - 1, j]
                slopes[k, j] = plain * (r + e) + cores.gates[k - 2, j] * r * e
        if k >= 2 and len(cores.tensors):
            _mix(cores.tensors[k - 2], vectors[k - 1], slopes[k - 1], slopes[k])
        pairs = np.float32(0)
        for j in range(dim):
            pairs += slopes[k, j] * vectors[k, j]
        raw += vectors[k, dim] + (pairs if k == last else plain * pairs)
        slopes[k, dim] = 1
    back, r, after = slopes[0], np.empty(dim, np.float32), np.empty(dim, np.float32)
    for j in range(dim if last else 0):
        back[j] = vectors[last, j]
    for k in range(last - 1, 0, -1):
        for j in range(dim):
            r[j], after[j] = slopes[k, j], back[j]
            through = plain + cores.gates[k - 1, j] * after[j]
            slopes[k, j] = plain * after[j] + through * r[j]
            back[j] = plain * after[j] + through * vectors[k, j]
        if len(cores.tensors):
            _unmix(cores.tensors[k - 1], vectors[k], r, after, slopes[k], back)
    return float(raw)


@kernel
def differentiate_rows(vectors: Floats, cores: Cores) -> Floats:
    """The slopes of `[rows, entities, dim + 1]` vectors."""
    slopes = np.empty_like(vectors)
    for row in range(len(vectors)):
        differentiate(vectors[row], cores, slopes[row])
    return slopes


@inner
def _mix(tensor: Floats, e: Floats, r: Floats, out: Floats) -> None:
    for i in range(len(tensor)):
        for j in range(len(tensor)):
            pair = e[i] * r[j]
            for n in range(len(tensor)):
                out[n] += pair * tensor[i, j, n]


@inner
def _unmix(tensor: Floats, e: Floats, r: Floats, after: Floats, by_e: Floats, by_r: Floats) -> None:
    for i in range(len(tensor)):
        for j in range(len(tensor)):
            through = np.float32(0)
            for n in range(len(tensor)):
                through += tensor[i, j, n] * after[n]
            by_e[i] += through * r[j]
            by_r[j] += through * e[i]
