"""One model version, verified, warmed and ready for requests."""

from dataclasses import dataclass
from typing import Self

from hir.errors import StoreError
from hir.live.learner import Learner
from hir.live.place import hidden_copy, open_events
from hir.score.batch import Batch
from hir.score.scorer import Scorer
from hir.store import Version
from hir_service.cache.prefixes import PrefixCache
from hir_service.cache.redis import RedisCache
from hir_service.follower import Follower
from hir_service.metrics import Metrics
from hir_service.settings import Settings
from hir_service.warm import warm


@dataclass(frozen=True, slots=True)
class Served:
    """A route reads `service.served` once and keeps it, so that a swap never splits a reply."""

    name: str
    version: Version
    scorer: Scorer
    cache: PrefixCache
    follower: Follower

    @classmethod
    def load(cls, version: Version, settings: Settings, redis: RedisCache | None, metrics: Metrics) -> Self:
        scorer = Scorer(version.load(), settings.live_capacity)
        try:
            warm(scorer)
        except (RuntimeError, ValueError, IndexError) as error:
            raise StoreError(f"version {version.name} cannot score: {str(error).splitlines()[-1]}") from error
        cache = PrefixCache(scorer, version.digest, settings.cache_size, redis, metrics)
        follower = Follower(Learner(scorer), open_events(version, settings), hidden_copy(version, settings))
        return cls(version.name, version, scorer, cache, follower)

    def microseconds(self, batch: Batch) -> float:
        """Roughly what scoring a batch costs. With one or two entities that vary, no row needs the chain."""
        if len(batch.columns) == 1:
            return batch.count * 0.05
        return batch.count * 0.2 + (batch.probe_count or batch.count) * self.scorer.row_microseconds
