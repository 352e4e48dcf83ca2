"""Starts hir and its peers, each on the same one core."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from tests.servers import free_port, wait_until

from benchmarks.serving.workload import Workload
from hir.store import Store

LOAD_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[:2]
_ROOT = Path(__file__).parents[2]
_PEERS = "benchmarks.serving.peers"


class Server:
    """A process group that listens on loopback. `{port}` in `command` stands for its port."""

    def __init__(self, name, command, store=None, path=None, cores=(SERVER_CORE,), **variables):
        self.name, self.port, self._path = name, free_port(), path
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = ["taskset", "-c", ",".join(map(str, cores)), *command]
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith("HIR_")}
        self._variables |= {
            "PYTHONPATH": f"{_ROOT}:{_ROOT}/model:{_ROOT}/service",
            "HIR_MODELS": store and store.folder,
        }
        self._variables |= variables

    def __enter__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        variables = self._variables | {"TMPDIR": self._scratch.name}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [self._filled(part) for part in self._command],
                env={name: self._filled(value) for name, value in variables.items() if value is not None},
                cwd=self._scratch.name,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        return self

    def __exit__(self, *_):
        self._signal(signal.SIGKILL)
        self.process.wait()
        self._scratch.cleanup()

    def at(self, name: str, path: str) -> "Server":
        """Another route of this server, once it runs."""
        other = copy(self)
        other.name, other._path = name, path
        return other

    def route(self, workload: Workload) -> str:
        return self._path or workload.path

    def answer(self, workload: Workload) -> dict:
        """The reply to the workload's first request, as soon as the server gives one."""

        def reply():
            self._check_running()
            with suppress(httpx.TransportError):
                response = http.post(self.route(workload), content=workload.body(np.random.default_rng(0)))
                return response.status_code not in (404, 503) and response.raise_for_status()

        headers = {"Content-Type": "application/json"}
        with httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False) as http:
            return wait_until(reply, 300).json()

    def lookups(self) -> Counter:
        """hir's cache lookups so far, by tier and result."""
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", trust_env=False).text)
        samples = (each for family in families for each in family.samples)
        found = (each for each in samples if each.name == "hir_cache_lookups_total")
        return Counter({(each.labels["tier"], each.labels["result"]): each.value for each in found})

    def workers(self, count: int) -> list[int]:
        """hir's worker processes, oldest first, once `count` of them are serving."""

        def serving():
            self._check_running()
            started = map(int, re.findall(r'"pid": (\d+).*startup complete', self._log.read_text()))
            alive = list(filter(self._processes().__contains__, started))
            return len(alive) == count and alive

        return wait_until(serving, 300)

    def _processes(self) -> list[int]:
        found = [self.process.pid]
        for parent in found:
            with suppress(OSError):  # it has just ended
                for children in Path(f"/proc/{parent}/task").glob("*/children"):
                    found.extend(map(int, children.read_text().split()))
        return found

    def pause(self):
        """Some peers poll while idle, which would slow the one that is being timed."""
        self._signal(signal.SIGSTOP)

    @contextmanager
    def resumed(self):
        self._signal(signal.SIGCONT)
        yield
        self.pause()

    def _check_running(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} has stopped:\n{self._log.read_text()}")

    def _signal(self, number):
        for process in self._processes():
            with suppress(ProcessLookupError):
                os.kill(process, number)

    def _filled(self, value) -> str:
        return str(value).replace("{port}", str(self.port))


def hir(store: Store, redis_url=None, workers=1) -> Server:
    command = [Path(sys.executable).with_name("hir"), "serve", "--port", "{port}", "--workers", workers]
    cores = [SERVER_CORE] if workers == 1 else [LOAD_CORE, SERVER_CORE]
    return Server("hir", command, store, cores=cores, HIR_REDIS_URL=redis_url)


def empty() -> Server:
    return Server("empty route", _uvicorn("empty:app"), path="/predict")


def bare() -> Server:
    return Server("uvicorn alone", _uvicorn("empty:bare"))


def plain(store: Store, redis_url: str) -> Server:
    return Server("FastAPI + Redis", _uvicorn("plain:app"), store, HIR_REDIS_URL=redis_url)


def litserve(store: Store, venv: Path) -> Server:
    return Server(
        "LitServe", [venv / "bin/python", "-m", f"{_PEERS}.on_litserve", "{port}"], store, "/predict"
    )


def bentoml(store: Store, venv: Path) -> Server:
    command = [venv / "bin/bentoml", "serve", f"{_PEERS}.on_bentoml:Service", "--host", "127.0.0.1"]
    return Server(
        "BentoML", [*command, "--port", "{port}"], store, BENTOML_DO_NOT_TRACK=True, BENTOML_HOME="home"
    )


def torchserve(store: Store, venv: Path) -> Server:
    """With its logs off. The model `batched` takes up to 16 requests in each trip to its worker."""
    peers, folder = Path(__file__).with_name("peers"), Path(tempfile.mkdtemp(dir=store.folder.parent))
    for name, size in {"single": 1, "batched": 16}.items():
        (folder / "model.yaml").write_text(
            f"minWorkers: 1\nmaxWorkers: 1\nbatchSize: {size}\nmaxBatchDelay: 1"
        )
        archive = ["--model-name", name, "--version", "1", "--handler", peers / "on_torchserve.py"]
        subprocess.run(
            [venv / "bin/torch-model-archiver", *archive, "-c", "model.yaml"], cwd=folder, check=True
        )
    (config := folder / "config.properties").write_text("enable_envvars_config=true")
    variables = {
        "TS_INFERENCE_ADDRESS": "http://127.0.0.1:{port}",
        "TS_MANAGEMENT_ADDRESS": f"http://127.0.0.1:{free_port()}",
        "TS_METRICS_ADDRESS": f"http://127.0.0.1:{free_port()}",
        "TS_GRPC_INFERENCE_PORT": free_port(),
        "TS_GRPC_MANAGEMENT_PORT": free_port(),
        "TS_DISABLE_SYSTEM_METRICS": "true",
    }
    command = [
        *(venv / "bin/torchserve", "--foreground", "--ncs", "--disable-token-auth", "--ts-config", config),
        *("--model-store", folder, "--models", "all", "--log-config", peers / "log4j2.xml"),
    ]
    return Server("TorchServe", command, store, "/predictions/single", TEMP=folder, **variables)


def _uvicorn(app: str) -> list[str]:
    """With the options that hir gives it."""
    options = ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--timeout-keep-alive", "75"]
    return [sys.executable, "-m", "uvicorn", f"{_PEERS}.{app}", "--port", "{port}", *options]
