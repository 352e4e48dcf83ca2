"""Features that shift an id's prior mean: its attributes, and the ids that it was rated with."""

from itertools import pairwise

import numpy as np
from scipy import linalg, sparse

from hir.arrays import Doubles, Floats, Indices, Ragged
from hir.attributes import Attributes
from hir.lanes import padded
from hir.training.gibbs.kernels import regress
from hir.training.gibbs.wishart import Precision

Matrix = sparse.csc_array


class Effects:
    """A vector for each feature of one group, with a learned precision that they share."""

    def __init__(self, features: int, variances: Doubles) -> None:
        self.precision = Precision(variances)
        self.vectors = np.zeros((features, len(variances)), np.float32)

    def observe(self, matrix: Matrix) -> None:
        """`matrix` has a row for each id that is fitted, and a column for each feature."""
        self._used = np.flatnonzero(np.diff(matrix.indptr))
        used = matrix[:, self._used]
        self._columns = used.indptr.astype(np.int64), used.indices.astype(np.int32), used.data
        self._squares = np.add.reduceat(used.data**2, used.indptr[:-1])[:, None]

    def step(
        self,
        turned: Floats,
        undo: Floats,
        precision: Doubles,
        random: np.random.Generator | None,
        keep: float,
    ) -> tuple[Floats, Floats]:
        """The residuals are `turned @ undo`. Returns the new ones in the same form, in this group's basis."""
        vectors = self.vectors[self._used]
        if random and vectors.any():
            self.precision.draw(vectors, random)
        # In the basis that makes both precisions diagonal, every coordinate is a regression of its own.
        penalties, basis = linalg.eigh(self.precision.value, precision, check_finite=False)
        size, width = len(basis), padded(len(basis))
        there, back = np.zeros((size, width), np.float32), np.zeros((width, size), np.float32)
        there[:, :size], back[:size] = precision @ basis, basis.T
        penalty = np.ones(width, np.float32)
        penalty[:size] = penalties
        turned, vectors = turned @ (undo @ there), vectors @ there
        variances = 1 / (self._squares + penalty)
        gains = np.asarray((1 - keep) * variances, np.float32)
        steps = -gains * penalty * vectors
        if random:
            steps += np.sqrt((1 - keep**2) * variances) * random.standard_normal(steps.shape, np.float32)
        regress(turned, *self._columns, vectors, gains, steps)
        self.vectors[self._used] = vectors @ back
        return turned, back


def update_effects(
    groups: list[Effects],
    residuals: Floats,
    precision: Doubles,
    random: np.random.Generator | None,
    keep: float = 0.0,
) -> Floats:
    """Draw each feature's vector in turn or, without `random`, move it to its conditional mean.

    `residuals` is what all groups leave of the ids' vectors, with this `precision`. Returns new ones.
    """
    undo: Floats = np.eye(len(precision), dtype=np.float32)
    for effects in groups:
        residuals, undo = effects.step(residuals, undo, precision, random, keep)
    return residuals @ undo


def attribute_groups(attributes: Attributes) -> list[tuple[Indices, Matrix]]:
    """Each group's features, and their weights for every id. The constant is left out."""
    features, groups = attributes.features, attributes.groups()
    whole = _matrix(features.rows, features.weights, features.width)
    order = np.argsort(groups, kind="stable").astype(np.int32)
    members = [order[first:last] for first, last in pairwise(np.bincount(groups).cumsum())]
    return [(each, whole[:, each]) for each in members]


def rated_with(owners: Indices, others: Indices, shape: tuple[int, int]) -> Matrix:
    """For each id, the known ids that share a row with it. Each set has unit length."""
    known = (owners > 0) & (others > 0)
    sets = Ragged.from_pairs(owners[known], others[known], shape[0])
    sizes = np.diff(sets.starts)
    return _matrix(sets, (np.maximum(sizes, 1) ** -0.5).astype(np.float32).repeat(sizes), shape[1])


def _matrix(rows: Ragged, weights: Floats, width: int) -> Matrix:
    return sparse.csr_array((weights, rows.values, rows.starts), (len(rows), width)).tocsc()
