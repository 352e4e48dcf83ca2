import json
import os
import subprocess
from pathlib import Path

import pytest
import redis
from tests.servers import RedisServer, require

from hir_service.settings import Settings

ROOT = Path(__file__).parents[2]


def resolved(**variables):
    command = [require("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=variables))


@pytest.fixture(scope="module")
def services():
    return resolved()["services"]


def test_ports_are_on_loopback_and_redis_has_none(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    assert "ports" not in services["redis"]


def test_every_variable_is_a_setting_of_ours(services):
    assert services["hir"]["environment"].keys() <= {f"HIR_{name.upper()}" for name in Settings.model_fields}


def test_the_demo_model_is_served_by_default(services):
    assert services["hir"]["volumes"][0]["source"] == services["demo"]["volumes"][0]["source"]


def test_own_models_are_mounted_read_only_and_skip_the_demo():
    services = resolved(HIR_MODELS="./models")["services"]
    mount, _ = services["hir"]["volumes"]
    assert (mount["source"], mount["read_only"]) == (str(ROOT / "models"), True)
    command = [part.replace("$$", "$") for part in services["demo"]["command"]]
    assert subprocess.call(command, env=services["demo"]["environment"]) == 0  # `hir` is not on its PATH


def test_prometheus_gets_the_api_key():
    assert resolved(HIR_API_KEY="sesame")["configs"]["api-key"]["content"] == "sesame"


def test_redis_evicts_cached_keys_and_keeps_events_through_a_crash(services):
    with RedisServer(*services["redis"]["command"][1:]) as server, redis.from_url(server.url) as client:
        assert int(client.config_get("maxmemory")["maxmemory"]) > 0
        client.xadd("events", {"id": 1})
        client.config_set("maxmemory", "4mb")
        for key in range(100):
            client.set(key, bytes(100_000), ex=60)
        assert client.info()["evicted_keys"] > 0
        server.kill()
        server.start()
        with redis.from_url(server.url) as restarted:
            assert restarted.xlen("events") == 1
