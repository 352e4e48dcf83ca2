"""A copy on disk of the events in Redis that hide and restore ids.

The service starts even while Redis is away. Without the copy it would then rank what has been hidden.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from hir.errors import StoreError
from hir.live.disk import DiskEvents
from hir.live.events import Draft, EventStore, pages


class HiddenCopy:
    """Every worker offers what it reads. An event's position is its key, so it is kept once, in order."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def update(self, events: EventStore) -> None:
        """If the copy cannot be written, the next call tries again."""
        with suppress(StoreError), closing(DiskEvents(self._path)) as copy:
            for page in pages(events.read_changes, self._position):
                if drafts := [Draft(line, str(position)) for position, line in page if b'"hidden":' in line]:
                    copy.append(drafts)
                self._position = page[-1][0]

    def lines(self) -> Iterator[bytes]:
        with suppress(StoreError), closing(DiskEvents(self._path)) as copy:
            yield from (line for page in pages(copy.read) for _, line in page)
