"""The list model: on simulated markets, on Yandex's result lists, and served.

    python -m benchmarks.lists markets|terms|search|serving
    python -m benchmarks.lists yandex DATA

Yields are true ones, from the simulator. For each query, ten ads of its pool are the candidates, and the
best list is found by trying all 5,860.
"""

import tempfile
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import orjson

import hir
from benchmarks.command import run
from benchmarks.splits import load
from benchmarks.table import print_head, print_row
from hir.data.simulate_lists import NO_INTERACTION, SLOTS, Effects, Market
from hir.lists import ATTRIBUTES, CONSTANT, COSINE
from hir.score import arrange
from hir.store import Store
from hir.training.lists import select
from hir.training.lists import terms as fitting

LISTS, TEST_LISTS, CANDIDATES = 100_000, 30_000, 10
COLUMNS = {"entities": ["query", "doc"], "target": "click", "position": "position"}
AS_LISTS = COLUMNS | {"list": "list", "list_features": ["organic"]}
EVERY_EFFECT = Effects(complement=0.5, stealing=-1.0, crowding=-0.1, diversity=0.1)


def every_list(count):
    lists = (each for depth in range(1, SLOTS + 1) for each in permutations(range(count), depth))
    return [list(each) for each in lists]


def offers(market, count=CANDIDATES):
    """Each query's number, context and candidates."""
    random = np.random.default_rng(1)
    for query, pool in enumerate(market.pools):
        candidates = [market.ad_ids[ad] for ad in random.choice(pool, count, replace=False)]
        yield query, {"query": market.query_ids[query], "organic": 0}, candidates


def padded(lists):
    return np.array([each + [-1] * (SLOTS - len(each)) for each in lists])


def yield_shares(market, model):
    """The true yield of the chosen lists, and of the four of highest click rate, over that of the best."""
    totals, places = np.zeros(3), padded(every_list(CANDIDATES))
    for query, context, candidates in offers(market):
        plain = {"query": context["query"]}
        slate = model.slate(context if model.model.weights.lists else plain, candidates)["slate"]
        picks = padded(
            [
                [candidates.index(slot["id"]) for slot in each]
                for each in (slate, model.rank(plain, candidates, SLOTS))
            ]
        )
        ads = np.array([*map(market.ad_ids.index, candidates), -1])[np.vstack([picks, places])]
        nothing = np.zeros(len(ads), int)
        yields = market.chances(nothing, nothing + query, ads, nothing).sum(1)
        totals += *yields[:2], yields.max()
    return totals[:2] / totals[2]


def markets():
    print_head("simulated log", "chosen list", "top by CTR", "yield RMSE", "better list picked")
    for name, effects, attributes, changes in [
        ("competition; category and text known", Effects(), ["category", "text"], {}),
        ("competition; text alone", Effects(), ["text"], {}),
        ("competition; ids alone", Effects(), [], {}),
        (
            "competition; totals only",
            Effects(),
            ["category", "text"],
            {"target": "total", "list_totals": True},
        ),
        ("no interaction", NO_INTERACTION, ["category", "text"], {}),
    ]:
        market = Market(effects)
        side = {"side": {"doc": {"path": market.ads().select(["doc", *attributes])}}} if attributes else {}
        model = hir.train(market.log(LISTS), **AS_LISTS | side | changes)
        metrics = model.evaluate(market.log(TEST_LISTS))
        print_row(name, *yield_shares(market, model), metrics["yield_rmse"], metrics["better_list_picked"])
    new_ads()


def new_ads():
    """A sixth of the ads never appear in training. Lists with any of them are the test."""
    market = Market(Effects())
    new = set(np.random.default_rng(0).choice(market.ad_ids, len(market.ad_ids) // 6, replace=False))
    train, test = (market.log(count).to_pandas() for count in (LISTS, TEST_LISTS))
    train, test = (
        rows[rows["doc"].isin(new).groupby(rows["list"]).transform("any") == has]
        for rows, has in [(train, False), (test, True)]
    )
    print_head(
        "simulated lists with a new ad",
        "log loss of new pairs",
        "their AUC",
        "yield RMSE",
        "better list picked",
    )
    for name, side in ("ids alone", {}), ("with ad text", {"doc": {"path": market.ads().drop(["category"])}}):
        metrics = hir.train(train, **AS_LISTS, side=side).evaluate(test)
        print_row(
            name,
            *map(
                metrics.get, ["log_loss_unseen_pairs", "auc_unseen_pairs", "yield_rmse", "better_list_picked"]
            ),
        )


def without(cells=False, features=False, neighbours=(), sides=False):
    """`select.patterns` less those that touch some coefficients, or that tell above from below."""

    def patterns(blank):
        banned = blank.with_coefficients(np.zeros(len(blank.coefficients)))
        banned.cells[:], banned.features[:] = cells, features
        for part in neighbours:
            banned.neighbours[part] = 1
        layout, others = (each[each @ banned.coefficients == 0] for each in select.patterns(blank))
        if sides:
            above, below = np.split(others[:, -blank.neighbours.size :], 2, 1)
            others = others[(above == below).all(1)]
        return layout, others

    return patterns


def terms():
    """Every row is a new training run, with the chain's settings that the full model chose."""
    market, part = Market(EVERY_EFFECT), np.s_
    train, test, side = market.log(LISTS), market.log(TEST_LISTS), {"doc": {"path": market.ads()}}
    full = hir.train(train, **AS_LISTS, side=side)
    settings = full.model.metrics["chosen"] | {"epochs": None, "side": side}

    def report(name, model):
        print_row(name, model.evaluate(test)["log_loss"], yield_shares(market, model)[0])

    print_head("simulated, with every effect", "log loss", "chosen list")
    report("all terms", full)
    for name, patterns, rivals in [
        ("without depth", without(cells=True, neighbours=[part[:, 0, CONSTANT]]), True),
        ("without click diversity", without(neighbours=[part[:, 3]]), True),
        ("without the neighbours' click rates", without(neighbours=[part[:, 1:3]]), True),
        ("without above against below", without(sides=True), True),
        ("without organic clicks", without(features=True), True),
        ("without attribute overlap", without(neighbours=[part[..., ATTRIBUTES:]]), True),
        ("without rival vectors", without(), False),
        ("without any likeness", without(neighbours=[part[..., COSINE:]]), False),
    ]:
        with patch.multiple(fitting, patterns=patterns, _PENALTIES=fitting._PENALTIES * rivals):
            report(name, hir.train(train, **AS_LISTS, **settings))
    report("position alone", hir.train(train, **COLUMNS, **settings))


def trained(folder=None):
    """A model whose every kind of likeness is in use, which is the hardest to search."""
    market = Market(replace(EVERY_EFFECT, taste=0.3))
    options = AS_LISTS | {"entities": ["user", "query", "doc"], "side": {"doc": {"path": market.ads()}}}
    return market, hir.train(market.log(LISTS), **options, out=folder)


def search():
    market, model = trained()
    print_head("predicted yield over the best, up to 4 from 10", "mean", "least")
    places = every_list(CANDIDATES)
    asked = [(context, candidates) for _, context, candidates in offers(market)]
    best = [
        max(each["yield"] for each in model.yields(context, [[ids[i] for i in each] for each in places]))
        for context, ids in asked
    ]
    for name, limit in ("as served", arrange._EXHAUSTIVE), ("by the local search for more candidates", 0):
        with patch.object(arrange, "_EXHAUSTIVE", limit):
            shares = np.array([model.slate(*each)["yield"] for each in asked]) / best
        print_row(name, shares.mean(), shares.min())


def serving(seconds: float = 2, rounds: int = 3):
    """One worker on one core, and wrk on another."""
    from benchmarks.serving.load import saturate
    from benchmarks.serving.servers import hir as hir_server
    from benchmarks.serving.workload import Workload

    with tempfile.TemporaryDirectory() as folder:
        market, _ = trained(Path(folder))
        random, workloads = np.random.default_rng(0), []
        drawn = [random.choice(market.ad_ids, 100, replace=False).tolist() for _ in range(2000)]
        for path, limit in ("/rank", {"k": 10}), ("/slate", {"max_slots": SLOTS}):
            tails = [orjson.dumps({"candidates": each} | limit)[1:] for each in drawn]
            workloads.append(Workload(path, path, {"user": 300, "query": len(market.pools)}, tails))
        with hir_server(Store(folder)) as server:
            server.answer(workloads[0])
            rates = [
                [saturate(server, each, seconds, seed).rate for each in workloads] for seed in range(rounds)
            ]
    rank, slate = map(median, zip(*rates, strict=True))
    print(
        f"100 candidates: /rank {rank:,.0f} and /slate {slate:,.0f} requests a second, or {slate / rank:.2f}"
    )


def yandex(data: Path):
    split = load("yandex-lists", data)
    print_head("yandex-lists", "log loss")
    for name, changes in ("--position", {"list": None}), ("--position --list", {}):
        print_row(name, hir.train(split.train, **split.options | changes).evaluate(split.test)["log_loss"])


if __name__ == "__main__":
    run(markets, terms, search, serving, yandex)
