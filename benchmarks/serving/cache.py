"""What Redis costs when it misses, and the size of model at which its hits pay."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tests.servers import RedisServer

from benchmarks.serving import servers
from benchmarks.serving.load import saturate
from benchmarks.serving.workload import SIZES, ranking, stored
from benchmarks.table import print_table

_FIVE = {"user": 100_000, "query": 10_000, "site": 1_000, "region": 100, "doc": 100_000}
_MODELS = [(SIZES, 32), (_FIVE, 32), (SIZES, 64), (_FIVE, 64), (SIZES, 128), (_FIVE, 128)]
_COLUMNS = ["no Redis", "all misses", "warm Redis", "misses ÷ no Redis", "warm ÷ no Redis", "warm hit rate"]


def cache(seconds: float = 1.0, rounds: int = 3):
    """/rank with no Redis, with a Redis that always misses, and on a fresh replica with a warm Redis."""
    rows = {
        f"{len(sizes)} entities, d={dim}": _measure(sizes, dim, seconds, rounds) for sizes, dim in _MODELS
    }
    print_table("/rank 100, requests/s", _COLUMNS, rows)


def _measure(sizes, dim, seconds, rounds):
    """The first replica meets new contexts and fills Redis. The second gets the same requests, once each."""
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis, ExitStack() as stack:
        store, workload = stored(Path(folder), sizes, dim), ranking(100, sizes)
        alone, first, second = (
            stack.enter_context(servers.hir(store, url)) for url in (None, redis.url, redis.url)
        )
        for server in (alone, first, second):
            server.answer(workload)
        rates = []
        for seed in range(rounds + 1):
            computed, missed = (saturate(server, workload, seconds, seed) for server in (alone, first))
            found = saturate(second, workload, 10 * seconds, seed, limit=missed.replies)
            rates.append([computed.rate, missed.rate, found.rate])
        lookups = second.lookups()
    computed, missed, found = np.median(rates[1:], 0)  # the first round warms the servers
    asked = sum(lookups["redis", result] for result in ("hit", "miss", "error"))
    return [computed, missed, found, missed / computed, found / computed, lookups["redis", "hit"] / asked]
