"""Reads a batch's vectors from the table, and gathers their gradients back onto its rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from hir.arrays import Floats, Indices, Longs, paired
from hir.features import Features
from hir.jit import kernel


class Lookup:
    """A sparse matrix from the table's rows to cells: each cell has an own row and a bag of features."""

    def __init__(self, bags: Features, places: list[tuple[Indices, Indices]]) -> None:
        own, owners = (np.concatenate(each, None) for each in zip(*places, strict=True))
        self._starts, self._rows, self._shares = _expand(
            bags.rows.starts, bags.rows.values, bags.weights, own, owners
        )

    def read(self, table: Tensor) -> Tensor:
        return _multiply(self._starts, self._rows, self._shares, table)

    def gather(self, gradient: Tensor, used: int) -> tuple[Tensor, Tensor, Tensor]:
        """The distinct rows, the gradient of each, and how many of the first `used` cells have it."""
        entries = np.sort(paired(self._rows, np.arange(len(self._rows))))
        rows, order = entries >> 32, entries & 0xFFFF_FFFF
        cells = np.arange(len(gradient)).repeat(np.diff(self._starts))[order]
        starts = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
        uses = np.add.reduceat(cells < used, starts[:-1], dtype=np.float32)
        return (
            torch.from_numpy(rows[starts[:-1]]).to(gradient.device),
            _multiply(starts, cells, self._shares[order], gradient),
            torch.from_numpy(uses).to(gradient.device),
        )


def _multiply(starts: Longs, columns: Longs, values: Floats, matrix: Tensor) -> Tensor:
    offsets, rows, weights = (torch.from_numpy(each).to(matrix.device) for each in (starts, columns, values))
    return embedding_bag(
        rows, matrix, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


@kernel
def _expand(
    starts: Longs, features: Indices, weights: Floats, own: Indices, owners: Indices
) -> tuple[Longs, Longs, Floats]:
    ends = np.zeros(len(own) + 1, np.int64)
    for cell, owner in enumerate(owners):
        ends[cell + 1] = ends[cell] + 1 + starts[owner + 1] - starts[owner]
    rows, shares = np.empty(ends[-1], np.int64), np.ones(ends[-1], np.float32)
    for cell, owner in enumerate(owners):
        rows[ends[cell]] = own[cell]
        for j in range(starts[owner + 1] - starts[owner]):
            rows[ends[cell] + 1 + j] = features[starts[owner] + j]
            shares[ends[cell] + 1 + j] = weights[starts[owner] + j]
    return ends, rows, shares
