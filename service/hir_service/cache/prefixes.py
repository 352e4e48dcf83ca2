"""The chain's state after a prefix of entities, such as user⊗query: from memory, from Redis, or computed.

The misses of all requests in one turn of the event loop are resolved together, with one round trip to
Redis and one TorchScript call for each depth. What cannot be cached, such as the layers after an
unseen query or a vector that has changed since training, is computed together too.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable

import numpy as np

from hir.arrays import Floats
from hir.score.batch import Batch, factor_together
from hir.score.scorer import Scorer
from hir_service.cache.merger import Merger
from hir_service.cache.redis import RedisCache
from hir_service.metrics import Metrics

Prefix = tuple[int, ...]

_MERGED_MICROSECONDS = 200  # more work than this gains little from sharing a call


class PrefixCache:
    """One version's states. Keys are its digest and row indices, so an entry can never be stale."""

    def __init__(
        self, scorer: Scorer, digest: str, size: int, redis: RedisCache | None, metrics: Metrics
    ) -> None:
        self._scorer, self._size, self._redis = scorer, size, redis
        self._namespace = f"hir:state:{digest[:20]}".encode()
        self._lookups = metrics.lookups
        self._states: OrderedDict[Prefix, Floats] = OrderedDict()
        self._most_probes = max(_MERGED_MICROSECONDS / scorer.row_microseconds, 1)
        self._misses: Merger[Prefix, Floats] = Merger()
        self._factors: Merger[Batch, Floats] = Merger()

    async def fill(self, batch: Batch) -> None:
        """Set `batch.state`, and `batch.factors` unless they are costly."""
        prefix = batch.prefix
        if len(prefix) == 1:
            batch.state = self._scorer.tables[0].vectors[prefix[0]]
        elif prefix:
            state = self._recall(prefix)
            batch.state = await self._misses.submit(prefix, self._resolve) if state is None else state
        if 0 < batch.probe_count <= self._most_probes:
            batch.factors = await self._factors.submit(batch, _factor)

    async def _resolve(self, asked: list[Prefix]) -> list[Floats]:
        """The states of prefixes that are not in memory, each resumed from its longest cached part."""
        prefixes = set(asked)
        known: dict[Prefix, Floats] = {}
        missing = list(prefixes)
        for prefix in prefixes:
            while len(prefix := prefix[: _earlier(len(prefix))]) > 1:
                if (state := self._recall(prefix)) is not None:
                    known[prefix] = state
                    break
                missing.append(prefix)
        if self._redis:
            values = await self._redis.get(list(map(self._key, missing)))
            found = zip(missing, values, strict=True)
            known |= self._keep((each, np.frombuffer(value, "<f4")) for each, value in found if value)
        by_depth: defaultdict[int, set[Prefix]] = defaultdict(set)
        for prefix in prefixes:
            while len(prefix) > 1 and prefix not in known:
                by_depth[len(prefix)].add(prefix)
                prefix = prefix[: _earlier(len(prefix))]
        for depth in sorted(by_depth):
            known |= self._compute(list(by_depth[depth]), _earlier(depth), known)
        return [known[prefix] for prefix in asked]

    def _compute(
        self, prefixes: list[Prefix], done: int, known: dict[Prefix, Floats]
    ) -> dict[Prefix, Floats]:
        """Extend prefixes of one length from the states of their first `done` entities."""
        indices = np.array(prefixes, np.int32)
        if done == 1:
            states = self._scorer.tables[0].vectors.take(indices[:, 0], 0)
        else:
            states = np.array([known[prefix[:done]] for prefix in prefixes])
        for column in range(done, indices.shape[1]):
            states = self._scorer.step(states, column, indices[:, column])
        if self._redis:
            self._redis.put(zip(map(self._key, prefixes), map(bytes, states), strict=True))
        return self._keep(zip(prefixes, states, strict=True))

    def _recall(self, prefix: Prefix) -> Floats | None:
        state = self._states.get(prefix)
        self._lookups.add("memory", "miss" if state is None else "hit")
        if state is not None:
            self._states.move_to_end(prefix)
        return state

    def _keep(self, entries: Iterable[tuple[Prefix, Floats]]) -> dict[Prefix, Floats]:
        copies = {prefix: state.copy() for prefix, state in entries}  # a view would pin its whole batch
        self._states.update(copies)
        for _ in range(len(self._states) - self._size):
            self._states.popitem(last=False)
        return copies

    def _key(self, prefix: Prefix) -> bytes:
        return self._namespace + b":%d" * len(prefix) % prefix


async def _factor(batches: list[Batch]) -> list[Floats]:
    return factor_together(batches)


def _earlier(depth: int) -> int:
    """The next shorter prefix that is cached. Past four, powers of two: a long chain adds few keys."""
    return depth - 1 if depth <= 4 else 1 << (depth - 1).bit_length() - 1
