"""What one worker holds between requests, and the tasks that keep it current."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Request

from hir.errors import HirError, StoreError
from hir.store import Store
from hir_service.cache.redis import RedisCache
from hir_service.counters import Counters
from hir_service.logs import log
from hir_service.metrics import Metrics
from hir_service.served import Served
from hir_service.settings import Settings
from hir_service.shared import SharedFile
from hir_service.workload import Workload

_MAX_RETRY_SECONDS = 60
_RETIRE_SECONDS = 0.25


class Service:
    def __init__(self, settings: Settings, shared: SharedFile) -> None:
        self.settings = settings
        self.store = Store(settings.models)
        self.metrics = Metrics(Counters(shared))
        self.workload = Workload(settings.max_pending)
        url = settings.redis_url
        self.redis = RedisCache(url.get_secret_value(), settings, self.metrics) if url else None
        self._shared = shared
        self.served = self._load_first()
        self.refused: str | None = None
        """The current version, while it fails to load."""
        self.draining = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._follow_pointer())]
        if self.redis:
            tasks.append(asyncio.create_task(self.redis.run()))
            await self.redis.tried.wait()
        log.info("serving version %s", self.served.name)
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self.served.follower.stop()

    def _load(self, name: str | None, previous: Served | None = None) -> Served:
        served = Served.load(self.store.version(name), self.settings, self.redis, self.metrics)
        served.follower.start(previous.follower if previous else None)
        return served

    def _load_first(self) -> Served:
        """The current version. If that is refused, a worker that replaces another serves what the rest do."""
        try:
            served = self._load(self.store.current())
        except StoreError:
            if not self._shared.last_served:
                raise
            served = self._load(self._shared.last_served)
        self._shared.last_served = served.name
        return served

    async def _follow_pointer(self) -> None:
        """Swap to each new current version. One that is refused may be half copied, so it is tried again."""
        clock = asyncio.get_running_loop().time
        retry_at = pause = 0.0
        while True:
            await asyncio.sleep(self.settings.reload_seconds)
            name = None
            try:
                name = await asyncio.to_thread(self.store.current)
                if name != self.refused:
                    self.refused, retry_at, pause = None, 0.0, 0.0
                if (name != self.served.name or self.served.follower.must_replay) and clock() >= retry_at:
                    await self._swap(name)
            except Exception as error:
                pause = min(2 * pause + 1, _MAX_RETRY_SECONDS)
                self.refused, retry_at = name, clock() + pause
                self.metrics.reloads.add("error")
                unforeseen = not isinstance(error, HirError)
                log.error("still serving version %s: %s", self.served.name, error, exc_info=unforeseen)

    async def _swap(self, name: str | None) -> None:
        previous = self.served
        self.served = await asyncio.to_thread(self._load, name, previous)
        previous.follower.stop()
        self._shared.last_served, self.refused = self.served.name, None
        # Unmapping large tables takes long, so it is left to a thread, once their requests have ended.
        loop = asyncio.get_running_loop()
        loop.call_later(_RETIRE_SECONDS, loop.run_in_executor, None, [previous].clear)
        self.metrics.reloads.add("ok")
        log.info("serving version %s", self.served.name)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Injected = Annotated[Service, Depends(_service)]
"""The annotation of a route's `service` parameter."""
