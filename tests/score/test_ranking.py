from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.planted import planted_model

from hir.catalogue import Catalogue
from hir.errors import InputError
from hir.score.batch import Batch
from hir.score.explain import explain
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.score.search import similar

CONTEXT = {"user": "u1", "query": "q2"}
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


@cache
def scorer(**options):
    return Scorer(planted_model(**options))


def plain_score(model, row):
    """One row through the whole chain, with nothing factored or cached."""
    tables = zip(model.entities, model.weights.vectors, strict=True)
    vectors = np.array([table[entity.encode([row.get(entity.name)])[0]] for entity, table in tables])
    return model.weights.link(model.weights.chain(torch.from_numpy(vectors[None])).detach().numpy())[0]


def ranked(candidates=None, k=10, context=CONTEXT, **options):
    return [each["id"] for each in Ranking(scorer(), context, candidates, **options).results(k)]


@seeded
@given(st.integers(1, 5), st.integers(0, 9), st.sampled_from(["none", "diagonal", "dense"]), st.data())
def test_ranking_any_entity_matches_plain_scoring(entities, dim, core, data):
    model = planted_model(dict.fromkeys("abcde"[:entities], 6), dim, core)
    name = data.draw(st.sampled_from(model.names))
    context = {other: f"{other}{data.draw(st.integers(0, 7))}" for other in model.names if other != name}
    results = Ranking(Scorer(model), context, entity=name).results(6)
    expected = {f"{name}{i}": plain_score(model, context | {name: f"{name}{i}"}) for i in range(6)}
    assert [each["score"] for each in results] == pytest.approx(sorted(expected.values())[::-1], abs=1e-5)
    assert {each["id"]: each["score"] for each in results} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("varying", [["doc"], ["ad"], ["query", "doc"], ["user", "ad"], []])
def test_resuming_from_a_prefix_changes_no_score(varying):
    model = planted_model({"user": 5, "query": 5, "site": 5, "ad": 5, "doc": 5})
    context = {name: f"{name[0]}1" for name in model.names}
    instances = [{name: f"{name[0]}{i}" for name in varying} for i in range(7)]
    batch = Batch.of_instances(Scorer(model), context, instances)
    expected = pytest.approx([plain_score(model, context | each) for each in instances], abs=1e-5)
    assert batch.scores() == expected
    if batch.prefix:
        state = model.weights.vectors[0][[batch.prefix[0]]]
        for column, index in enumerate(batch.prefix[1:], 1):
            state = batch.scorer.step(state, column, np.array([index], np.int32))
        batch.state = state[0]
        assert batch.scores() == expected


@pytest.mark.parametrize("excluded", [20, 900])
@seeded
@given(
    st.integers(0, 999), st.sampled_from([0, 1, 7, 16]), st.integers(1, 30), st.floats(0, 2), st.booleans()
)
def test_the_catalogue_index_is_exact(excluded, seed, dim, k, tail, ties):
    model = planted_model({"user": 3, "doc": 3001}, dim, "none", "ranking", seed)
    table = model.weights.vectors[1]
    table *= np.random.default_rng(seed).lognormal(0, tail, (len(table), 1)).astype(np.float32)
    if ties:
        table[:] = table[np.arange(len(table)) % 100]
    indexed = replace(model, catalogues={"doc": Catalogue.build(table)})
    exclude = [each["id"] for each in Ranking(Scorer(model), {"user": "u1"}).results(excluded)[::2]]
    plain, fast = (
        Ranking(Scorer(each), {"user": "u1"}, exclude=exclude, exclude_seen=True) for each in (model, indexed)
    )
    assert len(fast.scored(k)[0]) == k
    assert fast.results(k) == plain.results(k)


def test_unknown_and_missing_entities_get_the_fallback_and_are_flagged():
    ranking = Ranking(scorer(), {"user": "stranger"}, ["d1", "x", 7, "x"])
    scores = {each["id"]: each["score"] for each in ranking.results(10)}
    assert ranking.batch.unknown == {"user": ["stranger"], "query": [], "doc": ["x", "7"]}
    assert scores["x"] == scores["7"] == pytest.approx(plain_score(scorer().model, {}))


def test_repeated_candidates_come_back_once():
    best = ranked(k=3)
    assert ranked([best[0]] * 50 + best[::-1], k=3) == best
    assert ranked([best[1], best[0], best[1]]) == best[:2]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_fewer_candidates_than_k(count):
    assert len(ranked([f"d{i}" for i in range(count)])) == count


def test_ties_keep_the_callers_order():
    assert ranked(["z", "x", "y"]) == ["z", "x", "y"]


def test_excluding_the_top_gives_the_next():
    everything = ranked(k=1000)
    assert sorted(everything) == sorted(f"d{i}" for i in range(200))
    assert ranked(exclude=everything[:50]) == everything[50:60]
    assert ranked(["x", "y", 7], exclude=["x", "7"]) == ["y"]


def test_exclude_seen():
    candidates = [f"d{i}" for i in range(6)]
    assert set(ranked(candidates, exclude_seen=True)) == {"d0", "d4", "d5"}
    assert len(ranked(candidates, context={}, exclude_seen=True)) == 6


def test_saturated_probabilities_keep_their_order():
    model = planted_model({"doc": 2}, dim=0, core="none")
    model.weights.vectors[0][1:, 0] = 47, 50
    assert [each["id"] for each in Ranking(Scorer(model), {}, ["d0", "d1"]).results(2)] == ["d1", "d0"]


def test_candidates_with_their_own_entities():
    candidates = [{"doc": "d1", "query": "q5"}, "d2", {"doc": "d3"}]
    scores = {each["id"]: each["score"] for each in Ranking(scorer(), CONTEXT, candidates).results(3)}
    assert scores["d1"] == pytest.approx(plain_score(scorer().model, CONTEXT | candidates[0]), abs=1e-5)
    assert scores["d2"] == pytest.approx(plain_score(scorer().model, CONTEXT | {"doc": "d2"}), abs=1e-5)


def test_bids_order_by_expected_value():
    first, second = ranked(k=2)
    results = Ranking(scorer(), CONTEXT, [first, second], bids=[1, 100]).results(2)
    assert results[0]["id"] == second
    assert results[0]["value"] == pytest.approx(100 * results[0]["score"])


@pytest.mark.parametrize("candidates", [["d1", "d2", "d1", "x", "d3"], None])
def test_propensities_match_frequencies(candidates):
    small = Scorer(planted_model({"user": 2, "doc": 5}))
    ranking, counts, stated = Ranking(small, {"user": "u0"}, candidates, exclude=["d3"]), {}, {}
    for _ in range(4000):
        for rank, each in enumerate(ranking.results(2, explore=0.4)):
            counts[rank, each["id"]] = counts.get((rank, each["id"]), 0) + 1 / 4000
            stated[rank, each["id"]] = each["propensity"]
    assert sum(stated.values()) == pytest.approx(2)
    assert counts == pytest.approx(stated, abs=0.04)


def test_exploring_an_indexed_catalogue_counts_only_what_may_be_shown():
    model = planted_model({"user": 2, "doc": 3000})
    large = Scorer(replace(model, catalogues={"doc": Catalogue.build(model.weights.vectors[1])}))
    large.tables[1].hidden[101:] = True
    ranking = Ranking(large, {"user": "u0"}, exclude=["d50", "d2000", "x"], exclude_seen=True)
    assert [each["propensity"] for each in ranking.results(2, explore=1e-9)] == [1e-9 / 96 + (1 - 1e-9)] * 2
    assert {(each["id"], each["propensity"]) for each in ranking.results(200, explore=1)} == {
        (f"d{i}", 1 / 96) for i in range(3, 100) if i != 50
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": {"usr": "u1"}}, "user, query, doc"),
        ({"entity": "ad"}, "user, query, doc"),
        ({"candidates": [{"query": "q1"}]}, "has no doc"),
        ({"candidates": [1.5]}, "string or an integer"),
        ({"candidates": [["d1"]]}, "string or an integer"),
        ({"candidates": ["x" * 2000]}, "limit"),
        ({"candidates": ["d1"], "bids": [1, 2]}, "one number per candidate"),
        ({"filter": {"genres": ["Comedy"]}}, "no attribute"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        ranked(**options)


def test_similar_ids_are_ordered_by_cosine():
    table = scorer().tables[2]
    units = table.vectors[1:, :-1] / np.linalg.norm(table.vectors[1:, :-1], axis=1, keepdims=True)
    assert [each["id"] for each in similar(table, "d7", 5)] == [
        f"d{i}" for i in np.argsort(-units @ units[7])[1:6]
    ]


def test_contributions_sum_to_the_score():
    row = {"user": "u1", "doc": "d4"}
    result = explain(scorer(), row)
    assert result.baseline + sum(result.contributions.values()) == pytest.approx(result.score)
    assert result.score == pytest.approx(plain_score(scorer().model, row), abs=1e-5)
    assert result.contributions["query"] == pytest.approx(0, abs=1e-7)
