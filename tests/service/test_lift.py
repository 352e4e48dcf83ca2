import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hir.errors import InputError
from hir.packed import PackedIds, PackedRows
from hir.vocabulary import Vocabulary
from hir_service.lift import lift
from hir_service.routes.ranking import RankRequest, ScoreRequest
from hir_service.web.body import parse

PADDING = b" " * 3000  # only long bodies are lifted from

strings = st.text("ab 7,:]}{", max_size=20)
integers = st.integers(0, 10**25)
items = st.one_of(
    strings.map(lambda _: strings),
    st.just(integers),
    st.dictionaries(strings, st.sampled_from([strings, integers]), min_size=1, max_size=3).map(
        lambda kinds: st.tuples(*kinds.values()).map(lambda values: dict(zip(kinds, values, strict=True)))
    ),
)
regular = items.flatmap(lambda item: st.lists(item, min_size=1, max_size=5))
marks = st.sampled_from(b'"\\,:[]{}01-.e \0\xff')
layouts = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": "\t", "separators": (" ,\r", " : ")}])
quick = settings(max_examples=200, deadline=None, derandomize=True)


@quick
@given(regular, layouts)
def test_a_regular_array_is_lifted_whole(array, layout):
    body = b":" + json.dumps(array, **layout).encode()
    lifted, stop = lift(body + b"}", 0)
    assert (list(lifted), [lifted[row] for row in range(len(lifted))], stop) == (array, array, len(body))


@quick
@given(
    regular,
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 2), marks)),
)
def test_a_damaged_array_is_lifted_only_if_the_json_parser_agrees(array, edits):
    text = bytearray(json.dumps(array).encode())
    for at, removed, byte in edits[:2]:
        text[at % len(text) : at % len(text) + removed] = [byte]
    if found := lift(b":" + text, 0):
        assert list(found[0]) == json.loads(text[: found[1] - 1])
    for cut in range(len(text) - 1):
        assert (found := lift(b":" + text[:cut], 0)) is None or found[1] <= cut + 1


@pytest.mark.parametrize(
    "array",
    ["[]", "[{}]", "[01]", "[-1]", "[1.5]", '[1,"a"]', '["a",1]', '["a",]', r'["\n"]', '["é"]', "[null]",
     "[[1]]", '[{"a":1},{"b":1}]', '[{"a":1},{"a":1,"b":1}]', '[{"a":1},1]', f'["{"a" * 1025}"]',
     json.dumps([dict.fromkeys(map(str, range(129)), 1)])],
    ids=lambda array: array[:30],
)  # fmt: skip
def test_an_irregular_array_is_left_alone(array):
    assert lift(b":" + array.encode(), 0) is None


@pytest.mark.parametrize("place", range(17))
def test_a_byte_at_any_place_in_a_string_is_lifted_only_if_it_is_plain(place):
    bodies = {byte: b':["%b%cz"]' % (b"a" * place, byte) for byte in range(256)}
    lifted = {byte: found[0][0] for byte, body in bodies.items() if (found := lift(body, 0))}
    assert lifted == {byte: f"{'a' * place}{chr(byte)}z" for byte in range(32, 128) if byte not in b'"\\'}


@pytest.mark.parametrize(
    ("body", "candidates"),
    [
        (b'{"k": 1, "candidates": ["a"], "entity": "x"}', ["a"]),
        (b'{"candidates": ["a"], "candidates": ["b"]}', ["b"]),
        (b'{"filter": {"candidates": ["a"]}}', None),
        (b'{"filter": {"candidates": ["a"]}, "candidates": ["b"]}', ["b"]),
        (b'{"entity": "candidates", "candidates": ["b"]}', ["b"]),
    ],
)
def test_only_the_requests_own_field_is_lifted(body, candidates):
    request = parse(RankRequest, body + PADDING)
    assert (request.candidates and list(request.candidates)) == candidates
    assert request.model_dump(exclude={"candidates"}) == parse(RankRequest, body).model_dump(
        exclude={"candidates"}
    )


@pytest.mark.parametrize(
    "body", [b'{"instances": ["a"]}', b'{"instances": [{"a": 1}], "x": 1}', b'{"instances": [{"a": 1}]']
)
def test_the_rest_is_still_validated(body):
    with pytest.raises((ValidationError, InputError)):
        parse(ScoreRequest, body + PADDING)


def test_lifted_ids_are_looked_up_as_lists_are():
    ids = ["a", "", "12345678", "123456789", "x" * 1024, "7"]
    vocabulary = Vocabulary.from_ids(["7", "123456789", "12345678", "x" * 1024])
    bare = parse(RankRequest, json.dumps({"candidates": ids}).encode() + PADDING).candidates
    rows = parse(
        ScoreRequest, json.dumps({"instances": [{"n": 7, "s": each} for each in ids]}).encode() + PADDING
    ).instances
    assert (type(bare), type(rows)) == (PackedIds, PackedRows)
    assert (
        vocabulary.lookup(bare).tolist()
        == vocabulary.lookup(rows.columns["s"]).tolist()
        == [0, 0, 3, 2, 4, 1]
    )
    assert vocabulary.lookup(rows.columns["n"]).tolist() == [1] * 6
