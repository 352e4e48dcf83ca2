from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment
from tests.lists.planted_lists import ADS, LONGEST, slow_scores
from tests.planted import planted_model

from hir.api import Predictor
from hir.errors import InputError
from hir.score import arrange
from hir.score.scorer import Scorer

CONTEXT = {"user": "u1", "query": "q2", "size": "s0"}
EVERY_AD = [f"d{ad}" for ad in range(ADS)]


def ids(reply):
    return [slot["id"] for slot in reply["slate"]]


@pytest.mark.parametrize("length", [1, 2, 4, LONGEST])
def test_a_list_is_scored_by_the_formula(planted, length):
    ads = [f"d{7 * slot * slot % 31}" for slot in range(length)]
    (scored,) = planted.yields(CONTEXT | {"organic": 3}, [ads])
    np.testing.assert_allclose(scored["scores"], slow_scores(planted, CONTEXT, ads, 3), atol=1e-5)
    assert scored["yield"] == pytest.approx(sum(scored["scores"]))


def test_shuffled_rows_are_predicted_as_their_lists_are_scored(planted):
    lists = [["d1", "d5", "new"], ["d9"], ["other", "d1", "d2", "d13"]]
    expected = [score for each in planted.yields(CONTEXT | {"organic": 1}, lists) for score in each["scores"]]
    rows = [
        CONTEXT | {"list": f"l{number}", "doc": ad, "position": 10 * slot, "organic": 1}
        for number, ads in enumerate(lists)
        for slot, ad in enumerate(ads)
    ]
    order = np.random.default_rng(0).permutation(len(rows))
    predicted = planted.predict(pa.Table.from_pylist(rows).take(order))["score"]
    np.testing.assert_allclose(predicted, np.array(expected)[order], atol=1e-5)


def test_a_list_column_that_is_left_out_counts_as_its_mean(planted):
    assert planted.yields(CONTEXT, [["d1", "d2"]]) == planted.yields(
        CONTEXT | {"organic": 0.5}, [["d1", "d2"]]
    )


def test_empty_lists_keep_their_places(planted):
    assert [len(each["scores"]) for each in planted.yields(CONTEXT, [[], ["d1"], []])] == [0, 1, 0]
    assert planted.yields(CONTEXT, []) == []
    assert planted.slate(CONTEXT, []) == {"slate": [], "yield": 0}


@pytest.mark.parametrize(("exhaustive", "share"), [(True, 0.9999), (False, 0.99)])
def test_the_search_finds_the_best_list(planted, monkeypatch, exhaustive, share):
    if not exhaustive:
        monkeypatch.setattr(arrange, "_EXHAUSTIVE", 0)
    random, shares = np.random.default_rng(0), []
    for trial in range(12):
        ads = random.choice(EVERY_AD, 10, replace=False).tolist()
        bids = dict(zip(ads, random.lognormal(0, trial % 2 / 2, 10), strict=True))
        lists = [each for depth in range(1, 5) for each in permutations(ads, depth)]
        scored = zip(lists, planted.yields(CONTEXT, lists), strict=True)
        best = max(
            sum(bids[ad] * p for ad, p in zip(each, found["scores"], strict=True)) for each, found in scored
        )
        shares.append(planted.slate(CONTEXT, ads, list(bids.values()), 4)["value"] / best)
    assert share <= np.mean(shares) <= max(shares) < 1.0001


@pytest.mark.parametrize(
    "candidates",
    [
        EVERY_AD[:5],
        EVERY_AD[:100],
        EVERY_AD,
        ["d1", "new", "d1", "newer", "new", 7, "7"],
        [{"doc": ad, "size": f"s{place % 2}"} for place, ad in enumerate(EVERY_AD[:30])],
    ],
    ids=["few", "a hundred", "more than the shortlist", "repeated and unknown", "objects"],
)
def test_a_slate_is_distinct_and_scored_as_a_given_list_is(planted, candidates):
    context = CONTEXT | {"organic": 2}
    reply = planted.slate(context, candidates)
    assert 0 < len(set(ids(reply))) == len(ids(reply)) <= LONGEST
    assert [slot["position"] for slot in reply["slate"]] == list(range(0, 10 * len(ids(reply)), 10))
    objects = {each["doc"]: each for each in candidates if isinstance(each, dict)}
    (scored,) = planted.yields(context, [[objects.get(ad, ad) for ad in ids(reply)]])
    np.testing.assert_allclose([slot["score"] for slot in reply["slate"]], scored["scores"], atol=1e-5)
    assert reply["yield"] == pytest.approx(scored["yield"], abs=1e-5)


def test_slots_stay_empty_when_another_ad_would_cost_more_than_it_brings(planted):
    assert ids(planted.slate(CONTEXT, ["d0", "d28", "d56"], [1, 0, 0])) == ["d0"]  # one category and brand


def test_the_scale_of_the_bids_does_not_matter(planted):
    bids = np.random.default_rng(0).random(20)
    small, large = (planted.slate(CONTEXT, EVERY_AD[:20], list(bids * scale), 4) for scale in (1e-300, 1e300))
    assert ids(small) == ids(large)


def test_hidden_changed_and_added_ads_count_at_once(planted):
    live = Predictor(planted.model)
    live.scorer = Scorer(planted.model, capacity=4)
    table, (first, *_) = live.scorer.tables[-1], ids(live.slate(CONTEXT, EVERY_AD[:30]))
    table.hidden[table.index(first)] = True
    assert first not in ids(live.slate(CONTEXT, EVERY_AD[:30]))

    def scores(*ads):
        return live.yields(CONTEXT, [ads])[0]["scores"]

    apart = scores("d1", "d2")
    table.filters.post(table.index("d2"), "brand", "b2")  # as it was
    assert scores("d1", "d2") == pytest.approx(apart)
    table.filters.post(table.index("d2"), "category", "c1")
    assert scores("d1", "d2")[0] < 0.8 * apart[0]

    (added,) = table.admit(["new"]).indices
    unrelated = scores("d1", "new")
    table.filters.post(int(added), "category", "c1")
    assert scores("d1", "new")[0] < 0.8 * unrelated[0]
    table.changed[table.slots[added], -1] = 10
    reply = live.slate(CONTEXT, ["d1", "d3", "new"])
    assert "new" in ids(reply)
    assert reply["yield"] == pytest.approx(sum(scores(*ids(reply))), abs=1e-5)


@pytest.fixture
def by_position(planted):
    return Predictor(replace(planted.model, weights=replace(planted.model.weights, lists=None)))


def test_position_alone_fills_every_slot_without_neighbour_terms(by_position):
    ads, reply = EVERY_AD[:8], by_position.slate(CONTEXT, EVERY_AD[:8], max_slots=4)
    rows = [{"doc": ad, "position": 10 * slot} for slot in range(4) for ad in ads]
    scores = np.reshape(by_position.score(rows, CONTEXT), (4, 8))
    slots, chosen = linear_sum_assignment(scores, maximize=True)
    assert ids(reply) == [ads[each] for each in chosen]
    assert reply["yield"] == pytest.approx(scores[slots, chosen].sum(), abs=1e-5)
    for shown in ids(reply), [{"doc": ad, "size": "s0"} for ad in ids(reply)]:
        (scored,) = by_position.yields(CONTEXT, [shown])
        np.testing.assert_allclose(scored["scores"], scores[slots, chosen], atol=1e-5)
    assert len(ids(by_position.slate(CONTEXT, EVERY_AD, max_slots=100))) == LONGEST


@pytest.mark.parametrize("count", [5, 40])
def test_ties_keep_the_callers_order(by_position, count):
    strangers = [f"x{-number}" for number in range(count)]
    assert ids(by_position.slate(CONTEXT, strangers, max_slots=4)) == strangers[:4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.yields(CONTEXT, [EVERY_AD[:13]]), "13 slots, and the log's longest had 12"),
        (lambda model: model.yields({"organic": "some"}, [["d1"]]), "organic must be a finite number"),
        (lambda model: model.yields({"colour": "red"}, [["d1"]]), "'colour' is no entity"),
        (lambda model: model.slate(CONTEXT, [{"size": "s1"}]), "a candidate has no doc"),
        (lambda model: model.slate(CONTEXT, ["d1"], [1, 2]), "one number per candidate"),
        (lambda model: model.slate(CONTEXT, ["d1"], max_slots=0), "max_slots must be from 1"),
        (lambda _: Predictor(planted_model()).slate({}, ["d1"]), "trained with --position"),
    ],
)
def test_mistakes_are_named(planted, call, message):
    with pytest.raises(InputError, match=message):
        call(planted)
