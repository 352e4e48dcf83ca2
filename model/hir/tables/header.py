"""Finds the separator and the header among the first lines of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hir.options import FileFormat
from hir.tables.block import fold
from hir.values import parse_number

_SEPARATORS = ("\t", "::", "; ", ";", ", ", ",", "|", "\x01", " ")
_SAMPLE, _LINES = 100_000, 100
Cells = list[str]


@dataclass(frozen=True)
class Layout:
    """How a file's rows are written, and where they start."""

    separator: str
    names: Cells
    header: Cells | None
    """The header as the file spells it, if it has one."""
    titles: int
    """The lines above the header."""
    start: int
    """The lines above the first row."""


def find_layout(text: str, given: FileFormat, usual: FileFormat, wanted: Sequence[str]) -> Layout:
    """`usual` is how an earlier file was written. It applies only where this one needs it."""
    lines = text[:_SAMPLE].split("\n")[:_LINES]
    separators = [given.separator] if given.separator else filter(None, [usual.separator, *_SEPARATORS])
    samples = {separator: [split_line(line, separator) for line in lines] for separator in separators}
    if not given.separator and len({len(row) for row in samples[" "][:-1] if any(row)}) > 1:
        del samples[" "]  # spaces that do not split every line alike are within cells
    names = set(map(fold, given.columns or wanted))
    separator = max(samples, key=lambda each: _fit(samples[each], names, given.columns))
    rows = samples[separator]
    at, columns = _first_full(rows), given.columns
    if columns and _is_header(rows, at, columns):
        return Layout(separator, columns, rows[at], at, at + 1)
    if not columns:
        matches, named = _likeliest_header(rows, names)
        columns = usual.columns
        if matches or not columns or len(columns) != len(rows[at]) or _is_header(rows, at, columns):
            at = named if matches else at
            return Layout(separator, rows[at], rows[at], at, at + 1)
    titles = at if all(len(row) == 1 for row in rows[:at]) else 0
    return Layout(separator, columns, None, titles, titles)


def split_line(line: str, separator: str) -> Cells:
    if '"' not in line:
        return line.split(separator)
    cells = next(csv.reader([line.replace(separator, "\x1f")], delimiter="\x1f"))
    return [cell.replace("\x1f", separator) for cell in cells]


def _fit(rows: list[Cells], names: set[str], columns: Cells | None) -> tuple[int, int]:
    """A separator is good if it reveals the names that we look for, and if it splits rows evenly."""
    width, count = _width(rows)
    matches, at = _likeliest_header(rows, names)
    if matches:
        width = len(rows[at])
        count = sum(len(row) == width for row in rows)
    if width == 1 and len(columns or ()) != 1:
        count = 0
    if columns:
        return count * (2 if width == len(columns) else 1), 0
    return matches, count


def _likeliest_header(rows: list[Cells], names: set[str]) -> tuple[int, int]:
    """The most names that a row has, and the first such row. A title may be a name, but stands alone."""
    scores = [(len(names.intersection(map(fold, row))), _filled(row) > 1) for row in rows]
    return max(scores)[0], scores.index(max(scores))


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _width(rows: list[Cells]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _first_full(rows: list[Cells]) -> int:
    """The first row that is no title: it has the usual width, and more than a cell filled."""
    width = _width(rows)[0]
    return next((i for i, row in enumerate(rows) if len(row) == width and _filled(row) >= min(2, width)), 0)


def _is_header(rows: list[Cells], at: int, columns: Cells) -> bool:
    """Whether a row is a header: it has most of these names, or it has words on top of numbers."""
    first = rows[at]
    if 2 * len(set(map(fold, first)) & set(map(fold, columns))) > len(columns):
        return True
    rest = [row for row in rows[at + 1 : -1] if len(row) == len(first)]
    return (
        all(re.match(r"\s*[^\W\d]", cell) for cell in first)
        and any(all(parse_number(cell) is not None for cell in column) for column in zip(*rest, strict=True))
        and not any(cell == row[i] for row in rest for i, cell in enumerate(first))
    )
