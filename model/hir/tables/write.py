"""Writes a table as Parquet, CSV or JSON Lines: the whole file, or none."""

import csv
import io
import os
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hir.errors import InputError
from hir.files import replacing
from hir.tables.cells import is_text
from hir.tables.database import database

_FORMULA = r"(?s)^(\s*[-+=@].|[\t\r])"
_NUMBER = r"^\s*[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*$"


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse a name that `write_table` would, before the work is done."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}, which picks its format")
    return Path(path)


def write_table(table: pa.Table, path: str | os.PathLike[str], allow_formulas: bool = False) -> None:
    """The extension picks the format. Cells are never altered, so CSV that holds a formula is refused."""
    path = check_destination(path)
    suffix = path.suffix.lower()
    if suffix == ".csv":
        table = pa.table(list(map(_flat, table.columns)), table.column_names)
        if not allow_formulas:
            _refuse_formulas(table)
    try:
        with replacing(path) as draft:
            _WRITERS[suffix](table, draft)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from error
    except (duckdb.Error, pa.ArrowException) as error:  # a column of a type that the format cannot hold
        raise InputError(f"{path} cannot be written: {str(error).splitlines()[0]}") from error


def _write_csv(table: pa.Table, path: Path) -> None:
    header = io.StringIO()  # DuckDB would rename a blank or repeated name
    csv.writer(header, lineterminator="\n").writerow(table.column_names)
    if not len(table):
        path.write_text(header.getvalue(), "utf-8")
        return
    numbered = table.rename_columns([f"c{i}" for i in range(table.num_columns)])
    _copy(numbered, "FORMAT csv, HEADER false, PREFIX $2, SUFFIX $3", str(path), header.getvalue(), "\n")


def _write_json_lines(table: pa.Table, path: Path) -> None:
    _copy(table, "FORMAT json", str(path))


def _copy(table: pa.Table, settings: str, *parameters: str) -> None:
    with database() as connection:
        connection.register("rows", table)
        connection.execute(f"COPY rows TO $1 ({settings})", parameters)


_WRITERS = {".parquet": pq.write_table, ".csv": _write_csv, ".jsonl": _write_json_lines}


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A list becomes the `|` cell that we read back as one."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if isinstance(column.type, pa.ListType | pa.LargeListType) and not pa.types.is_nested(
        column.type.value_type
    ):
        return pc.binary_join(column.cast(pa.list_(pa.string())), "|")
    return column


def _refuse_formulas(table: pa.Table) -> None:
    header = pa.array(table.column_names, pa.string())
    for name, column in [("the header", header), *zip(table.column_names, table.columns, strict=True)]:
        if is_text(column.type) or column.type in (pa.binary(), pa.large_binary()):
            text = column.cast(pa.large_binary())
            risky = text.filter(pc.match_substring_regex(text, _FORMULA))
            if len(risky := risky.filter(pc.invert(pc.match_substring_regex(risky, _NUMBER)))):
                cell = risky[0].as_py().decode(errors="replace")
                raise InputError(
                    f"a spreadsheet would run {cell!r:.60} in {name:.60} as a formula; write Parquet"
                    " (.parquet), or pass --allow-formulas to write CSV all the same"
                )
