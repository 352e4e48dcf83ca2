"""Where each id and feature stands in the one table of vectors that is trained.

An id's vector is its own row plus the weighted rows of its features. Now and then an id trains with its
entity's row 0 in place of its own, and rare ids do so most. Row 0 thus learns what an id that was never
seen is like, and the features learn to describe an id without the help of its own row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs, Ragged
from hir.entity import Entity
from hir.features import Features
from hir.jit import kernel

_RARITY = 0.1  # an id with n rows stands in for a new one with probability _RARITY / (_RARITY + n)
_AS_UNKNOWN = 0.002  # how often any id loses its features too
_AS_COLD = 0.1  # how often an id with features trains on them alone
_LUCKY = 0.99  # a draw with which only an id with no rows gives way
_MULTIPLIER = np.uint64(0xD134_2543_DE82_EF95)  # of a linear congruential generator


@dataclass(frozen=True)
class Layout:
    """The table holds every entity's own rows, and then every entity's feature rows."""

    offsets: Indices
    """Entity `k` has its own rows from `offsets[k]` and its feature rows from `offsets[entities + k]`."""
    features: list[Features | None]
    bags: Features
    """The feature rows that belong to each own row."""
    counts: Doubles
    """How many rows of the log use each row of the table."""
    forgetting: Floats
    """How likely each own row is to give way to row 0."""

    @classmethod
    def of(cls, entities: Sequence[Entity], earlier: Sequence[Entity] = ()) -> Self:
        """In a warm start, `earlier` entities add their rows, and their ids keep their own vectors."""
        features = [entity.attributes.features if entity.attributes else None for entity in entities]
        sizes = [*map(len, entities), *(each.width if each else 0 for each in features)]
        offsets = np.cumsum([0, *sizes], dtype=np.int32)
        bags = _stack(features, offsets)
        own = np.concatenate([entity.counts for entity in entities], dtype=np.float64)
        for offset, entity in zip(offsets, earlier, strict=False):
            own[offset : offset + len(entity)] += np.maximum(entity.counts, 1)
        per_bag = np.diff(bags.rows.starts)
        counts = np.bincount(bags.rows.values, own.repeat(per_bag), bags.width).astype(np.float64)
        counts[: len(own)] = own
        forgetting = np.maximum(_RARITY / (_RARITY + own), np.where(per_bag > 1, _AS_COLD, _AS_UNKNOWN))
        return cls(offsets, features, bags, counts, forgetting.astype(np.float32))

    def __len__(self) -> int:
        return len(self.counts)

    def own_rows(self, entity: int) -> slice:
        return slice(*self.offsets[entity : entity + 2].tolist())

    def feature_rows(self, entity: int) -> slice:
        return self.own_rows(len(self.features) + entity)

    def place(
        self, indices: Indices, random: np.random.Generator | None = None, first: int = 0
    ) -> tuple[Indices, Indices]:
        """For `[rows, columns]` indices from entity `first` on: their own rows, and whose bags they add.

        Without `random`, only the ids that have no training rows give way to row 0.
        """
        seed = int(random.integers(1, 2**63)) if random else 0
        return _place(np.array(indices), self.offsets[first:], self.forgetting, seed)

    def fold(self, table: Floats, entity: int) -> tuple[Floats, Floats | None]:
        """An entity's served vectors, and the map from its features to a new id's vector."""
        own = table[self.own_rows(entity)]
        vectors = np.where(self.counts[self.own_rows(entity), None] > 0, own, own[0])
        if (features := self.features[entity]) is None:
            return vectors, None
        mapping = table[self.feature_rows(entity)].copy()
        vectors += features.times(mapping)
        mapping[0] += own[0]  # every id has feature 0
        return vectors, mapping

    def unfold(self, table: Floats, entity: int, vectors: Floats, mapping: Floats | None) -> None:
        """The reverse, for a stored model that may know fewer ids and features."""
        own, feature_rows = table[self.own_rows(entity)], table[self.feature_rows(entity)]
        own[: len(vectors)], feature_rows[:] = vectors, 0
        if (features := self.features[entity]) and mapping is not None:
            feature_rows[: len(mapping)] = mapping
            own -= features.times(feature_rows)
        own[len(vectors) :] = own[0]


def _stack(features: Sequence[Features | None], offsets: Indices) -> Features:
    """All entities' features as one matrix, whose columns are rows of the table."""
    sizes: list[Longs] = [np.zeros(1, np.int64)]
    values, weights = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
    for k, each in enumerate(features):
        sizes.append(np.diff(each.rows.starts) if each else np.zeros(offsets[k + 1] - offsets[k], np.int64))
        if each:
            values.append(each.rows.values + offsets[len(features) + k])
            weights.append(each.weights)
    rows = Ragged(np.concatenate(sizes).cumsum(), np.concatenate(values))
    return Features(rows, np.concatenate(weights), int(offsets[-1]))


@kernel
def _place(indices: Indices, offsets: Indices, forgetting: Floats, seed: int) -> tuple[Indices, Indices]:
    own, owners, state = np.empty_like(indices), np.empty_like(indices), np.uint64(seed)
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            state = state * _MULTIPLIER + np.uint64(1)
            luck = np.int64(state >> np.uint64(40)) / (1 << 24) if seed else _LUCKY
            row = offsets[k] + indices[i, k]
            own[i, k] = offsets[k] if luck < forgetting[row] else row
            owners[i, k] = offsets[k] if luck < _AS_UNKNOWN else row
    return own, owners
