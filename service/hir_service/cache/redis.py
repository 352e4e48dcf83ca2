"""The cache tier that replicas share. Whatever state Redis is in, it answers in time and never raises."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

from redis.asyncio import RedisCluster

from hir_service.cache.connection import FAILURES, Client, connect
from hir_service.logs import log
from hir_service.metrics import Metrics
from hir_service.settings import Settings

_BACKGROUND_SECONDS = 2.0  # the deadline for what no request waits on
_RECONNECT_SECONDS = 0.5
_WRITE_SECONDS = 0.02  # writes are gathered for this long
_MAX_UNWRITTEN = 4096


class RedisCache:
    """After one failure, lookups skip Redis until `run` has connected again."""

    def __init__(self, url: str, settings: Settings, metrics: Metrics) -> None:
        self._url, self._timeout, self._ttl = url, settings.redis_timeout, settings.cache_ttl
        self._metrics = metrics
        self._reader: Client | None = None
        self._unwritten: list[tuple[bytes, bytes]] = []
        self._work = asyncio.Event()
        self.tried = asyncio.Event()
        """Set once the first attempt to connect has ended."""

    @property
    def up(self) -> bool:
        return self._reader is not None

    async def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        reader, lookups = self._reader, self._metrics.lookups
        if reader is not None:
            try:
                async with asyncio.timeout(self._timeout):
                    mget = reader.mget_nonatomic if isinstance(reader, RedisCluster) else reader.mget
                    sealed: list[Any] = await mget(keys)
            except FAILURES as error:
                self._lose(error)
            else:
                values = list(map(_opened, keys, sealed))
                misses = values.count(None)
                lookups.add("redis", "miss", amount=misses)
                lookups.add("redis", "hit", amount=len(keys) - misses)
                return values
        lookups.add("redis", "error", amount=len(keys))
        return [None] * len(keys)

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Write later, unless Redis is down or far behind."""
        if self._reader is not None and len(self._unwritten) < _MAX_UNWRITTEN:
            self._unwritten += entries
            self._work.set()

    async def run(self) -> None:
        """Keep connected, and write behind the requests."""
        while True:
            clients: list[Client] = []
            try:
                async with asyncio.timeout(_BACKGROUND_SECONDS):
                    clients.append(await connect(self._url))
                    clients.append(await connect(self._url))  # so that lookups never queue behind writes
                self._reader, writer = clients
                self.tried.set()
                log.info("the cache is connected to Redis")
                while self.up:
                    await self._work.wait()
                    await asyncio.sleep(_WRITE_SECONDS)
                    await self._write(writer)
            except FAILURES as error:
                self._lose(error)
            finally:
                for client in clients:
                    await client.aclose()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _write(self, writer: Client) -> None:
        entries, self._unwritten = self._unwritten, []
        self._work.clear()
        pipeline = writer.pipeline(transaction=False)
        for key, value in entries:
            pipeline.execute_command("SET", key, value + _seal(key, value), b"EX", self._ttl)
        async with asyncio.timeout(_BACKGROUND_SECONDS):
            replies = await pipeline.execute(raise_on_error=False)
        refused = sum(isinstance(reply, Exception) for reply in replies)  # a full Redis still answers lookups
        self._metrics.writes.add("ok", amount=len(entries) - refused)
        self._metrics.writes.add("error", amount=refused)
        self._metrics.lookups.add("redis", "error", amount=refused)

    def _lose(self, error: Exception) -> None:
        if self.up or not self.tried.is_set():
            log.warning("the cache goes on without Redis: %s", str(error) or "no reply in time")
        self._reader = None
        self._work.set()
        self.tried.set()


def _seal(key: bytes, value: bytes) -> bytes:
    return crc32(value, crc32(key)).to_bytes(4)


def _opened(key: bytes, sealed: bytes | None) -> bytes | None:
    """The value, unless something else wrote or damaged it."""
    return sealed[:-4] if sealed and sealed[-4:] == _seal(key, sealed[:-4]) else None
