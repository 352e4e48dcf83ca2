"""Learns which ads compete and which complement each other, where no given likeness says so.

An id's rival vector is a part of its own, plus linear maps of its vector in the chain, of the queries that
it is shown for, and of its attributes. The penalty on the parameters amounts to a trace norm, so a strong
one leaves every vector at zero.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from hir.arrays import Doubles, Floats, Indices, Longs, paired
from hir.jit import kernel
from hir.lists import REACH, places
from hir.training.lists.evidence import Evidence

RANK = 12
_SIGNS = np.repeat([-1, 1], RANK).astype(np.float32)
_DIRECTIONS = 16  # that are kept of a dense source
_SHAPES = np.array([[1, 1, 1, 1], [1, 1, 0.5, 0.5], [1, 1, 0, 0], [1, 0.4, 1, 0.4]], np.float32)


class Rivals:
    """Its parameters are one flat vector, with a row for each source.

    The sources are scaled so that pure noise just fails to move them under a penalty of 1.
    """

    def __init__(self, evidence: Evidence, query: int, units: Floats, errors: Doubles, seed: int) -> None:
        """`units` are the directions of all the ranked entity's vectors. `errors` are left to explain."""
        log, self._evidence, self._random = evidence.log, evidence, np.random.default_rng(seed)
        used, ids = np.unique(log.indices[:, log.ranked], return_inverse=True)
        self._pairs, beside = _neighbours(evidence.starts, ids)
        knowledge = np.bincount(ids, evidence.curvature * sum(each.sum(1) for each in beside))
        parts = [
            csr_array(each * (each[used].power(2).T @ knowledge + 1) ** -0.25)
            for each in _sources(evidence, query, units, used, self._random)
        ]
        noise, signal = (
            np.array([self._within(each) @ part for part in beside])
            for each in (evidence.noise(self._random), errors)
        )
        sources = csr_array(hstack([each / self._pull(each[used], noise.sum(0)) ** 0.5 for each in parts]))
        pulls = np.array(
            [[self._pull(sources[used], shape @ each) for each in (noise, signal)] for shape in _SHAPES]
        )
        best = np.argmax(pulls[:, 1] / pulls[:, 0])
        self.strength = float(pulls[best, 1] / pulls[best, 0])
        """The penalty above which the errors leave every vector at zero."""
        self.shape: Floats = _SHAPES[best]
        """The weight of each relation."""
        self._beside = sum(weight * each for weight, each in zip(self.shape, beside, strict=True))
        self._sources = csr_array(sources / pulls[best, 0] ** 0.5, dtype=np.float32)
        self._used = self._sources[used]

    def start(self) -> Doubles:
        """Zero is a saddle, so start beside it."""
        return self._random.normal(0, 0.1, (self._used.shape[1], 2 * RANK)).ravel()

    def logits(self, parameters: Doubles) -> Floats:
        """What rivalry adds to each row, within groups."""
        added = self._beside @ _products(self._used @ _rows(parameters), _SIGNS, *self._pairs)
        return self._evidence.within(added[:, None])[:, 0]

    def gradient(self, parameters: Doubles, errors: Doubles) -> Floats:
        """From the gradient in `logits`."""
        pulls = _pulls(self._used @ _rows(parameters), self._within(errors) @ self._beside, *self._pairs)
        return np.ravel(self._used.T @ (pulls * _SIGNS))

    def vectors(self, parameters: Doubles) -> Floats:
        """For every index, those that the lists lack included."""
        return np.asarray(self._sources @ _rows(parameters))

    def _within(self, errors: Doubles) -> Floats:
        return self._evidence.within_transposed(errors.astype(np.float32)[:, None])[:, 0]

    def _pull(self, sources: csr_array, by_pair: Floats) -> float:
        """The spectral norm of the gradient in the sources' products, by power iteration."""
        probe, norm = self._random.normal(size=(sources.shape[1], 1)), 1.0
        for _ in range(30):
            probe = sources.T @ _pulls((sources @ (probe / norm)).astype(np.float32), by_pair, *self._pairs)
            norm = float(np.linalg.norm(probe)) + 1e-6
        return norm


def _rows(parameters: Doubles) -> Floats:
    return parameters.reshape(-1, 2 * RANK).astype(np.float32)


def _neighbours(starts: Longs, ids: Longs) -> tuple[tuple[Longs, Longs], list[csr_array]]:
    """The distinct pairs of ids that meet and, for each relation, a `[rows, pairs]` matrix of where."""
    slots, depths = places(starts)
    uppers, gaps = np.nonzero((depths - slots)[:, None] > np.arange(1, REACH + 1))
    lowers = uppers + gaps + 1
    keys = paired(np.minimum(ids[uppers], ids[lowers]), np.maximum(ids[uppers], ids[lowers]))
    keys, pairs = np.unique(keys, return_inverse=True)
    beside = [
        csr_array((np.ones(chosen.sum(), np.float32), (rows[chosen], pairs[chosen])), (len(ids), len(keys)))
        for rows in (lowers, uppers)
        for chosen in (gaps == 0, gaps > 0)
    ]
    return (keys >> 32, keys & 0xFFFF_FFFF), beside


def _sources(
    evidence: Evidence, query: int, units: Floats, used: Indices, random: np.random.Generator
) -> list[csr_array]:
    """`[indices, sources]` matrices."""
    log = evidence.log
    shown = csr_array(
        (np.ones(len(log)), (log.indices[:, log.ranked], log.indices[:, query])),
        (len(units), len(log.entities[query])),
    )
    shown = shown.sqrt()
    shown = csr_array(shown * (shown.sum(0) + 1) ** -0.5 * (shown.sum(1)[:, None] + 1) ** -0.5)
    parts = [csr_array(eye_array(len(units), format="csc")[:, used])]
    parts += [
        csr_array(_directions(each, random))
        for each in (units * np.isin(np.arange(len(units)), used)[:, None], shown)
    ]
    if attributes := log.entities[log.ranked].attributes:
        features = attributes.features
        arrays = features.weights, features.rows.values, features.rows.starts
        parts.append(csr_array(arrays, (len(units), features.width)))
    return parts


def _directions(matrix: Floats | csr_array, random: np.random.Generator) -> Doubles:
    """Its rows along its leading axes, at unit length."""
    axes = random.normal(size=(matrix.shape[1], _DIRECTIONS))
    for _ in range(10):
        axes = np.linalg.qr(matrix.T @ (matrix @ axes))[0]
    rows = matrix @ axes
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


@kernel
def _products(vectors: Floats, signs: Floats, firsts: Longs, seconds: Longs) -> Floats:
    products = np.empty(len(firsts), np.float32)
    for pair in range(len(products)):
        product = np.float32(0)
        for k in range(len(signs)):
            product += signs[k] * vectors[firsts[pair], k] * vectors[seconds[pair], k]
        products[pair] = product
    return products


@kernel
def _pulls(vectors: Floats, weights: Floats, firsts: Longs, seconds: Longs) -> Floats:
    """For each id, the weighted sum of its partners' vectors."""
    pulls = np.zeros_like(vectors)
    for pair, weight in enumerate(weights):
        for one, other in (firsts[pair], seconds[pair]), (seconds[pair], firsts[pair]):
            for k in range(vectors.shape[1]):
                pulls[one, k] += weight * vectors[other, k]
    return pulls
