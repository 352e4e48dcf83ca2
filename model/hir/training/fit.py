"""One training run, from files to a stored version."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from hir.data.encode import read_log
from hir.model import Model
from hir.options import Options
from hir.store import Store, Version
from hir.tables.read import Source
from hir.training.cluster import is_first
from hir.training.events import with_events
from hir.training.experiment import Attempt, Experiment, Listener


@dataclass(frozen=True)
class Outcome:
    model: Model
    version: Version | None
    beat_baseline: bool


def fit(
    source: Source,
    options: Options,
    listen: Listener = lambda _: None,
    search: Callable[[Experiment, Options], Attempt] = Experiment.attempt,
) -> Outcome:
    """Train and, with `options.out`, store. Only a version that beats the baseline replaces a current one."""
    began, listen = time.monotonic(), listen if is_first() else lambda _: None
    start = Store(options.start_from).version().load() if options.start_from else None
    with tempfile.TemporaryDirectory(prefix="hir-") as scratch, _threads(options.threads) as threads:
        options = options.model_copy(update={"threads": threads})
        source, through = with_events(source, options, Path(scratch), listen)
        log = read_log(source, options, Path(scratch), start)
        for note in log.notes:
            listen(note)
        attempt = search(Experiment(log, options.seed, Path(scratch), start, listen), options)
        model = attempt.finish()
        seconds = round(time.monotonic() - began, 2)
        model = replace(model, trained_through=through, metrics=model.metrics | {"seconds": seconds})
        promote = attempt.beats_baseline and not options.no_promote
        version = Store(options.out).save(model, promote) if options.out and is_first() else None
        return Outcome(version.load() if version else model, version, attempt.beats_baseline)


@contextmanager
def _threads(wanted: int | None) -> Iterator[int]:
    """BLAS gets one: it is called on small matrices from our own threads, which its pools would fight."""
    before = torch.get_num_threads()
    with threadpool_limits(1, "blas"):
        torch.set_num_threads(wanted or before)
        try:
            yield wanted or before
        finally:
            torch.set_num_threads(before)
