"""The two requests about whole lists: score given ones, or choose one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hir.arrays import Doubles, Floats, Indices
from hir.errors import InputError
from hir.lists import ListTerms, places
from hir.score.arrange import Offer, arrange
from hir.score.batch import Entities
from hir.score.lists import list_scores, logits, trained, traits
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.score.table import Column

MAX_SLOTS = 100
SHORTLIST = 256  # of more candidates, only the best in the top slot are searched


class Yields:
    """The click probabilities and the expected clicks of given lists of ids or objects."""

    def __init__(self, scorer: Scorer, context: Entities, lists: Sequence[Sequence[Any]]) -> None:
        self.terms = terms = _terms(scorer)
        sizes = list(map(len, lists))
        if max(sizes, default=0) > terms.longest:
            raise InputError(f"a list has {max(sizes):,} slots, and the log's longest had {terms.longest:,}")
        self.starts = np.cumsum([0, *sizes])
        self.context, self.features = _split(scorer, terms, context)
        self.batch = Ranking(scorer, self.context, [each for shown in lists for each in shown]).batch

    def results(self) -> list[dict[str, Any]]:
        scorer, count = self.batch.scorer, self.batch.count
        lists = np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))
        columns = {
            k: self.batch.columns.get(k) or table.repeated(self.context.get(table.entity.name), count)
            for k, table in enumerate(scorer.tables)
        }
        columns[self.terms.position] = Column(places(self.starts)[0].astype(np.int32) + 1)
        scores = list_scores(scorer, columns, lists, self.features.repeat(count, 0)).tolist()
        each = (scores[start:end] for start, end in pairwise(self.starts.tolist()))
        return [{"scores": shown, "yield": float(sum(shown))} for shown in each]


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
        self.terms = terms = _terms(scorer)
        self.slots = min(terms.longest, MAX_SLOTS if max_slots is None else max_slots)
        if not 1 <= self.slots <= MAX_SLOTS:
            raise InputError(f"max_slots must be from 1 to {MAX_SLOTS}, not {max_slots}")
        context, self.features = _split(scorer, terms, context)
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
        scorer, position, ranked = self.batch.scorer, self.terms.position, self.ranking.column
        shared, start = self.batch.shared()
        if len(columns) == 1 and columns[ranked].texts is None:
            vectors = shared[None].repeat(slots, 0)
            vectors[:, position - start] = scorer.tables[position].gather(
                Column(np.arange(1, slots + 1, dtype=np.int32))
            )
            table, indices = scorer.tables[ranked], columns[ranked].indices
            return np.array(
                [table.raw_scores(indices, each) for each in scorer.factor(vectors, ranked, start)]
            )
        places, rows = np.indices((slots, count), np.int32).reshape(2, -1)
        columns = {column: values.take(rows) for column, values in columns.items()} | {
            position: Column(places + 1)
        }
        return scorer.raw_rows(columns, len(rows), shared, start).reshape(slots, count)


def warm(scorer: Scorer) -> None:
    """Run both kinds of search once, if the model can choose lists."""
    if scorer.model.task == "click" and any(entity.kind == "position" for entity in scorer.model.entities):
        candidates = list(map(str, range(SHORTLIST)))
        for count in 1, len(candidates):
            Slate(scorer, {}, candidates[:count], max_slots=3).choose()
        Yields(scorer, {}, [candidates[:1]]).results()


def _terms(scorer: Scorer) -> ListTerms:
    """A model that knows positions but no lists gets terms that add nothing."""
    model = scorer.model
    if model.weights.lists:
        return model.weights.lists
    for column, entity in enumerate(model.entities):
        if entity.kind == "position" and model.task == "click":
            return ListTerms.blank(column, len(entity) - 1)
    raise InputError("lists need a click model that was trained with --position, and this is not one")


def _split(scorer: Scorer, terms: ListTerms, context: Entities) -> tuple[Entities, Floats]:
    """The context's entities, and a row with the list's own columns. One that is left out is NaN."""
    features = np.full((1, len(terms.feature_names)), np.nan, np.float32)
    for column, name in enumerate(terms.feature_names):
        if (value := context.get(name)) is not None:
            if (
                isinstance(value, bool)
                or not isinstance(value, int | float | np.integer | np.floating)
                or not -1e38 < value < 1e38
            ):
                raise InputError(f"{name} must be a finite number, not {value!r:.60}")
            features[0, column] = value
    others = {*terms.feature_names} - {*scorer.names} | {scorer.names[terms.position]}
    return {name: value for name, value in context.items() if name not in others}, features
