"""Merges like work from concurrent requests: a call or a round trip costs little more for many."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 128  # bounds how long the event loop is held


class Merger(Generic[Item, Result]):
    """Nothing waits for company: a group is whatever arrived in one turn of the event loop."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._futures: list[asyncio.Future[Result]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(
        self, item: Item, resolve: Callable[[list[Item]], Awaitable[Iterable[Result]]]
    ) -> "asyncio.Future[Result]":
        """`resolve` is the same on every call. It is not stored, as that would tie its owner in a cycle."""
        future: asyncio.Future[Result] = asyncio.Future()
        self._items.append(item)
        self._futures.append(future)
        self._task = self._task or asyncio.create_task(self._drain(resolve))
        return future

    async def _drain(self, resolve: Callable[[list[Item]], Awaitable[Iterable[Result]]]) -> None:
        while self._items:
            items, futures = self._items[:_AT_ONCE], self._futures[:_AT_ONCE]
            del self._items[:_AT_ONCE], self._futures[:_AT_ONCE]
            try:
                for future, result in zip(futures, await resolve(items), strict=True):
                    if not future.done():  # shutdown cancels requests
                        future.set_result(result)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            if self._items:
                await asyncio.sleep(0)
        self._task = None
