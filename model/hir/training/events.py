"""Stored feedback as one more file of the log."""

from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zlib import crc32

import pyarrow as pa
import pyarrow.parquet as pq

from hir.data.labels import declared_task
from hir.errors import InputError
from hir.live.events import UNUSABLE, Feedback, decode, pages
from hir.live.feedback import is_positive
from hir.live.place import open_events
from hir.options import Options, Task
from hir.store import Store
from hir.tables.read import Source
from hir.tables.times import moment
from hir.values import epoch_seconds, spell


def with_events(
    source: Source, options: Options, scratch: Path, note: Callable[[str], None]
) -> tuple[Source, int]:
    """The sources to train on, and the position of the last event that they hold."""
    through = _position(options.logged_until) if options.logged_until else 0
    if not options.events:
        return source, through
    if options.out is None or options.list_column:
        raise InputError("--events needs --out, the folder that was served, and cannot go with --list")
    version, path = Store(options.out).version(), scratch / "stored feedback"
    rows = _Rows(options, declared_task(options) or version.outline["task"])
    with closing(open_events(version)) as events, pq.ParquetWriter(path, rows.schema) as file:
        for page in pages(events.read, through):
            found = [
                (position, event["feedback"])
                for position, line in page
                if "feedback" in (event := decode(line))
            ]
            file.write_table(rows.table(found))
            through = page[-1][0]
    sources = [] if source is None else list(source) if isinstance(source, list | tuple) else [source]
    if not (sources or rows.kept):
        raise InputError(f"there is no log, and no feedback that fits is stored for {options.out}")
    note(rows.summary())
    return [*sources, path] if rows.kept else sources, through


class _Rows:
    """Turns events into rows with the log's columns."""

    def __init__(self, options: Options, task: Task) -> None:
        self._options, self._task = options, task
        self._numbers = [*options.numeric, *filter(None, [options.position])]
        self._ones = list(filter(None, [options.weight, options.impressions]))
        types = dict.fromkeys(options.entities, pa.string())
        types |= dict.fromkeys([*self._numbers, *self._ones, *filter(None, [options.target])], pa.float64())
        self.schema = pa.schema(types | ({options.time: pa.timestamp("us", "UTC")} if options.time else {}))
        self.kept = self._unfit = self._first = 0

    def table(self, events: list[tuple[int, Feedback]]) -> pa.Table:
        rows = []
        for position, event in events:
            self._first, self._unfit = self._first or position, self._unfit + 1
            with suppress(*UNUSABLE, ValueError):
                rows += self._rows(position, event)
                self._unfit -= 1
        self.kept += len(rows)
        return pa.Table.from_pylist(rows, self.schema)

    def summary(self) -> str:
        since = f", stored since {moment(self._first / 1e6):%Y-%m-%d %H:%M:%S} UTC" if self._first else ""
        unfit = f"; skipped {self._unfit:,} that do not fit these columns" if self._unfit else ""
        return f"took {self.kept:,} events{since}{unfit}"

    def _rows(self, position: int, event: Feedback) -> list[dict[str, Any]]:
        """One row or none. Raises for an event that was meant for another kind of model."""
        options, given = self._options, event["entities"]
        row: dict[str, Any] = {
            name: spell([given.get(name)], name)[0] for name in options.entities if name not in self._numbers
        }
        row |= {name: float(given[name]) for name in self._numbers if name in given}
        if not any(name in given for name in options.entities):
            raise InputError("no entity")
        if options.time:
            row[options.time] = _position(given[options.time]) if options.time in given else position
        if options.target is None:
            return [row | dict.fromkeys(self._ones, 1)] if is_positive(event, None) else []
        least = 1.0 if options.positive_from is None else options.positive_from
        target = event.get("target", least) if self._task == "ranking" else event["target"]
        if self._task == "click" and target not in (0, 1):
            raise InputError("no click")
        # The log kept only this share of its non-clicks, and the events must be thinned to match.
        if self._task == "click" and not target and crc32(b"%d" % position) >= options.negative_rate * 2**32:
            return []
        return [row | dict.fromkeys(self._ones, 1) | {options.target: target}]


def _position(time: str | datetime) -> int:
    return round(epoch_seconds(time) * 1e6)
