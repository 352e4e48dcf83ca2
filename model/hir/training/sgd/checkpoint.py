"""Saves a run as it goes, so that the same command can go on from there after an interruption."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from hir.data.disk import slices
from hir.data.log import Log
from hir.errors import InputError
from hir.files import remove_drafts, replacing
from hir.training.sgd.problem import Problem
from hir.training.sgd.run import History, Run
from hir.training.sgd.settings import Settings

_WORK_PER_SAVE = 50  # times as long as a save takes


def fingerprint(problem: Problem, *logs: Log, after: str = "") -> str:
    """Differs when anything that decides a run's result differs."""
    layout, start = problem.layout, problem.start
    options = problem.options.model_dump(mode="json", exclude={"threads", "device", "side", "relations"})
    digest = hashlib.sha256(
        json.dumps([after, options, problem.log.task, problem.cluster.size], default=str).encode()
    )
    arrays: list[NDArray[Any]] = [
        layout.offsets,
        layout.bags.rows.starts,
        layout.bags.rows.values,
        layout.bags.weights,
    ]
    arrays += [*start.weights.vectors, start.weights.chain.cores.detach().numpy()] if start else []
    for array in [*arrays, *(each for log in logs for each in log.arrays.values())]:
        for part in slices(array):
            digest.update(np.ascontiguousarray(array[part]).ravel().data)
    if problem.cluster.total(problem.cluster.agree(digest.hexdigest()) != digest.hexdigest()):
        raise InputError("the processes that train together were given different logs or options")
    return digest.hexdigest()


class Checkpoint:
    """One stage's file. Only the first process reads and writes it, so machines need share no disk."""

    def __init__(self, folder: Path | None, stage: str, problem: Problem, key: str) -> None:
        self._cluster, self.key, self._due = problem.cluster, key, 0.0
        self._path = folder / f"{stage}.safetensors" if folder and not problem.cluster.rank else None
        self._record = self._cluster.agree(self._read())

    @property
    def settings(self) -> Settings | None:
        """Those of the saved run, if there is one."""
        return Settings(**self._record["settings"]) if self._record else None

    def restore(self, run: Run) -> None:
        if not self._record:
            return
        run.history = History(**self._record["history"])
        saved = load_file(self._path) if self._path else {}
        for name, tensor in run.tensors.items():
            self._cluster.share(tensor.copy_(saved.get(name, tensor)))

    def offer(self, run: Run) -> None:
        """Save, unless saving would take too large a share of the time."""
        if self._path is None or (began := time.monotonic()) < self._due:
            return
        record = {"key": self.key, "settings": asdict(run.settings), "history": asdict(run.history)}
        # A run that cannot be saved can still finish.
        with suppress(OSError, SafetensorError), replacing(self._path) as draft:
            save_file(run.tensors, draft, {"record": json.dumps(record)})
        self._due = began + _WORK_PER_SAVE * (time.monotonic() - began)

    def discard(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink(missing_ok=True)
                remove_drafts(self._path.parent)
                self._path.parent.rmdir()

    def _read(self) -> dict[str, Any] | None:
        if self._path:
            with suppress(OSError, SafetensorError), safe_open(self._path, "pt") as file:
                record: dict[str, Any] = json.loads((file.metadata() or {}).get("record", "{}"))
                return record if record.get("key") == self.key else None
        return None
