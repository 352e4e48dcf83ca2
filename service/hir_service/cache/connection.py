"""Connections to Redis, Valkey or a cluster of either, which fail at once and never retry."""

from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException, RedisError

Client = Redis | RedisCluster

FAILURES = (RedisError, RedisClusterException, OSError)
"""All that a call may raise. `OSError` covers the `TimeoutError` of `asyncio.timeout`."""


async def connect(url: str) -> Client:
    """A connected client, for a cluster if the server is part of one. Callers set their own deadlines."""
    options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "socket_timeout": None, "protocol": 2}
    client: Client = Redis.from_url(url, **options)
    try:
        greeting = await client.execute_command("HELLO")
        if b"cluster" in greeting:
            await client.aclose()
            client = RedisCluster.from_url(url, require_full_coverage=False, **options)
            await client.ping(target_nodes=RedisCluster.PRIMARIES)
    except BaseException:
        await client.aclose()
        raise
    return client
