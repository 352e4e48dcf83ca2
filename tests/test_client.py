from typing import get_type_hints

import pytest
from tests.lists.planted_lists import planted_lists
from tests.live.world import live_model
from tests.servers import free_port, wait_until
from tests.service.running import Hir, check_ranking, plain_scores

from hir.errors import InputError
from hir.store import Store
from hir_service import client as types
from hir_service.client import Client, ServiceError

CONTEXT = {"user": "u1", "query": "q1"}


@pytest.fixture(scope="module")
def model():
    return live_model(rows=300)


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    Store(folder).save(model)
    with Hir(folder, HIR_API_KEY="sesame") as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url, api_key="sesame") as client:
        yield client


def test_score(client, model):
    reply = client.score([{"doc": "d7"}, {"doc": 7}], CONTEXT)
    expected = plain_scores(model, [CONTEXT | {"doc": "d7"}, CONTEXT])
    assert reply["scores"] == pytest.approx(expected, abs=1e-5)
    assert reply["unknown"] == {"doc": ["7"]}


def test_rank(client, model):
    reply = client.rank(CONTEXT, ["d7", "d8", "d9"], exclude=["d8"], bids=[1, 1, 1])
    assert {result["id"] for result in reply["results"]} == {"d7", "d9"}
    check_ranking(model, CONTEXT, reply)
    assert len(client.rank(CONTEXT, k=12)["results"]) == 12
    assert client.rank(CONTEXT, [])["results"] == []


def test_similar_and_explain(client):
    assert [each["id"][0] for each in client.similar("u1", entity="user", k=2)["results"]] == ["u", "u"]
    row = CONTEXT | {"doc": "d7"}
    assert client.explain(row)["score"] == pytest.approx(client.score([row])["scores"][0], abs=1e-5)


def test_a_slate_has_the_yield_of_its_list(tmp_path):
    Store(tmp_path / "models").save(planted_lists(tmp_path).model)
    with Hir(tmp_path / "models") as server, Client(server.url) as client:
        chosen = client.slate(CONTEXT, ["d7", "d8", "d9"], max_slots=2)
        (scored,) = client.yields(CONTEXT, [[slot["id"] for slot in chosen["slate"]]])["lists"]
    assert len(scored["scores"]) in (1, 2)
    assert scored["yield"] == pytest.approx(chosen["yield"], abs=1e-5)


def test_feedback_and_entities(client):
    events = [{"id": "e1", "entities": {"user": "new", "query": "q2", "doc": "d199"}, "target": 1}]
    assert client.feedback(events)["accepted"] == client.feedback(events)["duplicates"] == 1
    client.set_entity("doc", "d198", hidden=True)
    wait_until(lambda: not client.rank(CONTEXT, ["d198"])["results"])
    client.set_entity("doc", "d198", hidden=False)
    wait_until(lambda: client.rank(CONTEXT, ["d198"])["results"])


def test_status(client, model):
    assert (client.healthy(), client.ready()) == (True, True)
    assert client.model()["entities"] == model.names
    assert "hir_requests_total" in client.metrics()


def test_a_refusal_names_its_cause(client, server):
    with pytest.raises(ServiceError, match="user, query, doc") as refusal:
        client.rank({"usr": "u1"})
    assert refusal.value.status == 422
    with Client(server.url) as stranger, pytest.raises(ServiceError, match="401"):
        stranger.model()
    with pytest.raises(InputError, match="JSON"):
        client.rank(CONTEXT, ["d7"], bids=[float("nan")])


def test_a_service_that_is_down():
    with Client(f"http://127.0.0.1:{free_port()}") as client:
        assert not client.ready()
        with pytest.raises(ServiceError, match="no reply") as failure:
            client.model()
    assert failure.value.status is None


def test_its_types_match_the_openapi_document(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    fields = {name: set(schema.get("properties", ())) for name, schema in schemas.items()}
    shared = fields.keys() & vars(types).keys()
    assert len(shared) >= 10
    for name in shared:
        assert set(get_type_hints(getattr(types, name))) == fields[name], name
    assert {*get_type_hints(types.RankOptions), "context", "candidates"} == fields["RankRequest"]
    assert {*get_type_hints(types.SlateOptions), "context", "candidates"} == fields["SlateRequest"]
    assert {*get_type_hints(types.SimilarOptions), "id"} == fields["SimilarRequest"]
    assert {*get_type_hints(types.EntityOptions), "entity", "id"} == fields["EntityRequest"]
