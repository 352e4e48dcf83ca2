"""Throughput and latency beside an empty route and other model servers."""

import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np
from tests.servers import RedisServer

from benchmarks.serving import servers
from benchmarks.serving.load import on_schedule, saturate
from benchmarks.serving.workload import ranking, scoring, stored
from benchmarks.table import print_table

_SEEDS = count()  # no run repeats another's contexts, so no cache helps


def overhead(seconds: float = 1.5, rounds: int = 3):
    """/rank and /score against an empty route."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        workloads = _workloads()
        ours, floor = lineup = [servers.hir(stored(Path(folder))), servers.empty()]
        for server in lineup:
            _warm(stack.enter_context(server), workloads)
        rates = _rates(lineup, workloads, seconds, rounds)
    print_table("requests/s", workloads, rates | {"hir ÷ empty route": rates[ours.name] / rates[floor.name]})


def peers(venvs: Path, seconds: float = 1.0, rounds: int = 3, java_warm_up: float = 60):
    """The same, and latency at a fixed rate, against the peers in VENVS/{torchserve,bentoml,litserve}."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        store, workloads, venvs = stored(Path(folder, "models")), _workloads(), venvs.resolve()
        ours, *floors = map(stack.enter_context, [servers.hir(store), servers.empty(), servers.bare()])
        expected, *_ = [_warm(server, workloads) for server in (ours, *floors)]
        torchserve = stack.enter_context(servers.torchserve(store, venvs / "torchserve"))
        others = [
            torchserve,
            torchserve.at("TorchServe, batching", "/predictions/batched"),
            stack.enter_context(servers.bentoml(store, venvs / "bentoml")),
            stack.enter_context(servers.litserve(store, venvs / "litserve")),
            stack.enter_context(servers.plain(store, stack.enter_context(RedisServer()).url)),
        ]
        for peer in others:
            answers = _warm(peer, workloads)
            np.testing.assert_allclose(_scores(answers), _scores(expected), atol=1e-5, err_msg=peer.name)
        _rates(others[:2], workloads[::2], java_warm_up / 4, 1)
        rates = _rates([ours, *floors, *others], workloads, seconds, rounds)
        rates["hir ÷ best peer"] = rates[ours.name] / np.max([rates[peer.name] for peer in others], 0)
        rates["hir ÷ empty route"] = rates[ours.name] / rates[floors[0].name]
        print_table("requests/s", workloads, rates)
        _latency([ours, *others], workloads[0], rates, seconds, rounds)


def _workloads():
    return [ranking(100), ranking(1000), scoring(1), scoring(1000)]


def _warm(server, workloads):
    """Leave the server warm and paused. Returns its answer to one request of each workload."""
    with server.resumed():
        answers = [server.answer(workload) for workload in workloads]
        for workload in workloads:
            saturate(server, workload, 0.5, next(_SEEDS))
    return answers


def _scores(answers):
    return np.concatenate(
        [each.get("scores") or [row["score"] for row in each["results"]] for each in answers]
    )


def _rates(lineup, workloads, seconds, rounds):
    """Each server's median rate for each workload. They take turns, so that drift hits all alike."""
    rates = np.empty((rounds, len(workloads), len(lineup)))
    for turn in np.ndindex(rates.shape):
        with (server := lineup[turn[2]]).resumed():
            rates[turn] = saturate(server, workloads[turn[1]], seconds, next(_SEEDS)).rate
    return {server.name: row for server, row in zip(lineup, np.median(rates, 0).T, strict=True)}


def _latency(lineup, workload, rates, seconds, rounds):
    """Poisson arrivals at half the best peer's rate, for each server that can keep up with them."""
    rate = max(rates[server.name][0] for server in lineup[1:]) / 2
    able = {server: [] for server in lineup if rates[server.name][0] > 1.2 * rate}
    for _ in range(rounds):
        random = np.random.default_rng(next(_SEEDS))
        times = random.exponential(1 / rate, int(2 * seconds * rate)).cumsum().tolist()
        requests = [(due, workload.body(random)) for due in times]
        for server, found in able.items():
            with server.resumed():
                server.answer(workload)
                replies = on_schedule(server.port, server.route(workload), requests)
            assert {reply.status for reply in replies} == {200}, server.name
            found.append(np.percentile([1000 * reply.seconds for reply in replies], [50, 99]))
    rows = {server.name: np.median(found, 0) for server, found in able.items()}
    print_table(f"{workload.name} at {rate:,.0f} requests/s", ["p50, ms", "p99, ms"], rows)
