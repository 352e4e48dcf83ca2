import numpy as np
import pandas as pd
import pytest

from hir.errors import InputError

LOG = "user,item\nu,a\nu,b\n"
RECORDS = {
    "a": {"genres": ["Comedy", "Drama"], "price": 1.5, "title": "Red Shoes", "zip": "007", "url": "a.io/1"},
    "b": {"genres": ["Comedy"], "price": 1.5, "title": "red hat", "zip": "007", "url": "a.io/2"},
    "c": {"genres": ["Drama"], "price": 20, "title": "Blue shoes", "zip": "7", "url": "a.io/3"},
    "d": {"genres": [], "price": None, "title": "Something else", "zip": "7", "url": "a.io/4"},
}
FRAME = pd.DataFrame([{"item": item, **record} for item, record in RECORDS.items()])
FLAT = FRAME.assign(genres=FRAME["genres"].str.join("|"))


def dense(features):
    return features.times(np.eye(features.width, dtype=np.float32))


@pytest.fixture
def item(read):
    return read(LOG, side={"item": FRAME}).entities[1]


def test_each_column_gets_a_type_and_rare_features_go(read):
    assert read(LOG, side={"item": FRAME}).notes[-6:] == [
        "item: attributes for 2 of the log's 2 ids",
        "item.genres: categorical, several values each; 2 features",
        "item.price: numeric; 2 features",
        "item.title: text; 2 features",
        "item.url: categorical; no value is shared by enough ids to learn from",
        "item.zip: categorical; 2 features",
    ]


def test_an_id_with_no_rows_is_known(item):
    assert (item.vocabulary.ids(), item.counts.tolist()) == (list("abcd"), [0, 1, 1, 0, 0])


def test_a_posted_record_gets_the_features_of_a_stored_row(item):
    posted = item.attributes.featurize([{}, *RECORDS.values()])
    np.testing.assert_array_equal(dense(posted), dense(item.attributes.features))
    assert dense(posted)[:, 0].tolist() == [1] * 5
    assert dense(item.attributes.featurize([])).shape == (0, posted.width)


def test_each_column_has_unit_length_with_its_unknown_values(item):
    records = [{"Genres": "Drama | Comedy|Drama"}, {"Genres": "Drama|Comedy|Unheard of"}]
    genres, diluted = dense(item.attributes.featurize(records))
    assert genres[genres > 0] == pytest.approx([1, 0.5**0.5, 0.5**0.5])
    assert diluted[diluted > 0] == pytest.approx([1, 3**-0.5, 3**-0.5])
    assert dense(item.attributes.row(1, ["genres"]))[0].tolist() == [0, *genres[1:]]


def test_features_are_grouped_by_column_and_sort(item):
    assert np.bincount(item.attributes.groups()).tolist() == [1, 2, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("attribute", "values", "ids"),
    [
        ("genres", ["Drama"], "ac"),
        ("genres", ["Drama", "Comedy", "Horror"], "abc"),
        ("genres", [], ""),
        ("price", ["20.0"], "c"),
        ("price", [1.5], "ab"),
        ("zip", [7], "cd"),
        ("url", ["a.io/2"], "b"),
        ("title", ["red"], ""),
    ],
)
def test_holders_have_any_of_the_exact_values(item, attribute, values, ids):
    assert item.vocabulary.ids(item.attributes.holders(attribute, values)) == list(ids)


def test_a_wrong_record_is_refused(item):
    with pytest.raises(InputError, match="'colour' is no attribute; the attributes are genres, price"):
        item.attributes.featurize([{"colour": "red"}])
    with pytest.raises(InputError, match="genres must hold strings, numbers or a list of them"):
        item.attributes.featurize([{"genres": [["nested"]]}])


@pytest.mark.parametrize(
    "files",
    [
        [FLAT.to_csv(index=False)],
        ["Items\n\n" + FLAT.iloc[::-1, ::-1].rename(columns=str.upper).to_csv(sep=";", decimal=",")],
        [FRAME.to_json(orient="records", lines=True)],
        [FLAT.drop(columns="genres").to_csv(), FRAME[["item", "genres"]].explode("genres").to_csv()],
        [FLAT[:3].to_csv(), FLAT[1:].to_csv()],
    ],
)
def test_other_forms_of_a_side_table_give_the_same_features(read, saved, item, files):
    side = [f"item={saved(text, str(i))}" for i, text in enumerate(files)]
    other = read(LOG, side=side).entities[1].attributes
    np.testing.assert_array_equal(dense(other.features), dense(item.attributes.features))
    assert other.values.ids() == item.attributes.values.ids()


def test_a_side_file_has_its_own_columns_types_and_encoding(read, saved):
    path = saved("a::é::1::x\nb::é::2::x\n::é::3::x\n".encode("latin-1"), "items.dat")
    file = {"path": path, "columns": ["item", "name", "code", "junk"], "encoding": "latin-1"}
    log = read(LOG, side={"item": file | {"types": {"code": "categorical", "junk": "ignore"}}})
    attributes = log.entities[1].attributes
    assert {name: each.kind for name, each in attributes.columns.items()} == dict.fromkeys(
        ["code", "name"], "categorical"
    )
    assert attributes.holders("name", ["é"]).tolist() == [1, 2]
    assert any("skipped 1 row(s) with no item" in note for note in log.notes)
    with pytest.raises(InputError, match="line 1, column name: 'é' is not a number"):
        read(LOG, side={"item": file | {"types": {"name": "numeric"}}})


def test_a_side_table_must_describe_an_id_of_the_log(read):
    with pytest.raises(InputError, match="describes none of the log's ids, such as '1"):
        read("user,item\nu,1.0\n", side={"item": pd.DataFrame({"item": [1], "genre": "g"})})


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%b %d, %Y", None])
def test_dates_are_bucketed_however_they_are_spelt(read, spelling):
    days = pd.to_datetime(["2024-02-01", "2024-02-01", "2024-02-13", "2024-02-13"])
    side = pd.DataFrame({"item": list("abcd"), "added": days.strftime(spelling) if spelling else days})
    attributes = read(LOG, side={"item": side}).entities[1].attributes
    assert attributes.holders("added", ["2024-02-13"]).tolist() == [3, 4]
    assert attributes.names.ids(attributes.featurize([{"added": "2025-01-01"}]).rows[0][1:]) == ["0#2"]


def test_a_stray_word_leaves_a_column_numeric(read):
    side = pd.DataFrame({"item": list("abcde"), "price": ["1", "2", "3", "4.5", "#DIV/0!"]})
    assert read(LOG, side={"item": side}).entities[1].attributes.columns["price"].kind == "numeric"


def test_a_cell_may_mix_lists_and_strings_or_be_long(read):
    side = {"item": list("abc"), "tags": [["x", "yz"], "yz", "long " * 500]}
    attributes = read(LOG, side={"item": pd.DataFrame(side)}).entities[1].attributes
    assert attributes.holders("tags", ["yz"]).tolist() == [1, 2]
    assert attributes.holders("tags", ["long " * 500]).tolist() == [3]
    assert attributes.holders("tags", ["long " * 501]).tolist() == []


def test_an_unseen_text_has_the_features_of_its_words(read):
    rows = {"query": ["red shoes", "red hat", "電話 case", "電話 case"], "item": list("abcc")}
    query = read(rows, "query,item", text="query", min_count=2).entities[0]
    stored = dense(query.attributes.features)[query.encode(["red hat", "電話 case"])]
    asked = query.attributes.featurize([{"query": "RED, socks"}, {"query": "case 話電"}])
    np.testing.assert_array_equal(dense(asked), stored)
    assert (stored > 0).sum(1).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("नई किताब, कातिब", ["नई", "किताब", "कातिब"]),
        ("தமிழ் புத்தகம்", ["தமிழ்", "புத்தகம்"]),
        ("كِتَاب جديد", ["كِتَاب", "جديد"]),
        ("Cafe\u0301_noir 電話", ["café", "noir", "電", "話"]),
        ("รองเท้า", ["รองเท", "า"]),
    ],
)
def test_words_keep_their_marks_where_spaces_separate_them(read, text, expected):
    query = read({"query": [text] * 2, "item": ["a", "b"]}, "query,item", text="query").entities[0]
    assert query.attributes.names.ids() == sorted(f"0~{word}" for word in expected)


def test_a_warm_start_keeps_features_and_renews_only_what_is_given(read, as_model):
    start = as_model(LOG, side={"item": FRAME})
    before = start.entities[1].attributes
    unchanged = read(LOG, start=start).entities[1].attributes
    np.testing.assert_array_equal(dense(unchanged.features), dense(before.features))
    side = pd.DataFrame({"item": ["a", "e"], "genres": "Horror"})
    after = read(LOG, start=start, side={"item": side}).entities[1].attributes
    assert after.names.ids() == [*before.names.ids(), "0=Horror"]
    assert after.holders("genres", ["Comedy"]).tolist() == [2]
    assert after.holders("zip", ["007"]).tolist() == [1, 2]
