"""Two workers and a very large model."""

import tempfile
import threading
from pathlib import Path

import numpy as np
import orjson

from benchmarks.serving import memory, servers
from benchmarks.serving.load import on_schedule
from benchmarks.serving.workload import ranking, stored
from benchmarks.table import print_table

_RATE = 500


def scale(ids: int = 10_000_000, seconds: float = 12, swaps: int = 3):
    """Whether workers share the tables, and the slowest reply while they swap versions."""
    sizes = {"user": ids * 9 // 10, "query": 10_000, "doc": ids // 10}
    with tempfile.TemporaryDirectory() as folder:
        store, workload = stored(Path(folder), sizes, versions=2), ranking(100, sizes)
        with servers.hir(store, workers=2) as server:
            server.workers(2)
            server.answer(workload)
            rows = {"no swap": _watch(server, workload, seconds, store.current())}
            for swap in range(1, swaps + 1):
                name = store.names()[swap % 2]
                threading.Timer(1, _point_at, [store, name]).start()
                rows[f"swap {swap}"] = _watch(server, workload, seconds, name)
        size = (store.version().path / "weights.safetensors").stat().st_size / 1e6
    columns = ["p99, ms", "slowest, ms", "tables in both workers, MB", "heap of both workers, MB"]
    print_table(f"{size:,.0f} MB of tables, {_RATE} requests/s", columns, rows)


def _point_at(store, name):
    """`Store.use` would first load the version, in this process, and so disturb its timing."""
    (draft := store.folder / "next").write_text(name)
    draft.replace(store.folder / "CURRENT")


def _watch(server, workload, seconds, version):
    random = np.random.default_rng()
    requests = [(due, workload.body(random)) for due in np.arange(0, seconds, 1 / _RATE).tolist()]
    replies = on_schedule(server.port, workload.path, requests)
    assert {reply.status for reply in replies} == {200}
    assert {orjson.loads(reply.body)["model"] for reply in replies[-_RATE:]} == {version}, (
        "the swap is not over"
    )
    workers = server.workers(2)
    delays = np.percentile([1000 * reply.seconds for reply in replies], [99, 100])
    return [*delays, sum(map(memory.tables, workers)), sum(map(memory.heap, workers))]
