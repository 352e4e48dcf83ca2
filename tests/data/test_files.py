"""Files as people save them."""

import gzip
import json
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hir.data.rows import read_rows
from hir.errors import InputError
from hir.options import FileFormat

ROWS = [
    ("007", "é", 3.5),
    ("7", "b c", 1.0),
    ("0108775015", "é", 4.25),
    ("#7", "'a'", 2.0),
    ("NA", "null", 5.0),
]
NAMES = ["user", "item", "rating"]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS])
HEADER, BODY = CLEAN.split("\n", 1)
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "a space after each comma": CLEAN.replace(",", ", "),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("3.5", '"3,5"').replace("4.25", '"4,25"').replace(".0", ""),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "an untidy header": " User ,ITEM\u00a0,  Rating\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("\n7,", "\n\n,,\n   \n,\n7,") + ',"",\n\n',
    "a title": "Ratings, by user\n\n" + CLEAN,
    "a padded title": "Export of 3 May,,\n,,\n" + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "two files joined": "\ufeff" + CLEAN.replace("\n#7", f"\n\ufeff{HEADER}\n#7"),
    "every cell quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "padded numbers": CLEAN.replace("3.5", " 3.5 "),
    "extra and reordered columns": pd.DataFrame(RECORDS).assign(x='a,"b"\nc').iloc[:, ::-1].to_csv(),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
}  # fmt: skip


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_untidy_file_reads_as_the_clean_one(read, decoded, form):
    clean, log = read(CLEAN, target="rating"), read(SAVED_AS[form], target="rating")
    assert decoded(log) == ROWS
    assert log.indices.tolist() == clean.indices.tolist()


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(RECORDS),
        pd.DataFrame(RECORDS).astype({"user": "category", "item": object}).set_index("item"),
        pl.DataFrame(RECORDS),
        pl.DataFrame(RECORDS).cast({"user": pl.Categorical, "rating": pl.Decimal(5, 2)}),
        pa.Table.from_pylist(RECORDS),
        RECORDS,
        dict(zip(NAMES, zip(*ROWS, strict=True), strict=True)),
    ],
)
def test_frames_read_as_files_do(read, decoded, frame):
    assert decoded(read(frame, target="rating")) == ROWS


def test_sources_of_different_formats_share_their_ids(read, saved, decoded, tmp_path):
    (tmp_path / "parts").mkdir()
    pq.write_table(pa.table({"item": [1], "user": [7]}), tmp_path / "parts/0.parquet")
    sources = [saved("7::1\n"), tmp_path / "parts", pd.DataFrame({"User": [7.0], "item": ["1"]})]
    assert decoded(read(sources, columns="user,item")) == [("7", "1", 1)] * 3


@pytest.mark.parametrize(
    "source",
    [
        "user,item\n9007199254740992,a\n,a\n9007199254740993,a\n",
        '{"user":9007199254740992,"item":"a"}\n{"item":"a"}\n{"user":"9007199254740993","item":"a"}',
        pd.DataFrame({"user": pd.array([2**53, None, 2**53 + 1], "Int64"), "item": "a"}),
    ],
)
def test_long_integer_ids_stay_distinct_beside_a_blank(read, decoded, source):
    assert [row[0] for row in decoded(read(source))] == ["9007199254740992", None, "9007199254740993"]


@pytest.mark.parametrize(
    ("values", "ids"),
    [
        ([1.0, float("nan"), 2.5, 1e15], ["1", None, "2.5", "1000000000000000"]),
        ([7, "007", 2**70, None], ["7", "007", str(2**70), None]),
        ([True, False], ["true", "false"]),
        ([Decimal(12)], ["12"]),
        ([uuid.UUID(int=1)], [str(uuid.UUID(int=1))]),
        ([" a", "a ", "A", "a\0b"], [" a", "a ", "A", "a\0b"]),
        ([None], [None]),
    ],
)
def test_typed_ids_get_their_plain_spelling(read, decoded, values, ids):
    assert [row[0] for row in decoded(read({"user": values, "item": ["a"] * len(values)}))] == ids


def test_many_different_ids_keep_their_rows(read, decoded):
    users = [str(i * 7 % 20_000) for i in range(30_000)]
    assert [row[0] for row in decoded(read({"user": users, "item": ["a"] * len(users)}))] == users


def test_quoted_cells_keep_separators_quotes_and_line_breaks(read, decoded, small_blocks):
    rows = [(f'u,"{i}"', "a\nb" * 20, 1) for i in range(30)]
    assert decoded(read(pd.DataFrame(rows, columns=NAMES).to_csv(index=False))) == rows
    assert decoded(read('user::item\n"a::b"::5" disk\n')) == [("a::b", '5" disk', 1)]


def test_a_file_with_tabs_may_not_quote_at_all(read, decoded):
    assert decoded(read('user\titem\n"Al" Y\t"b\nc\td\n')) == [('"Al" Y', '"b', 1), ("c", "d", 1)]


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read, decoded):
    assert decoded(read('user\titem\na\t"b\nc\td"\n')) == [("a", '"b', 1), ("c", 'd"', 1)]


def test_column_names_within_a_cell_are_no_header(as_model, saved):
    model, path = (
        as_model("user,query,doc\na,b,c\n", "user,query,doc"),
        saved("user,query\na,my user query doc\n"),
    )
    assert read_rows(path, model, FileFormat(), labelled=False).table.column_names == ["user", "query"]


def test_a_single_column_is_not_split(read, decoded):
    assert decoded(read("query\nred shoes\nblue hat\n", "query")) == [("red shoes", 1), ("blue hat", 1)]


@pytest.mark.parametrize("top", ["", "User,Item,Rating\n", "who,what,stars\n", "Ratings\n\n"])
def test_given_columns_supply_or_replace_the_header(read, decoded, top):
    assert decoded(read(top + BODY, columns=NAMES, target="rating")) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16"])
def test_another_encoding_has_to_be_named(read, decoded, encoding):
    with pytest.raises(InputError, match=r"log\.csv, line [12]: the text is not UTF-8.*--encoding"):
        read(CLEAN.encode(encoding))
    assert decoded(read(CLEAN.encode(encoding), target="rating", encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    "labels", [("1", "0"), ("TRUE", "false"), ("1", "-1"), ("Yes", "no"), ("1.0", "0.0")]
)
def test_labels_of_any_spelling_are_clicks(read, labels):
    log = read("user,item,y\na,b,{}\nc,d,{}\n".format(*labels), target="y")
    assert (log.task, log.target.tolist()) == ("click", [1, 0])


@pytest.mark.parametrize(
    ("separator", "cells", "options", "numbers"),
    [
        ("\t", ["1,234.5", "1,000"], {}, [1234.5, 1000]),
        ("\t", ["1.234,5", "1.000"], {}, [1234.5, 1000]),
        ("\t", ["1 234", "−2e3"], {}, [1234, -2000]),
        ("\t", ["1.234", "2"], {}, [1.234, 2]),
        (";", ["1,234", "2"], {}, [1.234, 2]),
        ("\t", ["1,234", "2"], {"decimal": "."}, [1234, 2]),
        (";", ["1.234", "2"], {"decimal": ","}, [1234, 2]),
    ],
)
def test_numbers_as_they_are_written(read, separator, cells, options, numbers):
    text = "\n".join(separator.join(["user", "item", cell]) for cell in ["y", *cells])
    assert read(text, target="y", **options).target.tolist() == pytest.approx(numbers)


def test_a_title_that_is_a_column_name_is_no_header(read, decoded):
    assert decoded(read("Item,\nitem,price\na,1\n", "item")) == [("a", 1)]


def test_skipped_lines_are_reported(read):
    notes = "\n".join(read("Title\n" + CLEAN + ",,\n").notes)
    assert "read 5 rows" in notes
    assert "skipped 1 line(s) above the header" in notes
    assert "skipped 1 empty row(s)" in notes


def test_names_and_paths_are_never_code(read, saved, decoded, tmp_path):
    name = "a\"; DROP TABLE x; --'"
    path = saved('"a""; DROP TABLE x; --\'",item,l\nu,i,1\n', "it's [a]*.csv")
    assert decoded(read(path, [name, "item"], list="l")) == [("u", "i", 1)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("user,item,y\na,b,1\na,c,-\n", r"log\.csv, line 3, column y: '-' is not a number"),
        ('Title\n\nuser,item,y\n"a\na",b,1\n\n,,\na,c,\n', "line 8, column y: a blank is not a number"),
        ("user,item,y\n" + "a,b,1\n" * 300 + "a,b,nan\n", "line 302, column y: 'nan'"),
        ("user,item,y\na,b,1e999\n", "line 2, column y: '1e999' is too large"),
        ("user,item,y\na,b,1\na,c\na,d,1\n", "line 3: 2 cells where 3 were expected"),
        ("user,item,y\na,b,1\na,c,1,5\n", "line 3: 4 cells where 3 were expected"),
        ('user,y,item\na,1,"b\na,2,c\n', "line 2: a quoted cell does not end"),
        ('user,item,y\na,b,"1,234"\n', "line 2, column y: '1,234' can be read in two ways.*--decimal"),
        ("user;item;y\na;b;1.234\n", "'1.234' can be read in two ways"),
        ("user,item,y\n" + "a" * 1025 + ",b,1\n", "line 2, column user: .* 1,024 bytes"),
        ("user,thing,y\na,b,1\n", r"no column 'item'; its columns are \['user', 'thing', 'y'\]"),
        ("1,2,3\n4,5,6\n", "no column 'user'.*--columns"),
        ("user,item,item,y\na,b,c,1\n", "2 columns named 'item'"),
        ("user,item,y\n", "has no rows"),
        ("user,item,y\na,,1\nb,,2\n", "item is blank in every row"),
        (" \n", "is empty"),
        ('{"user":1,"item":2,"y":3}\n\n{"user":1,', "line 3: JSON Lines needs one whole JSON object"),
        ('{"user":1,"item":2,"y":3}\n\n{"user":1,"item":2,"y":"x"}', "line 3, column y: 'x'"),
        ('{"user":"\\ud800","item":2,"y":3}', "not valid Unicode"),
        ('{"user":[1],"item":2,"y":3}', "column user: a list.* cannot be an id"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\x03\x04", "save it as CSV"),
        ({"user": [2.0**53], "item": [1], "y": [1]}, "row 1, column user: .* lost digits"),
        (pl.LazyFrame({"user": [1]}), "not a LazyFrame"),
        ([], "no file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named(read, small_blocks, source, message):
    with pytest.raises(InputError, match=message) as error:
        read(source, target="y")
    assert "\n" not in str(error.value)


def test_too_few_given_columns_are_named(read):
    with pytest.raises(InputError, match="line 1: 3 cells where 2 were expected, with '::'"):
        read("1::a::x|y\n2::b::x|y\n3::c::x\n4::d::x|y|z\n5::e::x|y|z|w\n", columns="user,item")


def test_an_absent_file_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv cannot be read: No such file"):
        read(tmp_path / "gone.csv")
