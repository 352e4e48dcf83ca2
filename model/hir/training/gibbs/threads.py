"""Shares work that releases the GIL among threads."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def share(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`work` on every item, in this many threads. The caller's is one of them, which saves waking it."""
    waiting, done = deque(enumerate(items)), {}

    def drain() -> None:
        while (taken := _take(waiting)) is not None:
            done[taken[0]] = work(taken[1])

    helpers = [_pool(threads - 1).submit(drain) for _ in range(min(threads, len(waiting)) - 1)]
    drain()
    for helper in helpers:
        helper.result()
    return [done[number] for number in range(len(done))]


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "hir-rows")
