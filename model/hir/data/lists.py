"""Gathers the rows that were shown together, wherever they stand in the files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hir.arrays import Doubles, Floats, Indices, Longs, Mask
from hir.data.disk import SLICE
from hir.errors import InputError
from hir.tables.block import Block
from hir.tables.cells import distinct, read_ids
from hir.tables.database import database


class ListOrder:
    """Collects each row's list and position on disk, because a log has nearly as many lists as rows."""

    def __init__(self, name: str, scratch: Path) -> None:
        self._name, self._scratch = name, scratch
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._files: list[str] = []
        self._rows = 0

    def add(self, block: Block, positions: Doubles | None) -> None:
        ids, codes = read_list_ids(block, self._name)
        columns = {
            "id": pa.array(ids, pa.string()).take(codes),
            "slot": pa.array(
                np.full(len(block), np.nan) if positions is None else positions, from_pandas=True
            ),
            "number": np.arange(self._rows, self._rows + len(block)),
        }
        self._files.append(str(self._folder / f"{len(self._files)}.parquet"))
        pq.write_table(pa.table(columns), self._files[-1], use_dictionary=False)
        self._rows += len(block)

    def sorted(self, threads: int | None) -> Iterator[tuple[Longs, Indices, pa.Array]]:
        """Batches of whole lists: the rows' numbers, their lists' numbers, and those lists' ids."""
        before = 0
        for batch in self._whole_lists(threads):
            ids, lists = distinct(batch["id"])
            repeated = (np.diff(lists) == 0) & (np.diff(np.asarray(batch["slot"])) == 0)
            _refuse(ids, lists[1:], repeated, "has two rows in one position; each showing needs its own id")
            yield np.asarray(batch["number"]), lists + before, ids
            before += len(ids)

    def _whole_lists(self, threads: int | None) -> Iterator[pa.RecordBatch]:
        query = "FROM read_parquet($1, hive_partitioning = false) ORDER BY id, slot NULLS FIRST, number"
        rest: list[pa.RecordBatch] = []
        with database(self._scratch, threads) as connection:
            for batch in connection.sql(query, params=[self._files]).to_arrow_reader(SLICE):
                if last := batch["id"].index(batch["id"][-1]).as_py():  # it may go on in the next batch
                    yield pa.concat_batches([*rest, batch[:last]])
                    rest = []
                rest.append(batch[last:])
        yield pa.concat_batches(rest)


def read_list_ids(block: Block, name: str) -> tuple[list[str], Indices]:
    ids, codes = read_ids(block, name)
    block.refuse(
        name, np.array([not each for each in ids], bool)[codes], "names no list; every row needs one"
    )
    return ids, codes


def share_totals(totals: Floats, lists: Indices, ids: pa.Array) -> Floats:
    """Each row's even share of the clicks of its list, which is `ids[lists[row]]`."""
    common = np.zeros(len(ids), np.float32)
    common[lists] = totals
    _refuse(ids, lists, totals != common[lists], "has different totals on its rows; --list-totals needs one")
    shares = totals / np.bincount(lists)[lists]
    _refuse(ids, lists, shares > 1, "has more clicks than slots were shown")
    return shares.astype(np.float32)


def _refuse(ids: pa.Array, lists: Indices, wrong: Mask, problem: str) -> None:
    if wrong.any():
        raise InputError(f"list {ids[lists[wrong.argmax()]].as_py()!r:.60} {problem}")
