"""A request to choose a list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hir.arrays import Doubles, Indices
from hir.errors import InputError
from hir.score.arrange import Offer, arrange
from hir.score.batch import Entities
from hir.score.lists import logits, trained, traits
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.score.slots import slot_factors, split_context, terms_of
from hir.score.table import Column

MAX_SLOTS = 100
SHORTLIST = 256  # of more candidates, only the best in the top slot are searched


class Slate:
    """Chooses which candidates to show, in what order and how many, for the most clicks or revenue.

    Between building this and calling `choose`, a cache may set `batch.state`.
    """

    def __init__(
        self,
        scorer: Scorer,
        context: Entities,
        candidates: Sequence[Any],
        bids: Sequence[float] | None = None,
        max_slots: int | None = None,
    ) -> None:
        self.terms = terms = terms_of(scorer)
        self.slots = min(terms.longest, MAX_SLOTS if max_slots is None else max_slots)
        if not 1 <= self.slots <= MAX_SLOTS:
            raise InputError(f"max_slots must be from 1 to {MAX_SLOTS}, not {max_slots}")
        context, self.features = split_context(scorer, terms, context)
        self.ranking = Ranking(scorer, context, candidates, bids=bids)
        self.batch = self.ranking.batch
        self.batch.prefix = self.batch.prefix[: terms.position]

    def choose(self) -> dict[str, Any]:
        ranking, rows = self.ranking, self._shortlist()
        if not len(rows):
            return {"slate": [], "yield": 0.0} | ({} if ranking.bids is None else {"value": 0.0})
        columns = {column: values.take(rows) for column, values in self.batch.columns.items()}
        bids = np.ones(len(rows)) if ranking.bids is None else ranking.bids[rows]
        offer = self._offer(columns, bids)
        order, scores = arrange(offer, traits(ranking.table, columns[ranking.column], self.terms))
        ids = ranking.spelt(rows[order], self.batch.columns[ranking.column].indices)
        positions = self.batch.scorer.tables[self.terms.position].entity.edges
        assert positions is not None
        slate = [
            {"id": each, "position": int(position), "score": score}
            for each, position, score in zip(ids, positions, scores.tolist(), strict=False)
        ]
        result = {"slate": slate, "yield": sum(scores.tolist())}
        if ranking.bids is not None:
            values = (bids[order] * scores).tolist()
            for slot, value in zip(slate, values, strict=True):
                slot["value"] = value
            result["value"] = sum(values)
        return result

    def _shortlist(self) -> Indices:
        """The rows that may be shown: each id once, and none that is hidden."""
        indices = self.batch.columns[self.ranking.column].indices
        if len(indices) <= SHORTLIST and len(set(indices.tolist())) == len(indices):
            return np.flatnonzero(~self.ranking.table.hidden.take(indices)).astype(np.int32)
        return np.sort(self.ranking.best(SHORTLIST))

    def _offer(self, columns: dict[int, Column], bids: Doubles) -> Offer:
        terms, scorer, indices = self.terms, self.batch.scorer, columns[self.ranking.column].indices
        raw = self._raw(columns, min(self.slots, len(bids)), len(bids))
        own_query = columns.get(terms.query)
        query = (
            own_query.indices if own_query else np.array(self.batch.indices[terms.query], np.int32, ndmin=1)
        )
        by_position, by_query, by_id = terms.centres
        by_slot = -by_position[1 : len(raw) + 1]
        if terms.feature_names:
            top, lower = terms.features @ terms.standardised(self.features[0])
            by_slot[0] += top
            by_slot[1:] += lower
        alone = logits(scorer, raw) + by_slot[:, None] - (trained(by_query, query) + trained(by_id, indices))
        weights = terms.neighbours[:, :3].copy()
        weights[:, 0] += trained(terms.diversity, query)[0] * terms.neighbours[:, 3]
        return Offer(
            alone.astype(np.float32),
            scorer.link(raw).astype(np.float32),
            (bids / (bids.max() or 1)).astype(np.float32),
            terms.cells,
            weights.reshape(-1, weights.shape[2]),
        )

    def _raw(self, columns: dict[int, Column], slots: int, count: int) -> Doubles:
        """The chain's raw scores, `[slots, candidates]`."""
        batch, position = self.batch, self.terms.position
        if (factors := slot_factors(batch, position, slots)) is not None:
            table, indices = self.ranking.table, columns[self.ranking.column].indices
            return np.array([table.raw_scores(indices, each) for each in factors])
        places, rows = np.indices((slots, count), np.int32).reshape(2, -1)
        every = {column: values.take(rows) for column, values in columns.items()}
        every[position] = Column(places + 1)
        return batch.scorer.raw_rows(every, len(rows), *batch.shared()).reshape(slots, count)
