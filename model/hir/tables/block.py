"""Some rows of a file or frame, which know where they came from."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hir.arrays import Mask
from hir.errors import InputError


@dataclass(frozen=True)
class Block:
    """Consecutive rows, with columns that are found whatever their letter case and stray spaces."""

    table: pa.Table
    origin: str
    header: Sequence[str]
    """Every column of the source. The table may hold only those that were asked for."""
    place: Callable[[int], str]
    """Where a row stands in the source, such as "line 3"."""
    decimal: str | None = None
    """The decimal mark, if the user has named it."""
    semicolons: bool = False
    """Whether semicolons separate the columns, as they do where numbers have a decimal comma."""

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __contains__(self, name: str | None) -> bool:
        return name is not None and fold(name) in map(fold, self.header)

    def __getitem__(self, name: str) -> pa.Array:
        column = self.table.column(self.find(name)).combine_chunks()
        if column.type == pa.uuid():
            return pa.array([each and str(each) for each in column.to_pylist()], pa.string())
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def find(self, name: str) -> int:
        """Where a column stands in the table."""
        names = self.table.column_names
        found = [i for i, each in enumerate(names) if each == name]
        found = found or [i for i, each in enumerate(names) if fold(each) == fold(name)]
        if not found:
            raise InputError(
                f"{self.origin} has no column {name!r:.60}; its columns are {list(self.header)!s:.400}"
                " (--columns, or a side file's columns in --config, gives other names)"
            )
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns named {name!r:.60}")
        return found[0]

    def refuse(self, name: str, wrong: Mask, problem: str) -> None:
        """Raise for the first row that is `wrong`, if there is one."""
        if wrong.any():
            row = int(np.argmax(wrong))
            value = self[name][row].as_py()
            shown = "a blank" if value is None else f"{value!r:.60}"
            raise InputError(f"{self.origin}, {self.place(row)}, column {name}: {shown} {problem}")


def fold(name: str) -> str:
    """What two spellings of one column name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def join_blocks(blocks: Sequence[Block]) -> pa.Table:
    """One table, under each column's first spelling. A column whose type varies becomes strings."""
    if all(block.table.schema == blocks[0].table.schema for block in blocks):
        return pa.concat_tables(block.table for block in blocks)
    names: dict[str, str] = {}
    for block in blocks:
        names |= {fold(name): name for name in block.header if fold(name) not in names}
    columns = []
    for name in names.values():
        parts = [block[name] if name in block else pa.nulls(len(block)) for block in blocks]
        kinds = {part.type for part in parts} - {pa.null()}
        if len(kinds) == 1:
            columns.append(pa.chunked_array([part.cast(*kinds) for part in parts]))
        else:
            columns.append(to_array([value for part in parts for value in part.to_pylist()]))
    return pa.table(columns, list(names.values()))


def to_array(values: Any) -> pa.Array:
    """Python values as a column. Where their types differ, such as 7 beside "007", all become strings."""
    try:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values, from_pandas=True)
        return pa.array([_spell(value) for value in values], pa.string())
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!a:.60} is not valid Unicode") from None


def records_table(records: Sequence[Mapping[str, Any]], names: Iterable[str]) -> pa.Table:
    """A key that a record leaves out is a blank."""
    return pa.table({str(name): to_array([record.get(name) for record in records]) for name in names})


def _spell(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(filter(None, map(_spell, value)))
    if isinstance(value, bool):
        return str(value).lower()
    return None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value).removesuffix(".0")
