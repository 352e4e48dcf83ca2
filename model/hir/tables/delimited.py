"""The rows of a CSV or any other delimited file, with every cell as its exact text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hir.errors import InputError
from hir.tables.block import Block
from hir.tables.header import Cells, Layout, split_line
from hir.tables.text import Piece

_LONGEST_CELL = 1 << 20
_MARK = "\x1f"  # stands in for a separator that is longer than the one byte that the parser takes


@dataclass
class Delimited:
    """Parses one file, piece by piece."""

    origin: str
    layout: Layout
    decimal: str | None
    quoted: bool = True
    skipped: int = 0
    """Rows with nothing in them, and repeats of the header."""

    @property
    def _mark(self) -> str:
        return self.layout.separator if len(self.layout.separator.encode()) == 1 else _MARK

    def blocks(self, pieces: Iterator[Piece]) -> Iterator[Block]:
        for piece in map(self._marked, pieces):
            whole = self._with_closed_quotes(piece, pieces)
            table = self._without_filler(self._parse(whole))
            place, semicolons = partial(self._place, whole), ";" in self.layout.separator
            yield Block(table, self.origin, self.layout.names, place, self.decimal, semicolons)

    def _marked(self, piece: Piece) -> Piece:
        return Piece(piece.text.replace(self.layout.separator, self._mark), piece.line)

    def _with_closed_quotes(self, piece: Piece, pieces: Iterator[Piece]) -> Piece:
        """The parser would let a stray quote swallow the rows after it, so look for one first.

        Only files with commas or semicolons are sure to quote. In any other, a stray quote, or a quoted cell
        that seems to span rows, shows that quotes are ordinary characters.
        """
        strict, mark = self.layout.separator[0] in ",;", re.escape(self._mark)
        bodies = [f'(?:[^"{barred}]++|"")*+' for barred in ([""] if strict else ["\\n", mark])]
        inside, body = f"[^{mark}\\n]", f"(?:{'|'.join(bodies)})"
        sound = re.compile(f'(?:[^"]++|(?<={inside})"|"{body}"(?!{inside}))*+')
        while self.quoted and '"' in piece.text:
            match = sound.match(piece.text)
            if not match or (end := match.end()) == len(piece.text):
                break
            still_open = re.compile(f'"{body}').fullmatch(piece.text, end)
            if still_open and len(piece.text) - end < _LONGEST_CELL and (more := next(pieces, None)):
                piece = Piece(piece.text + self._marked(more).text, piece.line)
            elif strict:
                line = piece.line_at(end)
                raise InputError(f"{self.origin}, line {line}: a quoted cell does not end with its quote")
            else:
                self.quoted = False
        return piece

    def _parse(self, piece: Piece) -> pa.Table:
        numbers = [str(i) for i in range(len(self.layout.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader((piece.text + "\n").encode()),
                pyarrow.csv.ReadOptions(
                    column_names=numbers, block_size=4 * len(piece.text) + 16, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._mark,
                    quote_char='"' if self.quoted else False,
                    newlines_in_values=True,
                    invalid_row_handler=self._on_uneven_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            uneven = ((line, len(row)) for line, row in self._rows(piece) if len(row) != len(numbers))
            for line, count in uneven:
                raise InputError(
                    f"{self.origin}, line {line}: {count} cells where {len(numbers)} were expected,"
                    f" with {self.layout.separator!r} as the --separator"
                ) from None
            raise InputError(f"{self.origin} cannot be read: {error!s:.200}") from error
        columns = table.columns
        if self._mark != self.layout.separator and '"' in piece.text:
            columns = [pc.replace_substring(column, _MARK, self.layout.separator) for column in columns]
        return pa.table(columns, self.layout.names)

    def _on_uneven_row(self, row: pyarrow.csv.InvalidRow) -> str:
        if "".join(split_line(row.text[:10_000], self._mark)).strip():
            return "error"
        self.skipped += 1
        return "skip"

    def _without_filler(self, table: pa.Table) -> pa.Table:
        """Drops what `_is_filler` would. The first column alone clears most tables."""
        for filler in filter(None, [[""] * table.num_columns, self.layout.header]):
            tests = (
                pc.equal(pc.utf8_trim_whitespace(column).fill_null(""), cell.strip())
                for column, cell in zip(table.columns, filler, strict=False)
            )
            if pc.any(first := next(tests)).as_py():
                kept = table.filter(pc.invert(reduce(pc.and_, tests, first)))
                self.skipped += len(table) - len(kept)
                table = kept
        return table

    def _is_filler(self, row: Cells) -> bool:
        cells = list(map(str.strip, row))
        return not any(cells) or cells == list(map(str.strip, self.layout.header or []))

    def _rows(self, piece: Piece) -> Iterator[tuple[int, Cells]]:
        """Each row with its line number. This is slow, and serves only to report a mistake."""
        csv.field_size_limit(max(csv.field_size_limit(), len(piece.text)))
        line, quote = piece.line, '"' if self.quoted else None
        reader = csv.reader(io.StringIO(piece.text), delimiter=self._mark, quotechar=quote)
        for row in reader:
            if not self._is_filler(row):
                yield line, row
            line = piece.line + reader.line_num

    def _place(self, piece: Piece, row: int) -> str:
        return f"line {next(islice(self._rows(piece), row, None))[0]}"
