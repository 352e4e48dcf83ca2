"""What each id of the first entity has chosen, clicked or rated."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hir.arrays import Indices, Longs, Ragged, paired, without_repeats
from hir.data.disk import SLICE, Spool, slices
from hir.tables.database import database


class Seen:
    """Collects pairs of indices, and groups them by the first."""

    def __init__(self, scratch: Path, stored: Ragged | None) -> None:
        self._scratch, self._pairs = scratch, Spool(scratch, np.int64)
        if stored is not None:
            for part in slices(stored.values):
                at = np.arange(*part.indices(len(stored.values)))
                self.add(stored.starts.searchsorted(at, "right") - 1, stored.values[part])

    def add(self, owners: Indices | Longs, values: Indices) -> None:
        pairs = np.sort(paired(owners, values)[(owners > 0) & (values > 0)])
        self._pairs.add(without_repeats(pairs, 0))

    def finish(self, size: int, threads: int | None) -> Ragged:
        values, sizes, last = Spool(self._scratch, np.int32), np.zeros(size + 1, np.int64), 0
        for batch in self._sorted(threads):
            pairs, last = without_repeats(batch, last), batch[-1]
            values.add(pairs.astype(np.int32))
            np.add.at(sizes, (pairs >> 32) + 1, 1)
        return Ragged(sizes.cumsum(), values.finish())

    def _sorted(self, threads: int | None) -> Iterator[Longs]:
        pairs = self._pairs.finish()
        if len(pairs) <= 4 * SLICE:
            yield from [np.sort(pairs)] if len(pairs) else []
            return
        batches = (pa.record_batch({"pair": pairs[part].copy()}) for part in slices(pairs))
        with database(self._scratch, threads) as connection:
            connection.register(
                "pairs", pa.RecordBatchReader.from_batches(pa.schema({"pair": pa.int64()}), batches)
            )
            for batch in connection.sql("FROM pairs ORDER BY pair").to_arrow_reader(SLICE):
                yield np.asarray(batch["pair"])
