"""The array types that modules hand to each other."""

import mmap
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Ragged:
    """Lists of indices, end to end: list `i` is `values[starts[i]:starts[i + 1]]`."""

    starts: Longs
    values: Indices

    @classmethod
    def from_pairs(cls, owners: Indices, values: Indices, size: int) -> Self:
        """Group `values` into `size` sorted lists without repeats."""
        pairs = without_repeats(np.sort(paired(owners, values)))
        return cls(np.searchsorted(pairs >> 32, np.arange(size + 1)), pairs.astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, owner: int) -> Indices:
        return self.values[self.starts[owner] : self.starts[owner + 1]]


def paired(first: Indices | Longs, second: Indices | Longs) -> Longs:
    """A key for each pair, in the pairs' order. `key >> 32` is the first, and its low half the second."""
    return first.astype(np.int64, copy=False) << 32 | second


def ranges(starts: Longs, sizes: Longs) -> Longs:
    """`sizes[i]` numbers from `starts[i]` on, for each `i`, end to end."""
    offsets: Longs = starts - sizes.cumsum() + sizes
    return np.arange(int(sizes.sum())) + offsets.repeat(sizes)


def without_repeats(ascending: NDArray[Any], before: int = -1) -> NDArray[Any]:
    """After a sort, this is many times faster than the hash table of `np.unique`."""
    return ascending[np.diff(ascending, prepend=before) > 0]


def reserved(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Zeros that take memory only where they are written to, and give it back when they are dropped.

    `np.zeros` promises neither: once a large block has been freed, the allocator reuses and clears its heap.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY))
