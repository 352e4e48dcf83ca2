"""Planted structure is recovered, for every task, core and form."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from tests.sgd.logs import ENTITIES, chosen, planted, same_weights, scores, train

from hir.errors import InputError, TrainingError

TEST = planted(3000, seed=1)


def error(model, test=TEST):
    """From the true click rate."""
    return np.abs(scores(model, test) - expit(test.logit)).mean()


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"core": "diagonal", "dim": 13}, 0.6),
        ({"core": "dense"}, 0.6),
        ({"core": "dense", "form": "paper"}, 0.6),
        ({"core": "dense", "form": "paper", "hidden": 2}, 0.6),
    ],
)
def test_a_core_finds_three_way_structure(options, most):
    model = train(planted(), target="rating", dropout=0, **options)
    assert model.evaluate(TEST)["rmse"] < most < TEST.rating.std() / 2
    if "form" in options:
        assert not any(vectors[:, -1].any() for vectors in model.model.weights.vectors)


def test_the_search_takes_a_core_only_where_it_pays():
    three_way = train(planted(), searched=True, target="click")
    assert chosen(three_way)["core"] == "diagonal"
    assert error(three_way) < 0.6 * error(train(planted(), target="click", core="none"))
    additive = train(planted(pairs=0, triples=0), searched=True, target="click")
    assert chosen(additive)["dim"] == 0


def test_columns_that_interact_with_nothing_get_no_vectors_and_keep_their_effect(tmp_path):
    def widened(frame):
        idle = np.random.default_rng(len(frame)).integers(100, size=(len(frame), 8))
        return frame.join(pd.DataFrame(idle).add_prefix("c")).assign(rating=frame.rating + idle[:, 0] % 2)

    log, test = widened(planted(triples=0)), widened(planted(3000, seed=1, triples=0))
    idle = [f"c{k}" for k in range(8)]
    options = {"entities": ["query", *idle, "user", "doc"], "target": "rating", "searched": True}
    model = train(log, **options, out=tmp_path)
    assert set(idle[2:]) <= set(chosen(model)["bias_only"]) <= set(idle)
    assert model.evaluate(test)["rmse"] < 0.95 * train(log, **options, bias_only=[]).evaluate(test)["rmse"]
    again = train(log[:500], **options, start_from=tmp_path).model
    assert not again.weights.vectors[again.column("c7")][:, :-1].any()


def test_an_entity_given_no_vector_gets_none_from_its_attributes():
    side = {"doc": pd.DataFrame({"doc": [f"d{i}" for i in range(20)], "shop": ["a", "b"] * 10})}
    docs = train(planted(1000), target="click", side=side, bias_only="doc").model.weights.vectors[2]
    assert (docs[:, :-1].any(), docs[:, -1].any()) == (False, True)


def test_given_settings_are_kept_and_chosen_ones_need_no_search():
    first = train(planted(1500, pairs=0, triples=0), searched=True, target="click", dim=3)
    assert first.model.weights.vectors[0].shape[1] == 4
    again = train(planted(1500), target="click", **chosen(first))
    assert {epoch["run"] for epoch in again.model.metrics["curve"]} == {"training", "all rows"}


@pytest.mark.parametrize(("loss", "docs"), [("softmax", 40), ("softmax", 1500), ("bpr", 40)])
def test_ranking_finds_each_users_group(loss, docs):
    random = np.random.default_rng(0)
    user = random.integers(40, size=12_000)
    frame = pd.DataFrame({"user": user, "doc": random.integers(docs // 4, size=len(user)) * 4 + user % 4})
    model = train(frame, entities=["user", "doc"], loss=loss, epochs=3)
    for each in range(8):
        assert {int(result["id"]) % 4 for result in model.rank({"user": each})} == {each % 4}


def test_ratings_are_learned_alike_on_any_scale():
    small, large = planted(2000), planted(2000).eval("rating = 1e5 + 1e3 * rating")
    expected = scores(train(small, target="rating"), TEST)
    np.testing.assert_allclose((scores(train(large, target="rating"), TEST) - 1e5) / 1e3, expected, atol=0.02)


def test_counts_of_clicks_and_impressions_teach_as_rows_do():
    frame, random = planted(3000), np.random.default_rng(0)
    frame["shown"] = random.integers(1, 200, len(frame))
    frame["clicks"] = random.binomial(frame.shown, expit(frame.logit))
    assert error(train(frame, searched=True, target="clicks", impressions="shown")) < 0.04


def test_down_sampled_skips_are_corrected_for():
    frame = planted(100_000, pairs=0.3, triples=0, base=-4)
    kept = frame[(frame.click == 1) | (np.random.default_rng(0).random(len(frame)) < 0.1)]
    model = train(kept, target="click", negative_rate=0.1, regularization=8)
    assert scores(model, frame[:20_000]).mean() == pytest.approx(frame.click.mean(), rel=0.06)


def test_an_unknown_id_scores_as_the_rare_ids_did():
    random = np.random.default_rng(0)
    rare = random.random(10_000) < 0.3
    user = np.where(rare, 100 + np.arange(len(rare)), random.integers(20, size=len(rare)))
    frame = pd.DataFrame(
        {"user": user, "doc": user % 2, "click": random.random(len(rare)) < 0.1 + 0.5 * rare}
    )
    model = train(frame.astype(int), entities=["user", "doc"], target="click", regularization=6, dim=0)
    assert model.score([{"user": "new", "doc": 1}, {"user": 1, "doc": 1}]) == pytest.approx(
        [0.6, 0.1], abs=0.1
    )


def test_a_slot_only_shifts_the_score_unless_it_is_given_vectors():
    frame = planted(2000).assign(slot=np.arange(2000) % 3)
    for given in False, True:
        model = train(frame, target="click", position="slot", position_vectors=given).model
        assert model.weights.vectors[model.column("slot")][:, :-1].any() == given


def test_a_seed_decides_the_model_whatever_the_threads():
    one, two, other = (
        train(planted(2000), searched=True, target="click", epochs=3, seed=seed, threads=threads)
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert same_weights(one, two)
    assert not same_weights(one, other)
    assert same_weights(train(planted(2000), epochs=2), train(planted(2000), epochs=2))


@pytest.mark.parametrize("target", ["click", "rating", None])
@pytest.mark.parametrize(("rows", "entities"), [(2, ENTITIES), (25, ["doc"]), (25, ENTITIES)])
def test_tiny_logs_train(target, rows, entities):
    model = train(planted(rows, seed=2), searched=True, entities=entities, target=target, epochs=3)
    assert np.isfinite(scores(model, TEST[:20])).all()


@pytest.mark.parametrize("target", ["click", "rating", None])
@pytest.mark.parametrize(("rows", "searched"), [(5, True), (2000, True), (2000, False)])
def test_divergence_is_an_error_and_stores_nothing(tmp_path, target, rows, searched):
    with pytest.raises(TrainingError, match="diverged at a learning rate of 1e"):
        train(planted(rows), searched, target=target, learning_rate=1e6, out=tmp_path / "models")
    assert not list(tmp_path.rglob("*.*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:99"}, "needs GPU 99"),
        ({"device": "tpu"}, "must be cpu, cuda"),
        ({"form": "paper"}, "has core dense, not diagonal"),
        ({"form": "paper", "core": "dense", "entities": ["doc"]}, "at least two entities"),
        ({"bias_only": "usr"}, "takes some of user, query, doc"),
        ({"hidden": 1}, "needs --form paper"),
        ({"loss": "bpr"}, "is for ranking"),
        ({"core": "dense", "dim": 512}, "at most 128"),
        ({"core": "dense", "dropout": 0.1}, "dense core"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(planted(30), target="click", **options)
