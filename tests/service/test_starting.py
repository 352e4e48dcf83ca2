import json
import os
import re
import socket
import subprocess

import pytest
from tests.planted import planted_model
from tests.servers import free_port, require, wait_until
from tests.service.running import HIR, Hir, environment

from hir.store import Store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    Store(folder).save(planted_model())
    return folder


def refusal(*arguments, **variables):
    command, variables = [HIR, "serve", *map(str, arguments)], environment(HIR_PORT=free_port(), **variables)
    ended = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert ended.returncode != 0
    assert "Traceback" not in ended.stderr
    return ended.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HIR_HOST": "0.0.0.0"}, "HIR_API_KEY"),
        ({"HIR_HOST": "0.0.0.0", "HIR_API_KEY": "", "HIR_NO_AUTH": "0", "HIR_WRITE_KEY": "k"}, "HIR_API_KEY"),
        ({"HIR_WORKERS": "0"}, "workers"),
        ({"HIR_REDIS_URL": "redis://:sesame/@127.0.0.1"}, "HIR_REDIS_URL"),
        ({"HIR_MODELS": ""}, "HIR_MODELS"),
    ],
)
def test_a_wrong_setting_is_named(folder, variables, cause):
    message = refusal(**{"HIR_MODELS": folder} | variables)
    assert cause in message
    assert "sesame" not in message


def test_a_port_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(folder, "--port", taken.getsockname()[1])


def test_a_folder_with_no_model_or_a_damaged_one(tmp_path):
    assert "holds no model" in refusal(tmp_path)
    os.truncate(Store(tmp_path).save(planted_model()).path / "weights.safetensors", 100)
    assert "fails its checksum" in refusal(tmp_path)


def test_events_on_disk_that_cannot_be_read_are_not_served_without(tmp_path):
    (tmp_path / "events").mkdir()
    (tmp_path / f"events/{Store(tmp_path).save(planted_model()).lineage}.sqlite").write_text("damaged" * 99)
    assert "events cannot be read" in refusal(tmp_path)


def test_the_demo_prints_commands_that_work(tmp_path):
    with Hir(f"--out={tmp_path}", command="demo", HIR_API_KEY="sesame") as demo:
        wait_until(lambda: demo.output().count("\ncurl ") == 2)
        assert "simulated" in demo.output()
        assert "sesame" not in demo.output()
        require("curl")
        for line, field in zip(re.findall("curl .*", demo.output()), ("results", "slate"), strict=True):
            variables = environment(HIR_API_KEY="sesame", no_proxy="*")
            reply = json.loads(subprocess.run(line, shell=True, env=variables, capture_output=True).stdout)
            assert reply[field]
            assert reply["unknown"] == {}
        demo.process.terminate()
        assert demo.process.wait(60) == 0
    subprocess.run([HIR, "demo", "--out", tmp_path, "--no-serve"], check=True, capture_output=True)
    assert len(Store(tmp_path).names()) == 1
