"""Opens files and frames, and hands out their rows in blocks of bounded size."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hir.errors import InputError
from hir.options import FileFormat
from hir.tables.block import Block, fold, records_table, to_array
from hir.tables.delimited import Delimited
from hir.tables.header import find_layout
from hir.tables.text import Piece, read_json_lines, read_pieces

Source: TypeAlias = Any
"""A path, a pandas, polars or Arrow frame, a dict of columns, a list of these, or a list of records."""

BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Reader:
    """Iterates over a source's blocks. Each file gives at least one, which may be empty."""

    source: Source
    file_format: FileFormat
    wanted: Sequence[str] = ()
    """Column names that the header should have."""
    only_wanted: bool = False
    """Other columns need not be read."""
    usual: FileFormat | None = None
    """How the training files were written."""
    notes: list[str] = field(default_factory=list)
    """Gains a line for anything that is skipped."""

    def __iter__(self) -> Iterator[Block]:
        parts = self.source if isinstance(self.source, list | tuple) else [self.source]
        if not parts:
            raise InputError("no file was given")
        if all(map(_is_record, parts)):
            parts = [records_table(parts, dict.fromkeys(chain.from_iterable(parts)))]
        for part in parts:
            if isinstance(part, str | os.PathLike):
                for path in _files(Path(part).expanduser()):
                    yield from self._file(path)
            else:
                yield from self._frame(part)

    def _file(self, path: Path) -> Iterator[Block]:
        try:
            with path.open("rb") as stream:
                magic = stream.peek(4)[:4]
                if magic == b"PK\x03\x04":
                    raise InputError(f"{path} is a zip archive or a workbook; unpack it, or save it as CSV")
                if magic == b"PAR1":
                    yield from self._parquet(path)
                    return
                raw: Any = gzip.GzipFile(fileobj=stream) if magic[:2] == b"\x1f\x8b" else stream
                with io.TextIOWrapper(raw, self.file_format.encoding, "surrogateescape") as text:
                    yield from self._text(read_pieces(text, str(path), self.file_format.encoding), str(path))
        except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(f"{path} cannot be read: {cause}") from error

    def _text(self, pieces: Iterator[Piece], origin: str) -> Iterator[Block]:
        first = next(pieces, Piece("", 1))
        if not re.search(r"\S", first.text):
            raise InputError(f"{origin} is empty")
        if re.match(r'\s*(\[\s*)?\{\s*["}]', first.text):
            yield from read_json_lines(chain([first], pieces), origin)
            return
        layout = find_layout(first.text, self.file_format, self.usual or self.file_format, self.wanted)
        if layout.titles:
            self.notes.append(f"{origin}: skipped {layout.titles} line(s) above the header")
        if layout.header and self.file_format.columns:
            self.notes.append(f"{origin}: the given columns replace the header on line {layout.start}")
        body = "".join(first.text.split("\n", layout.start)[layout.start :])
        parser = Delimited(origin, layout, self.file_format.decimal)
        yield from parser.blocks(chain([Piece(body, layout.start + 1)], pieces))
        if parser.skipped:
            self.notes.append(f"{origin}: skipped {parser.skipped:,} empty row(s) or repeats of the header")

    def _parquet(self, path: Path) -> Iterator[Block]:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            header, start = file.schema_arrow.names, 0
            for batch in file.iter_batches(BLOCK_ROWS, columns=self._needed(header)):
                yield self._block(pa.table(batch), str(path), header, start)
                start += len(batch)
            if not start:
                yield self._block(file.schema_arrow.empty_table(), str(path), header, 0)

    def _frame(self, frame: Any) -> Iterator[Block]:
        if hasattr(frame, "reset_index") and hasattr(frame, "columns"):  # pandas: a named index is a column
            named = [name for name in frame.index.names if name is not None and name not in frame.columns]
            frame = frame.reset_index(named) if named else frame
        if isinstance(frame, Mapping) or (hasattr(frame, "items") and hasattr(frame, "columns")):
            header = [str(name) for name, _ in frame.items()]
            needed = self._needed(header)
            arrays = [to_array(values) for name, values in frame.items() if str(name) in needed]
            if len(set(map(len, arrays))) > 1:
                raise InputError("the frame's columns differ in length")
            table = pa.table(arrays, needed)
        elif hasattr(frame, "__arrow_c_stream__"):
            table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
            header = table.column_names
        else:
            raise InputError(f"rows must be a path or a data frame, not a {type(frame).__name__}")
        for start in range(0, max(len(table), 1), BLOCK_ROWS):
            yield self._block(table.slice(start, BLOCK_ROWS), "the frame", header, start)

    def _needed(self, header: list[str]) -> list[str]:
        wanted = set(map(fold, self.wanted))
        return [name for name in header if not self.only_wanted or fold(name) in wanted]

    def _block(self, table: pa.Table, origin: str, header: list[str], start: int) -> Block:
        return Block(table, origin, header, partial(_row, start), self.file_format.decimal)


def _files(path: Path) -> list[Path]:
    """A folder stands for the parts in it, as Spark and its like write them."""
    if not path.is_dir():
        return [path]
    parts = sorted(part for part in path.rglob("[!._]*.parquet") if part.is_file())
    if not parts:
        raise InputError(f"{path} is a folder with no Parquet file in it; name the files to read")
    return parts


def _is_record(part: Any) -> bool:
    return isinstance(part, Mapping) and any(value is None or np.isscalar(value) for value in part.values())


def _row(start: int, row: int) -> str:
    return f"row {start + row + 1}"
