"""Arrays of more rows than memory holds."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Arrays = dict[str, NDArray[Any]]

SLICE = 1 << 20  # rows handled at a time
_IN_MEMORY = 1 << 23  # bytes


class Spool:
    """An array that grows at its end. Once it is large it lives in a file that vanishes with it."""

    def __init__(self, scratch: Path, dtype: DTypeLike, *shape: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(scratch))  # noqa: SIM115
        self._dtype, self._shape = dtype, shape

    def __del__(self) -> None:
        with suppress(OSError):  # a full disk has been reported by the write that met it
            self._file.close()

    def add(self, rows: NDArray[Any]) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).reshape(-1).data)

    def finish(self) -> NDArray[Any]:
        with self._file as file:
            size = file.tell()
            file.seek(0)
            buffer = mmap.mmap(file.fileno(), size) if size > _IN_MEMORY else bytearray(file.read())
        rows = size // np.dtype((self._dtype, self._shape)).itemsize
        return np.ndarray((rows, *self._shape), self._dtype, buffer)


class Spools:
    """Arrays by name that grow together."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._spools: dict[str, Spool] = {}

    def add(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            if name not in self._spools:
                self._spools[name] = Spool(self._scratch, array.dtype, *array.shape[1:])
            self._spools[name].add(array)

    def finish(self) -> dict[str, Any]:
        return {name: spool.finish() for name, spool in self._spools.items()}


def slices(*arrays: NDArray[Any] | None) -> Iterator[slice]:
    """Walks arrays of one length. Pages of a file that have been read stop counting as our memory."""
    present = [array for array in arrays if array is not None]
    for start in range(0, len(present[0]), SLICE):
        yield slice(start, start + SLICE)
        release(*present)


def release(*arrays: NDArray[Any] | None) -> None:
    """Give back the memory of those arrays that are mapped from a spool's file. They stay readable."""
    for array in arrays:
        owner: Any = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)
