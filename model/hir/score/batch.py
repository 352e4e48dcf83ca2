"""Rows that share a context, resolved to indices and ready to score."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from hir.arrays import Doubles, Floats
from hir.packed import PackedRows
from hir.score import pairs
from hir.score.scorer import Scorer
from hir.score.table import Column
from hir.values import spell
from hir.vocabulary import UNKNOWN

Entities = Mapping[str, Any]
"""Values by entity name."""


class Batch:
    """Scoring has two steps, so that a cache can come between them.

    Building a batch looks up its ids and finds its `prefix`: the indices of the leading entities that all
    rows share and that are as trained. A caller that holds the chain's state after that prefix sets `state`.
    One that holds several batches with probes may set their `factors` together. What is not set is computed.
    """

    __slots__ = ("columns", "count", "factors", "indices", "own", "prefix", "scorer", "state", "unknown")

    def __init__(
        self,
        scorer: Scorer,
        context: Entities,
        columns: Mapping[str, Sequence[Any]],
        count: int,
        visitor: Floats | None = None,
    ) -> None:
        """`columns` hold a value for each of `count` rows. `visitor` replaces the first entity's vector."""
        if not (context.keys() <= scorer.columns.keys() >= columns.keys()):
            _check_names(scorer, (*context, *columns))
        self.scorer, self.count = scorer, count
        self.columns: dict[int, Column] = {}
        self.indices: list[int] = [UNKNOWN] * len(scorer.tables)
        """The context's index for each entity."""
        self.own: dict[int, Floats] = {} if visitor is None else {0: visitor}
        """The context's vectors that are not as trained."""
        self.unknown: dict[str, list[str]] = {}
        """The ids that the model does not know. A missing entity has an empty list."""
        for column, name in enumerate(scorer.names):
            if name in columns:
                self._vary(column, name, columns[name])
            else:
                self._share(column, name, context.get(name))
        self.prefix = tuple(self.indices[: min((len(self.indices) - 1, *self.columns, *self.own))])
        self.state: Floats | None = None
        self.factors: Floats | None = None

    @classmethod
    def of_instances(cls, scorer: Scorer, context: Entities, instances: Sequence[dict[str, Any]]) -> "Batch":
        """An instance's own entities take the place of the context's."""
        if len(instances) == 1:  # all but the last entity are then a prefix
            context, last = {**context, **instances[0]}, scorer.names[-1]
            return cls(scorer, context, {last: [context.get(last)]}, 1)
        return cls(scorer, context, transpose(scorer, instances, context), len(instances))

    @property
    def probe_count(self) -> int:
        """How many rows `probes` has. It is 0 if the state is enough, or if every row needs the chain."""
        last, width = len(self.indices) - 1, self.scorer.width
        if len(self.columns) == 1:
            has_state = self.state is not None and len(self.prefix) == last
            return 0 if has_state or (last == 1 and last in self.columns) else 1
        return width + 1 if len(self.columns) == 2 and self.count > 2 * width else 0

    def probes(self) -> tuple[Floats, int, int]:
        """The arguments of the one call of `Scorer.factor` that scoring needs."""
        (vectors, start), (*others, column) = self.shared(), self.columns
        return pairs.probes(vectors, others[0] - start) if others else vectors[None], column, start

    def scores(self) -> Doubles:
        return self.scorer.link(self.raw())

    def raw(self) -> Doubles:
        if len(self.columns) == 1:
            ((column, values),) = self.columns.items()
            if values.texts is None:
                return self.scorer.tables[column].raw_scores(values.indices, self.factor())
        elif self.probe_count:
            return pairs.raw_scores(self.scorer.tables, self.columns, self._factors())
        return self.scorer.raw_rows(self.columns, self.count, *self.shared())

    def factor(self) -> Floats:
        """The factor of the one entity that varies."""
        if self.state is not None and len(self.prefix) == len(self.indices) - 1:
            return self.state
        # With no probe, this is the second of two entities, whose factor is the first one's vector.
        factor: Floats = (self._factors() if self.probe_count else self.shared()[0])[0]
        return factor

    def shared(self) -> tuple[Floats, int]:
        """The context as `Chain` takes it: its vectors from entity `start` on, and `start`."""
        start = 0 if self.state is None else len(self.prefix) - 1
        rows = [
            self.own[column]
            if column in self.own
            else self.scorer.tables[column].vectors[self.indices[column]]
            for column in range(start, len(self.indices))
        ]
        if self.state is not None:
            rows[0] = self.state
        return np.array(rows), start

    def _factors(self) -> Floats:
        return self.scorer.factor(*self.probes()) if self.factors is None else self.factors

    def _share(self, column: int, name: str, value: Any) -> None:
        table = self.scorer.tables[column]
        index = self.indices[column] = table.index(value)
        if index == UNKNOWN:
            self.unknown[name] = [] if value is None else spell([value], name)
            if table.entity.kind == "text" and value not in (None, ""):
                self.own.setdefault(column, table.gather(table.column([value]))[0])
        elif table.used and (slot := table.slots.item(index)):
            self.own.setdefault(column, table.changed[slot].copy())

    def _vary(self, column: int, name: str, values: Sequence[Any]) -> None:
        found = self.columns[column] = self.scorer.tables[column].column(values)
        if np.count_nonzero(found.indices) < len(values):
            strangers = dict.fromkeys(
                map(values.__getitem__, np.flatnonzero(found.indices == UNKNOWN).tolist())
            )
            strangers.pop(None, None)
            self.unknown[name] = list(dict.fromkeys(spell(list(strangers), name)))


def factor_together(batches: Sequence[Batch]) -> list[Floats]:
    """The `factors` of one scorer's batches. Those of one shape go through the chain in one call."""
    shapes: defaultdict[tuple[int, int, int], dict[int, Floats]] = defaultdict(dict)
    for place, batch in enumerate(batches):
        vectors, column, start = batch.probes()
        shapes[len(vectors), column, start][place] = vectors
    found: dict[int, Floats] = {}
    for (count, column, start), alike in shapes.items():
        factors = batches[0].scorer.factor(np.concatenate(list(alike.values())), column, start)
        found.update(zip(alike, factors.reshape(len(alike), count, -1), strict=True))
    return [found[place] for place in range(len(batches))]


def transpose(
    scorer: Scorer, rows: Sequence[dict[str, Any]], context: Entities
) -> Mapping[str, Sequence[Any]]:
    """A column for each name in any of the rows. A row without it takes the context's value."""
    if isinstance(rows, PackedRows):
        return rows.columns
    names: set[str] = set().union(*rows)
    _check_names(scorer, names)  # or rows that each bring a new name would take quadratic time
    return {name: list(map(dict.get, rows, repeat(name), repeat(context.get(name)))) for name in names}


def _check_names(scorer: Scorer, names: Iterable[str]) -> None:
    for name in names:
        scorer.model.column(name)
