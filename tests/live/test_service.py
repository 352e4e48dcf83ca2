"""The write routes, on real processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

import httpx
import pytest
from tests.live.world import live_model, scores, taught
from tests.servers import RedisServer, wait_until
from tests.service.running import Hir

from hir.live.events import decode, pages
from hir.live.place import open_events
from hir.options.live import EventSettings
from hir.store import Store

ROWS = [{"user": f"n{i % 7}", "query": "q1", "doc": f"d{i}"} for i in range(20)]


@pytest.fixture(scope="module")
def model():
    return live_model()


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    Store(folder).save(model)
    with Hir(folder, "--live-capacity", 50) as running:
        running.store = Store(folder)
        yield running


def batch(number):
    return [
        {"id": f"{number}-{i}", "entities": row, "target": (number + i) % 2} for i, row in enumerate(ROWS)
    ]


def served(server):
    """On a new connection, so that any worker may answer."""
    return server.http.post("/score", json={"instances": ROWS}, headers={"Connection": "close"}).json()[
        "scores"
    ]


def top(server, **body):
    return [each["id"] for each in server.post("/rank", **{"k": 1000} | body)["results"]]


def stored(folder, **settings):
    with closing(open_events(Store(folder).version(), EventSettings(**settings))) as events:
        return [decode(line)["feedback"] for page in pages(events.read) for _, line in page]


def write_until_refused(server, numbers, acknowledged):
    with (
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
        suppress(httpx.TransportError),
    ):
        for number in numbers:
            reply = http.post("/feedback", json={"events": batch(number)})
            if reply.status_code != 200:
                assert reply.status_code == 503, reply.text
                return
            acknowledged.extend(event["id"] for event in batch(number))


def kill_during_writes(kill, servers, numbers, acknowledged):
    with ThreadPoolExecutor(len(servers)) as pool:
        enough = len(acknowledged) + 400
        writers = [pool.submit(write_until_refused, server, numbers, acknowledged) for server in servers]
        try:
            wait_until(lambda: len(acknowledged) >= enough)
        finally:
            kill()
        for writer in writers:
            writer.result()


def check_agreement(model, events, acknowledged, servers):
    ids = [event["id"] for event in events]
    assert len(set(ids)) == len(ids)
    assert set(ids) >= set(acknowledged)
    expected = pytest.approx(scores(taught(model, events).scorer, ROWS).tolist(), abs=1e-6)
    wait_until(lambda: all(served(server) == expected for server in servers for _ in range(8)))


def test_feedback_shows_at_once_and_counts_once(server):
    event = {"id": 1, "entities": {"user": "fan", "query": "q1", "doc": 77777}, "target": True}
    cached = {"context": {"user": "u1", "query": "q1"}, "candidates": ["d1"]}
    before = server.post("/rank", **cached)
    reply = server.post(
        "/feedback", events=[event, event | {"id": "1"}, {"entities": {"user": "u1"}, "target": 1}]
    )
    assert (reply["accepted"], reply["duplicates"]) == (2, 1)
    assert server.post("/rank", **cached)["results"][0]["score"] > before["results"][0]["score"]
    assert server.post("/score", instances=[event["entities"]])["unknown"] == {}
    assert "77777" in top(server, context={"user": "fan"})
    assert "77777" not in top(server, context={"user": "fan"}, exclude_seen=True)
    assert server.metric("hir_live_vectors", entity="user") == 2


def test_an_id_is_added_hidden_and_restored(server):
    for doc in ("d3", "fresh"):
        server.post("/entities", entity="doc", id=doc, hidden=True)
        server.post("/entities", id=doc)
        assert doc not in top(server) + top(server, candidates=[doc, "d4"])
        server.post("/entities", entity="doc", id=doc, hidden=False)
        assert doc in top(server)


def test_history_personalises_and_stores_nothing(server):
    plain, applied = top(server), server.metric("hir_events_applied")
    assert top(server, history=["d1", "d2", "d5"]) != plain == top(server)
    assert server.metric("hir_events_applied") == applied


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"entities": {"usr": "u"}, "target": 1}, "events[1]: 'usr' is no entity of this model; it has user"),
        ({"entities": {"user": "u"}}, "needs a target"),
        ({"entities": {"user": "u"}, "target": 5}, "0 or 1, not 5"),
        ({"entities": {"user": "u"}, "target": "1"}, "events[1].target: must be a finite number"),
        ({"entities": {"user": None}, "target": 1}, "at least one of user, query, doc"),
        ({"entities": {"user": 1.5}, "target": 1}, "a string or an integer"),
        ({"id": "x" * 2000, "entities": {"user": "u"}, "target": 1}, "the limit is 1,024"),
    ],
)
def test_one_bad_event_refuses_the_batch(server, bad, cause):
    applied = server.metric("hir_events_applied")
    reply = server.http.post("/feedback", json={"events": [{"entities": {"user": "u"}, "target": 1}, bad]})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert server.metric("hir_events_applied") == applied


def test_a_full_entity_refuses_new_ids_and_still_hides(server):
    server.post("/feedback", events=[{"entities": {"query": f"n{i}"}, "target": 0} for i in range(60)])
    reply = server.http.post("/entities", json={"entity": "query", "id": "one more"})
    assert (reply.status_code, server.metric("hir_live_room", entity="query")) == (503, 0)
    assert "HIR_LIVE_CAPACITY" in reply.json()["detail"]
    server.post("/entities", entity="query", id="q9", hidden=True)
    assert "q9" not in top(server, entity="query")


def test_a_swap_keeps_what_was_learned(server, model):
    server.post("/feedback", events=batch(0))
    before, name = served(server), server.store.save(model).name
    wait_until(lambda: server.post("/score", instances=[])["model"] == name)
    assert served(server) == before
    assert server.post("/feedback", events=batch(0) + batch(1))["accepted"] == len(ROWS)
    assert served(server) != before


def test_workers_on_one_disk_agree_and_survive_being_killed(model, tmp_path):
    Store(tmp_path).save(model)
    acknowledged = []
    with Hir(tmp_path, "--workers", 2) as first:
        kill_during_writes(
            lambda: os.killpg(first.process.pid, signal.SIGKILL), [first] * 3, count(), acknowledged
        )
    with Hir(tmp_path, "--workers", 2) as second:
        assert served(second) == pytest.approx(scores(taught(model, stored(tmp_path)).scorer, ROWS), abs=1e-6)
        second.post("/feedback", events=batch(-1))
        check_agreement(model, stored(tmp_path), acknowledged, [second])


def test_replicas_agree_and_survive_redis_and_each_other_being_killed(model, tmp_path):
    store, other, acknowledged, numbers = Store(tmp_path / "a"), Store(tmp_path / "b"), [], count()
    store.save(model)
    other.save(model)
    with (
        RedisServer("--appendonly", "yes", "--appendfsync", "always") as redis,
        Hir(store.folder, HIR_REDIS_URL=redis.url) as first,
        Hir(store.folder, HIR_REDIS_URL=redis.url) as second,
    ):
        kill_during_writes(redis.kill, [first, second], numbers, acknowledged)
        before, name = served(first), store.save(replace(model, options={"seed": 1})).name
        wait_until(lambda: first.logs("still serving"))
        assert served(first) == before

        redis.start()
        kill_during_writes(
            lambda: os.killpg(second.process.pid, signal.SIGKILL), [second] * 2, numbers, acknowledged
        )
        first.post("/feedback", events=[event for number in range(next(numbers)) for event in batch(number)])
        wait_until(lambda: first.post("/score", instances=[])["model"] == name)
        with Hir(store.folder, "--read-only", HIR_REDIS_URL=redis.url) as third:
            assert third.http.post("/feedback", json={"events": batch(-1)}).status_code == 403
            first.post("/feedback", events=batch(-1))
            check_agreement(model, stored(store.folder, redis_url=redis.url), acknowledged, [first, third])
        assert stored(other.folder, redis_url=redis.url) == []


def test_a_start_while_redis_is_away_keeps_ids_hidden_and_later_agrees(model, tmp_path):
    Store(tmp_path).save(model)
    asked = ["d1", "d2", "d3", "new"]
    with RedisServer("--appendonly", "yes", "--appendfsync", "always") as redis:
        with Hir(tmp_path, "--live-capacity", 20, HIR_REDIS_URL=redis.url) as first:
            first.post("/feedback", events=batch(0))  # takes all the room for documents
            for doc, hidden in ("d1", True), ("d2", True), ("d2", False):
                first.post("/entities", id=doc, hidden=hidden)
            first.post("/entities", entity="user", id="banned", hidden=True)
            before = served(first), first.metric("hir_events_applied")
        redis.stop()
        with Hir(tmp_path, "--live-capacity", 20, HIR_REDIS_URL=redis.url) as second:
            assert sorted(top(second, candidates=asked)) == asked[1:]
            assert top(second, entity="user", candidates=["banned", "u1"]) == ["u1"]
            redis.start()
            wait_until(lambda: (served(second), second.metric("hir_events_applied")) == before)
            assert sorted(top(second, candidates=asked)) == asked[1:]
