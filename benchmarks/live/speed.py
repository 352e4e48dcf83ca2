"""The cost of feedback over HTTP, on the serving benchmark's simulated model. The server has one core."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import orjson
from tests.live.world import live_model
from tests.servers import RedisServer

from benchmarks.serving import servers
from benchmarks.serving.load import on_schedule, saturate
from benchmarks.serving.workload import SIZES, Workload, ranking
from benchmarks.table import print_table
from hir.store import Store

_SERIALS = count()
_EVENTS_A_SECOND = 500


def ingest(events: int = 50_000):
    """Events a second, in batches of 100, stored and applied. Every event has a new user."""
    rates = {}
    for name, in_redis in {"on disk": False, "in Redis": True}.items():
        with _serving(1, in_redis) as (server,), httpx.Client(base_url=server.url, trust_env=False) as http:
            http.headers["Content-Type"] = "application/json"
            one, many = ([_batch(100, "new") for _ in range(events // 100)] for _ in range(2))
            start = time.perf_counter()
            for body in one:
                http.post("/feedback", content=body).raise_for_status()
            middle = time.perf_counter()
            _send(server, many, 0)
            rates[name] = events / (middle - start), events / (time.perf_counter() - middle)
    print_table("events/s", ["1 connection", "32 connections"], rates)


def reads(seconds: float = 1.5, rounds: int = 3):
    """/rank once every one of 100,000 users has had feedback, beside a server that has had none."""
    whole = Workload("/rank, whole catalogue", "/rank", ranking(1).context, [b'"k":10}'])
    workloads, rates = [ranking(100), ranking(1000), whole], {}
    with _serving(2, False) as (idle, busy), ThreadPoolExecutor(1) as pool:
        _send(busy, [_batch(1000) for _ in range(SIZES["user"] // 1000)], 0.01)
        cases = {
            "no feedback": (idle, None),
            "500 events a second, in batches of 100": (busy, 100),
            "500 events a second, one a request": (busy, 1),
        }
        for _ in range(rounds):
            for workload in workloads:
                for name, (server, size) in cases.items():
                    bodies = (
                        [_batch(size) for _ in range(int(seconds * _EVENTS_A_SECOND / size))] if size else []
                    )
                    sending = pool.submit(_send, server, bodies, (size or 0) / _EVENTS_A_SECOND)
                    rate = saturate(server, workload, seconds, next(_SERIALS)).rate
                    rates.setdefault(name, []).append(rate)
                    sending.result()
    medians = {name: np.median(np.reshape(each, (rounds, -1)), 0) for name, each in rates.items()}
    shares = {f"{name} ÷ none": each / medians["no feedback"] for name, each in list(medians.items())[1:]}
    print_table("requests/s", workloads, medians | shares)


@contextmanager
def _serving(how_many, in_redis):
    """Servers of one model, each with events of its own."""
    os.sched_setaffinity(0, {servers.LOAD_CORE})
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        durable = "--appendonly", "yes", "--appendfsync", "always"
        url = stack.enter_context(RedisServer(*durable)).url if in_redis else None
        model, stores = (
            live_model("click", SIZES, dim=32),
            [Store(Path(folder, str(i))) for i in range(how_many)],
        )
        for store in stores:
            store.save(model)
        running = [stack.enter_context(servers.hir(store, url)) for store in stores]
        for server in running:
            server.answer(ranking(1))
        yield running


def _batch(size, prefix="u"):
    """Users come in turn, and queries and documents at random."""
    random = np.random.default_rng()
    drawn = random.integers([SIZES["query"], SIZES["doc"], 4], size=(size, 3)).tolist()
    events = [
        {
            "id": f"e{serial}",
            "entities": {"user": f"{prefix}{serial % SIZES['user']}", "query": f"q{query}", "doc": f"d{doc}"},
            "target": int(not luck),
        }
        for (query, doc, luck), serial in zip(drawn, _SERIALS, strict=False)
    ]
    return orjson.dumps({"events": events})


def _send(server, bodies, interval):
    for reply in on_schedule(
        server.port, "/feedback", [(i * interval, body) for i, body in enumerate(bodies)]
    ):
        if reply.status != 200:
            raise RuntimeError(f"/feedback answered {reply.status}: {reply.body!r}")
