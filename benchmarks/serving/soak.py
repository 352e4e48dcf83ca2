"""A long run with faults, in which every score is checked."""

import os
import signal
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import orjson
from tests.servers import RedisServer

from benchmarks.serving import memory, servers
from benchmarks.serving.load import on_schedule
from benchmarks.serving.workload import SIZES, ranking, stored
from benchmarks.table import print_table

_STAGES, _CANDIDATES, _K = 20, 20, 5
_COLUMNS = ["right", "wrong", "refused", "cut off", "versions", "heap of the oldest worker, MB"]


def soak(requests: int = 1_000_000):
    """Two workers go through swaps, kill -9, and a Redis that dies and freezes. Fails on a wrong reply."""
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis:
        store = stored(Path(folder), versions=2)
        models = {name: store.version(name).load() for name in store.names()}
        with servers.hir(store, redis.url, workers=2) as server:
            server.workers(2)
            server.answer(ranking(_CANDIDATES))
            rows, faults, random = {}, cycle(_faults(server, store, redis)), np.random.default_rng(0)
            for stage, (name, fault) in zip(range(1, _STAGES + 1), faults, strict=False):
                drawn = _draw(random, requests // _STAGES)
                replies = on_schedule(server.port, "/rank", _requests(drawn, fault))
                heap = memory.heap(server.workers(2)[0])
                rows[f"{stage}. {name}"] = [*_tally(drawn, replies, models), heap]
    print_table("stage", _COLUMNS, rows)
    for name, (_, wrong, refused, cut_off, *_) in rows.items():
        if wrong or refused or (cut_off and "kill a worker" not in name):
            raise SystemExit(f"stage {name} failed")


def _faults(server, store, redis):
    """One worker is never killed, so that a leak would show in its heap."""

    def swap():
        store.use(next(name for name in store.names() if name != store.current()))

    def kill():
        os.kill(server.workers(2)[-1], signal.SIGKILL)

    return [
        ("swap", swap),
        ("kill Redis", redis.kill),
        ("swap", swap),
        ("start Redis", redis.start),
        ("kill a worker", kill),
        ("swap", swap),
        ("freeze Redis", redis.freeze),
        ("swap", swap),
        ("thaw Redis", redis.thaw),
        ("swap", swap),
    ]


def _draw(random, count):
    """Rows of a user, a query and candidates. Contexts are long-tailed, so that caches both hit and miss."""
    context = [random.zipf(1.2, count) % SIZES[name] for name in ("user", "query")]
    docs = (random.integers(SIZES["doc"], size=(count, 1)) + 4999 * np.arange(_CANDIDATES)) % SIZES["doc"]
    return np.column_stack([*context, docs])


def _requests(drawn, fault):
    """All are due at once. The fault strikes a tenth of the way in, with requests in flight."""
    for number, (user, query, *docs) in enumerate(drawn.tolist()):
        if number == len(drawn) // 10:
            fault()
        context = {"user": f"u{user}", "query": f"q{query}"}
        yield 0, orjson.dumps({"context": context, "candidates": [f"d{doc}" for doc in docs], "k": _K})


def _tally(drawn, replies, models):
    scores = {name: _expected(model, drawn + 1).tolist() for name, model in models.items()}
    outcomes, versions = Counter(), set()
    for number, (docs, reply) in enumerate(zip(drawn[:, 2:].tolist(), replies, strict=True)):
        if reply.status != 200:
            outcomes["refused" if reply.status else "cut off"] += 1
            continue
        body = orjson.loads(reply.body)
        versions.add(body["model"])
        outcomes["right" if _agrees(body["results"], docs, scores[body["model"]][number]) else "wrong"] += 1
    return [*(outcomes[column] for column in _COLUMNS[:4]), len(versions)]


def _agrees(results, docs, scores):
    """Each result has its own id's score, and the score that belongs at its rank."""
    by_id = {f"d{doc}": score for doc, score in zip(docs, scores, strict=True)}
    return len(results) == _K and all(
        max(abs(result["score"] - best), abs(result["score"] - by_id.get(result["id"], np.inf))) < 1e-5
        for result, best in zip(results, sorted(scores, reverse=True), strict=False)
    )


def _expected(model, indices):
    """The chain's formula in plain numpy, sharing no code with the service."""
    users, queries, docs = model.weights.vectors
    user, query, doc = users[indices[:, 0]], queries[indices[:, 1]], docs[indices[:, 2:]]
    r, e, core = user[:, :-1], query[:, :-1], model.weights.chain.cores[0].numpy()
    s = user[:, -1] + query[:, -1] + (r * e).sum(1)
    r = r + e + sum(e[:, [i]] * (r @ matrix) for i, matrix in enumerate(core))
    raw = s[:, None] + doc[..., -1] + np.einsum("nk,nck->nc", r, doc[..., :-1])
    return 1 / (1 + np.exp(-raw - model.weights.link.shift))
