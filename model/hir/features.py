"""The sparse matrix that gives each id its weighted features."""

from dataclasses import dataclass

import numpy as np

from hir.arrays import Floats, Indices, Longs, Ragged, paired
from hir.jit import kernel


@dataclass(frozen=True)
class Features:
    """A sparse matrix with a row per id: the features of each, and their weights."""

    rows: Ragged
    weights: Floats
    width: int
    """The number of features. Feature 0 is a constant that every row has, with weight 1."""

    def times(self, matrix: Floats) -> Floats:
        """This matrix times a dense `[width, n]` one."""
        return _multiply(self.rows.starts, self.rows.values, self.weights, matrix)


def weigh(rows: Longs, columns: Longs, features: Indices, size: int, width: int) -> Features:
    """The matrix that has these distinct entries. In a row, each column's weights have unit length.

    Unknown features (0) share that length and then drop out. Otherwise a word would weigh more among new
    words than it did in training.
    """
    starts, kept, weights = _weigh(np.argsort(paired(rows, features)), rows, columns, features, size)
    return Features(Ragged(starts, kept), weights, width)


@kernel
def _weigh(
    order: Longs, rows: Longs, columns: Longs, features: Indices, size: int
) -> tuple[Longs, Indices, Floats]:
    """Walks the entries in `order`, by row and feature."""
    starts, kept = np.zeros(size + 1, np.int64), np.zeros(size + len(order), np.int32)
    weights = np.ones(len(kept), np.float32)
    counts = np.zeros(columns.max() + 1 if len(columns) else 0, np.int32)
    at = 0
    for row in range(size):
        first, end = at, starts[row] + 1  # past the constant
        while at < len(order) and rows[order[at]] == row:
            counts[columns[order[at]]] += 1
            at += 1
        for entry in order[first:at]:
            if features[entry]:
                kept[end], weights[end] = features[entry], counts[columns[entry]] ** -0.5
                end += 1
        for entry in order[first:at]:
            counts[columns[entry]] = 0
        starts[row + 1] = end
    return starts, kept[: starts[size]].copy(), weights[: starts[size]].copy()


@kernel
def _multiply(starts: Longs, features: Indices, weights: Floats, matrix: Floats) -> Floats:
    product = np.zeros((len(starts) - 1, matrix.shape[1]), np.float32)
    for row in range(len(product)):
        for at in range(starts[row], starts[row + 1]):
            for k in range(matrix.shape[1]):
                product[row, k] += weights[at] * matrix[features[at], k]
    return product
