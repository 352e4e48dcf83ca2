"""A request to score given lists."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hir.arrays import Doubles, Indices
from hir.errors import InputError
from hir.lists import places
from hir.score.batch import Entities
from hir.score.lists import SIGMOID, Shown
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.score.slots import slot_factors, split_context, terms_of
from hir.score.table import Column


class Yields:
    """The click probabilities and the expected clicks of given lists of ids or objects."""

    def __init__(self, scorer: Scorer, context: Entities, lists: Sequence[Sequence[Any]]) -> None:
        self.terms = terms = terms_of(scorer)
        sizes = list(map(len, lists))
        if max(sizes, default=0) > terms.longest:
            raise InputError(f"a list has {max(sizes):,} slots, and the log's longest had {terms.longest:,}")
        self.starts = np.cumsum([0, *sizes])
        self.context, self.features = split_context(scorer, terms, context)
        self.batch = Ranking(scorer, self.context, [each for shown in lists for each in shown]).batch

    def results(self) -> list[dict[str, Any]]:
        scorer, count, starts = self.batch.scorer, self.batch.count, np.unique(self.starts)
        slots = places(starts)[0].astype(np.int32)
        columns = {
            k: self.batch.columns.get(k) or table.repeated(self.context.get(table.entity.name), count)
            for k, table in enumerate(scorer.tables)
        }
        columns[self.terms.position], raw = Column(slots + 1), self._raw(slots)
        if scorer.model.weights.lists:
            shown = Shown(columns, starts, self.features.repeat(count, 0), raw)
            scores = SIGMOID(np.add(*shown.logits(scorer, self.terms))).tolist()
        else:
            scores = scorer.link(scorer.raw_rows(columns, count) if raw is None else raw[0]).tolist()
        each = (scores[start:end] for start, end in pairwise(self.starts.tolist()))
        return [{"scores": own, "yield": float(sum(own))} for own in each]

    def _raw(self, slots: Indices) -> Doubles | None:
        """`Shown.raw` at a dot product each, where the rows are bare ids."""
        factors = slot_factors(self.batch, self.terms.position, slots.max(initial=0) + 1)
        if factors is None:
            return None
        ranked = self.batch.scorer.ranked
        table, indices = self.batch.scorer.tables[ranked], self.batch.columns[ranked].indices
        raw = np.tile(table.raw_scores(indices, factors[0]), (2, 1))
        by_slot = np.split(slots.argsort(kind="stable"), np.bincount(slots).cumsum()[:-1])
        for rows, factor in zip(by_slot[1:], factors[1:], strict=True):
            raw[0, rows] = table.raw_scores(indices[rows], factor)
        return raw
