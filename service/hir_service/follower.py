"""A thread for each served version, which stores this worker's events and applies everyone's."""

import asyncio
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic, process_time, sleep, thread_time

from hir.errors import StoreError
from hir.live.events import Draft, EventStore
from hir.live.hidden import HiddenCopy
from hir.live.learner import Learner
from hir_service.limits import MAX_EVENTS
from hir_service.logs import log

_POLL_SECONDS = 0.1
_GATHER_SECONDS = 0.04
_FEW_EVENTS = 50  # with fewer, a round of storing and applying costs more than the events in it

Write = tuple[list[Draft], asyncio.Future[list[bool]]]


class Follower:
    """Writes that arrive during a sync go to the store together. In a busy worker, small ones gather."""

    def __init__(self, learner: Learner, events: EventStore, copy: HiddenCopy | None) -> None:
        self.learner, self._events, self._copy = learner, events, copy
        self.read_at = monotonic()
        """When it last had every stored event."""
        self._failing = self._began_from_copy = False
        self._clocks, self._copied = (0.0, 0.0), 0
        self._writes: SimpleQueue[Write | None] = SimpleQueue()

    @property
    def must_replay(self) -> bool:
        """It began from the copy, out of order, and the store is back. A fresh load agrees with others."""
        return self._began_from_copy and not self._failing

    def start(self, previous: "Follower | None") -> None:
        """Blocks until it has caught up. It may start without Redis, unless that would undo anything."""
        try:
            self._catch_up()
        except StoreError as error:
            if self._copy is None or (previous and previous.learner.applied):
                raise
            self._fail(error)
            self.learner.apply(self._copy.lines())
            self._began_from_copy = self.learner.applied > 0
        Thread(target=self._run, name="hir-events", daemon=True).start()

    def stop(self) -> None:
        """The writes that are waiting are still made."""
        self._writes.put(None)

    async def write(self, drafts: list[Draft]) -> list[bool]:
        """Returns which were not repeats, once they are stored and this worker has applied them."""
        stored = asyncio.get_running_loop().create_future()
        self._writes.put((drafts, stored))
        fresh: list[bool] = await stored
        return fresh

    def _run(self) -> None:
        running = True
        while running:
            writes, running = self._waiting()
            if writes:
                outcome = self._store([draft for drafts, _ in writes for draft in drafts])
                with suppress(RuntimeError):  # the loop has closed
                    writes[0][1].get_loop().call_soon_threadsafe(_answer, writes, outcome)
            else:
                self._read()
        self._events.close()

    def _store(self, drafts: list[Draft]) -> list[bool] | Exception:
        try:
            fresh = self._events.append(drafts)
        except Exception as error:
            return error
        self._read()
        return fresh

    def _waiting(self) -> tuple[list[Write], bool]:
        """The next writes, and whether to go on after them."""
        writes: list[Write] = []
        count = 0
        try:
            while count < MAX_EVENTS:
                if (write := self._writes.get(not writes, _POLL_SECONDS)) is None:
                    return writes, False
                writes.append(write)
                count += len(write[0])
                if len(writes) == 1 and count < _FEW_EVENTS and self._busy():
                    sleep(_GATHER_SECONDS)
        except Empty:
            pass
        return writes, True

    def _busy(self) -> bool:
        """Whether requests have had most of the core since this was last asked."""
        (then, before), self._clocks = self._clocks, (monotonic(), process_time() - thread_time())
        return self._clocks[1] - before > (self._clocks[0] - then) / 2

    def _read(self) -> None:
        try:
            self._catch_up()
        except Exception as error:
            self._fail(error)

    def _catch_up(self) -> None:
        self.learner.catch_up(self._events)
        if self._copy and self._copied != self.learner.changes:
            self._copy.update(self._events)
            self._copied = self.learner.changes
        self._failing, self.read_at = False, monotonic()

    def _fail(self, error: Exception) -> None:
        if not self._failing:
            log.error("serving without new events: %s", error, exc_info=not isinstance(error, StoreError))
        self._failing = True


def _answer(writes: list[Write], outcome: list[bool] | Exception) -> None:
    start = 0
    for drafts, stored in writes:
        if stored.cancelled():
            pass
        elif isinstance(outcome, Exception):
            stored.set_exception(outcome)
        else:
            stored.set_result(outcome[start : start + len(drafts)])
        start += len(drafts)
