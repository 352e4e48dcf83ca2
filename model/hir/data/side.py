"""Reads side tables, and decides the type of each of their columns."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hir.attributes import AttributeKind
from hir.data.ids import Ids
from hir.data.labels import missing_values
from hir.errors import InputError
from hir.options import Options
from hir.options.files import SideFile
from hir.tables.block import Block, fold
from hir.tables.cells import distinct, is_text, read_ids, spell, split_each
from hir.tables.numbers import NO_NUMBER, read_measures
from hir.tables.read import Reader
from hir.tables.times import Times
from hir.values import parse_number, spell_values, words

_NUMBER = r"^[-−]?(0([.,]\d+)?|[1-9]\d{0,14}([.,'\pZ]\d+)*)$"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d|\w+[-/. ]\w+[-/., ]+(19|20)\d\d\b|\d\d?/\d\d?/\d\d\b)"


@dataclass
class SideColumn:
    """An attribute's values, and beside each the number of the id that has it."""

    name: str
    kind: AttributeKind | None = None
    owners: list[int] = field(default_factory=list)
    values: list[str] = field(default_factory=list)

    def infer_kind(self) -> AttributeKind:
        """Numbers may have a stray "unknown" among them. Text is phrases that are long, or mostly unique."""
        values = sorted(set(self.values))
        sample = values[:: len(values) // 1000 + 1]
        strays = [value for value in sample if parse_number(value) is None]
        if len(strays) <= min(len(sample) // 4, 1 + len(sample) // 50) and not any(map(_is_code, sample)):
            return "numeric" if sample else "categorical"
        phrases = sum(len(words(value)) > 1 and (" " in value or not value.isascii()) for value in sample)
        long = sum(value.count(" ") for value in sample) > 3 * len(sample)
        unique = 2 * len(values) > len(self.values)
        return "text" if 3 * phrases > len(sample) and (long or unique) else "categorical"


def read_side(entity: str, options: Options, ids: Ids, notes: list[str]) -> list[SideColumn]:
    """The columns of an entity's tables, merged by name. Their ids are added to `ids`."""
    files = [file for file in options.side if file.entity == entity]
    columns: dict[str, SideColumn] = {}
    for file in files:
        blocks, blank = list(Reader(file.path, file, [entity], notes=notes)), 0
        for block in blocks:
            spelt, codes = read_ids(block, entity, missing_values(options, entity))
            owners = ids.keep(spelt)[codes]
            blank += int((owners == 0).sum())
            for name, kind in _declared(file, block).items():
                column = columns.setdefault(fold(name), SideColumn(name.strip()))
                column.kind = column.kind or kind
                rows, values = explode(_typed(column, block, Times(name, blocks, file.time_format)), name)
                column.owners += owners[rows].tolist()
                column.values += values
        if blank:
            notes.append(f"{block.origin}: skipped {blank:,} row(s) with no {entity}")
    if files and not columns:
        raise InputError(f"the side table of {entity} has no column besides its ids")
    return [columns[name] for name in sorted(columns)]


def _declared(file: SideFile, block: Block) -> dict[str, AttributeKind | None]:
    """The columns to read, each with the type that the user gave it."""
    types = {block.header[block.find(name)]: kind for name, kind in file.types.items()}
    kinds = {name: types.get(name) for name in block.header if fold(name) not in ("", fold(file.entity))}
    return {name: kind for name, kind in kinds.items() if kind != "ignore"}


def explode(cells: pa.Array, name: str) -> tuple[np.ndarray, list[str]]:
    """Every value in a column whose cells may hold several, and beside each its row."""
    rows = np.arange(len(cells))
    try:
        if isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            rows, cells = rows.repeat(pc.list_value_length(cells).fill_null(0)), cells.flatten()
        values, codes = distinct(cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells)
        split = split_each(spell(values), lambda cell: spell_values(cell, name))
    except pa.ArrowException:
        raise InputError(
            f"column {name} holds a {cells.type}, not strings, numbers or lists of them"
        ) from None
    cells = split.take(codes)
    return rows.repeat(pc.list_value_length(cells)), cells.flatten().to_pylist()


def _typed(column: SideColumn, block: Block, times: Times) -> pa.Array:
    """A column's cells, as floats if they are numbers or times. Cells that only look so stay as they are."""
    cells = block[times.name]
    if pa.types.is_nested(cells.type):
        return cells
    with nullcontext() if column.kind else suppress(InputError):
        if column.kind == "time" or (not column.kind and _looks_like_times(cells)):
            cells, column.kind = pa.array(times.read(block, blanks=True)), "time"
        elif column.kind == "numeric" or (not column.kind and _all_match(cells, _NUMBER)):
            cells = pa.array(read_measures(block, times.name))
    return cells


def _looks_like_times(cells: pa.Array) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type) or _all_match(cells, _DATE)


def _all_match(cells: pa.Array, pattern: str) -> bool:
    if not is_text(cells.type):
        return False
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string())))
    text = text.filter(pc.invert(pc.is_in(text, pa.array(NO_NUMBER))))
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _is_code(value: str) -> bool:
    """Digits whose spelling a float would lose, such as 007."""
    return value.isdigit() and (len(value) > 15 or (len(value) > 1 and value[0] == "0"))
