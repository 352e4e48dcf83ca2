"""One entity's vectors as they are served: the trained ones, and those changed or added since."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs, Mask, reserved
from hir.entity import Entity
from hir.errors import InputError
from hir.jit import kernel
from hir.model import Model
from hir.score import topk
from hir.score.drift import Drift
from hir.score.filters import Filter, Filters
from hir.score.recent import Recent
from hir.values import spell
from hir.vocabulary import UNKNOWN, GrowingVocabulary

NO_INDICES: Indices = np.empty(0, np.int32)
_EVERYTHING: Mask = np.empty(0, np.bool_)
_SEEN_PER_VECTOR = 8  # pairs that are remembered, for each vector of the capacity


class Column(NamedTuple):
    """An entity's value in each row of a batch."""

    indices: Indices
    texts: tuple[Indices, Floats] | None = None
    """For unseen texts: each row's place in the vectors made from their words, or -1; and those vectors."""

    def take(self, rows: Indices | slice) -> "Column":
        return Column(self.indices[rows], self.texts and (self.texts[0][rows], self.texts[1]))


def columns_of(indices: Indices) -> dict[int, Column]:
    """From `[rows, entities]`."""
    return {column: Column(np.ascontiguousarray(each)) for column, each in enumerate(indices.T)}


class Table:
    """Up to `capacity` vectors may change or be added. Added ids get the indices from `len(entity)` up.

    One thread may write while others read: a vector is in place before anything points to it.
    """

    def __init__(self, model: Model, column: int, capacity: int = 0) -> None:
        self.entity: Entity = model.entities[column]
        self.vectors = model.weights.vectors[column]
        self.map = model.weights.maps[column]
        self.catalogue = model.catalogues.get(self.entity.name)
        self.drift = Drift(self.catalogue, self.vectors) if self.catalogue else None
        self.slots: Indices = reserved(np.int32, len(self.entity) + capacity)
        self.hidden: Mask = reserved(np.bool_, len(self.slots))
        self.changed: Floats = reserved(np.float32, capacity + 1, self.vectors.shape[1])
        self.used = 0
        """Rows 1 to `used` of `changed` are in use."""
        self.learned: Longs = reserved(np.int64, capacity + 1)
        """How many events each row of `changed` has learned from."""
        self.added = GrowingVocabulary()
        self.recent = Recent(len(model.entities[0]) + capacity, _SEEN_PER_VECTOR * capacity)
        attributes = self.entity.attributes
        self.filters = Filters(attributes, len(self.slots)) if attributes else None
        self._trained = len(self.entity)
        self._missing: int = self.encode([None]).item()

    def __len__(self) -> int:
        return self._trained + self.added.count

    @property
    def room(self) -> int:
        return len(self.changed) - 1 - self.used

    def encode(self, values: Sequence[Any]) -> Indices:
        indices = self.entity.encode(values)
        if self.added.count and np.count_nonzero(indices) < len(indices):
            try:
                added = self.added.vocabulary.lookup(values)
            except TypeError:  # not all are strings
                added = self.added.vocabulary.lookup(spell(values, self.entity.name))
            _fill_in(indices, added, self._trained - 1)
        return indices

    def index(self, value: Any) -> int:
        """`encode` for one value."""
        if value is None:
            return self._missing
        if type(value) is not str or self.entity.edges is not None:
            return int(self.encode([value])[0])
        if (index := self.entity.vocabulary.find(value)) or not self.added.count:
            return index
        index = self.added.vocabulary.find(value)
        return index and index + self._trained - 1

    def admit(self, values: Sequence[Any]) -> Column:
        """As `column`, after giving each value in turn a vector that may change, while there is room.

        New ids must be strings. One starts from its words or else from the fallback.
        """
        column = self.column(values)
        rows = np.flatnonzero(self.slots[column.indices] == 0).tolist() if self.room else []
        pairs = zip(rows, column.indices[rows].tolist(), strict=True)
        firsts: dict[int | str, int] = {}
        for row, index in pairs:
            if values[row] is not None:
                firsts.setdefault(index or values[row], row)
        if not firsts:
            return column
        rows = list(islice(firsts.values(), self.room))
        chosen = column.take(np.array(rows, np.int32))
        indices, new = chosen.indices, np.flatnonzero(chosen.indices == UNKNOWN)
        slots = slice(self.used + 1, self.used + 1 + len(rows))
        self.changed[slots] = self.gather(chosen)
        indices[new] = range(len(self), len(self) + len(new))
        self.slots[indices[new]] = slots.start + new
        if len(new):
            self.added.extend([values[rows[at]] for at in new.tolist()])
        self.used += len(rows)
        self.slots[indices] = range(slots.start, slots.stop)
        return self.column(values) if len(new) else column

    def move(self, indices: Indices, vectors: Floats) -> None:
        """Replace the vectors of distinct indices that have been admitted."""
        if self.drift:
            self.drift.note(indices, vectors)
        self.changed[self.slots[indices]] = vectors

    def column(self, values: Sequence[Any]) -> Column:
        indices = self.encode(values)
        if self.entity.kind != "text" or indices.all():
            return Column(indices)
        blank = (None, "", *self.entity.missing)
        rows = [row for row in np.flatnonzero(indices == UNKNOWN).tolist() if values[row] not in blank]
        if not rows:
            return Column(indices)
        places = np.full(len(indices), -1, np.int32)
        places[rows] = range(len(rows))
        return Column(indices, (places, self.embed([{self.entity.name: str(values[row])} for row in rows])))

    def repeated(self, value: Any, count: int) -> Column:
        return self.column([value]).take(np.zeros(count, np.int32))

    def embed(self, records: Sequence[Mapping[str, Any]]) -> Floats:
        """The vectors that attributes alone give."""
        if self.entity.attributes is None or self.map is None:
            raise InputError(f"{self.entity.name} has no attributes; train with --side to give it some")
        return self.entity.attributes.featurize(records).times(self.map)

    def ids(self, indices: list[int]) -> list[str]:
        trained, spelt, added = self._trained, self.entity.vocabulary.ids, self.added.vocabulary.ids
        if not self.added.count or max(indices, default=0) < trained:
            return spelt(indices)
        return [(spelt([i]) if i < trained else added([i - trained + 1]))[0] for i in indices]

    def gather(self, column: Column) -> Floats:
        """A copy of each row's vector."""
        vectors = self.vectors.take(column.indices, 0, mode="clip")
        if self.used:
            slots = self.slots[column.indices]
            vectors[slots > 0] = self.changed[slots[slots > 0]]
        if column.texts:
            places, made = column.texts
            vectors[places >= 0] = made[places[places >= 0]]
        return vectors

    def raw_scores(self, indices: Indices, factor: Floats) -> Doubles:
        return topk.raw_scores(self.vectors, self.changed, self.slots, indices, factor)

    def indices(self) -> Indices:
        """Every index but the unknown one."""
        return self._every_index[1 : len(self)]

    def seen(self, first: int) -> Indices:
        """The sorted indices that an index of the first entity has chosen, clicked or rated."""
        lists = self.entity.seen
        stored = lists[first] if lists is not None and UNKNOWN < first < len(lists) else NO_INDICES
        return self.recent.joined(first, stored)

    def allowed(self, wanted: Filter | None) -> Mask:
        """Which indices pass a filter. Empty when there is no filter."""
        if not wanted:
            return _EVERYTHING
        if self.filters is None:
            name, attribute = self.entity.name, next(iter(wanted))
            raise InputError(f"{attribute!r:.60} is no attribute of {name}, which was trained without --side")
        return self.filters.allowed(wanted)

    @cached_property
    def _every_index(self) -> Indices:
        return np.arange(len(self.slots), dtype=np.int32)


@kernel
def _fill_in(indices: Indices, added: Indices, offset: int) -> None:
    for i in range(len(indices)):
        if added[i]:
            indices[i] = added[i] + offset
