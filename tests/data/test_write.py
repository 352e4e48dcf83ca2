import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hir.errors import InputError
from hir.tables.write import write_table

IDS = ["007", "-1", 'a,"b"\nc', "é", "-", "#x"]
TABLE = pa.table({"id": IDS, "score": [0.1 + 0.2] * len(IDS)})
READERS = {
    "csv": lambda path: [
        row | {"score": float(row["score"])} for row in csv.DictReader(path.read_text().splitlines(True))
    ],
    "jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
    "parquet": lambda path: pq.read_table(path).to_pylist(),
}


@pytest.mark.parametrize("extension", READERS)
def test_cells_are_written_exactly(tmp_path, extension):
    path = tmp_path / "it's new" / f"[a]*.{extension}"
    write_table(TABLE, path)
    assert READERS[extension](path) == TABLE.to_pylist()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("extension", READERS)
def test_no_rows_make_a_valid_file(tmp_path, extension):
    write_table(TABLE[:0], tmp_path / f"out.{extension}")
    assert READERS[extension](tmp_path / f"out.{extension}") == []


def test_csv_keeps_the_header_and_joins_lists(tmp_path):
    write_table(pa.table([[1], [["a", "b"]], [None], [2]], ["", "x", "X", 'a"b']), tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["", "x", "X", 'a"b'],
        ["1", "a|b", "", "2"],
    ]


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"])
def test_csv_with_a_formula_is_refused_unless_allowed(tmp_path, cell):
    path = tmp_path / "out.csv"
    for table in pa.table({"id": [cell]}), pa.table({"id": [[cell]]}), pa.table({cell: [1]}):
        with pytest.raises(InputError, match=r"Parquet.*--allow-formulas"):
            write_table(table, path)
    assert not path.exists()
    write_table(pa.table({"id": [cell]}), path, allow_formulas=True)
    assert list(csv.reader(path.read_text().splitlines())) == [["id"], [cell]]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match=r"out\.csv cannot be written: No space left"):
        write_table(TABLE, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_the_extension_must_be_known(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet, \.csv, \.jsonl"):
        write_table(TABLE, tmp_path / "out.xlsx")
