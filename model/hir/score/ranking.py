"""One ranking request: which candidates may be returned, and in what order."""

from collections.abc import Sequence
from random import random
from typing import Any

import numpy as np

from hir.arrays import Doubles, Floats, Indices
from hir.errors import InputError
from hir.packed import PackedRows
from hir.score import topk
from hir.score.batch import Batch, Entities, transpose
from hir.score.filters import Filter
from hir.score.scorer import Scorer
from hir.score.search import Rules, shortlist
from hir.score.table import NO_INDICES
from hir.values import spell
from hir.vocabulary import UNKNOWN

Result = dict[str, Any]


class Ranking:
    """Candidates are ids or objects of entities; None stands for the whole catalogue.

    Between building this and calling `results`, a cache may fill in `batch`.
    """

    __slots__ = ("batch", "bids", "column", "exclude", "ids", "rules", "table")

    def __init__(
        self,
        scorer: Scorer,
        context: Entities,
        candidates: Sequence[Any] | None = None,
        *,
        entity: str | None = None,
        exclude: Sequence[Any] = (),
        exclude_seen: bool = False,
        filter: Filter | None = None,  # noqa: A002 - the request's field
        bids: Sequence[float] | None = None,
        visitor: Floats | None = None,
    ) -> None:
        name = entity or scorer.model.ranked
        self.column = scorer.columns[name] if name in scorer.columns else scorer.model.column(name)
        self.table = table = scorer.tables[self.column]
        if table.entity.edges is not None and candidates is None:
            raise InputError(f"{name} is a {table.entity.kind} and has no catalogue: give candidates")
        self.batch, ids = _batch(scorer, context, candidates or (), name, visitor)
        self.ids = None if candidates is None else ids
        nameless = name in self.batch.unknown or table.entity.edges is not None
        if nameless and (None in ids or "" in self.batch.unknown.get(name, ())):
            raise InputError(f"a candidate has no {name}")
        self.bids = None if bids is None else _checked(bids, candidates, scorer.model.task)
        self.exclude = set(spell(exclude, name)) if exclude and nameless else None
        """For ids that share an index with others, so that the rules cannot ban them."""
        banned = table.seen(self.batch.indices[0]) if exclude_seen else NO_INDICES
        if exclude and table.entity.edges is None:
            excluded = table.encode(exclude)
            banned = np.union1d(banned, excluded[excluded != UNKNOWN])
        self.rules = Rules(banned, table.hidden, table.allowed(filter))

    def results(self, k: int, explore: float | None = None) -> list[Result]:
        """The k best, each once. With probability `explore`, k at random."""
        shuffled = explore is not None and random() < explore
        indices, raw = self.scored(k, whole=shuffled)
        keys = self._keys(raw)
        rows, ids = self._distinct(keys, indices, k)
        if explore is not None:
            rows, propensities = self._explore(rows, keys, indices, explore, shuffled)
            ids = self.spelt(rows, indices)
        scores = self.batch.scorer.link(raw.take(rows)).tolist()
        results: list[Result] = [
            {"id": each, "score": score} for each, score in zip(ids, scores, strict=True)
        ]
        if self.bids is not None:
            _add(results, "value", keys.take(rows))
        if explore is not None:
            _add(results, "propensity", propensities)
        return results

    def best(self, k: int) -> Indices:
        """The rows of the k best candidates."""
        indices, raw = self.scored(k)
        return self._distinct(self._keys(raw), indices, k)[0]

    def scored(self, k: int, whole: bool = False) -> tuple[Indices, Doubles]:
        """Indices and raw scores: of the candidates, or of a part of the catalogue that holds its k best."""
        if self.ids is not None:
            return self.batch.columns[self.column].indices, self.batch.raw()
        factor = self.batch.factor()
        indices = self.table.indices() if whole else shortlist(self.table, factor, k, self.rules)
        return indices, self.table.raw_scores(indices, factor)

    def spelt(self, rows: Indices, indices: Indices) -> list[str]:
        """The ids in some rows of the indices that `scored` gives."""
        if self.ids is None:
            return self.table.ids(indices.take(rows).tolist())
        return list(map(str, map(self.ids.__getitem__, rows.tolist())))

    def _keys(self, raw: Doubles) -> Doubles:
        """What to order by. Raw scores tell apart what the link would round or clip to one value."""
        keys = raw if self.bids is None else self.bids * self.batch.scorer.link(raw)
        if self.exclude and self.ids:
            keys = np.where(list(map(self.exclude.__contains__, map(str, self.ids))), -np.inf, keys)
        return keys

    def _distinct(self, keys: Doubles, indices: Indices, k: int) -> tuple[Indices, list[str]]:
        """The rows and ids of the k best. Of the rows with one id, the best stands for it."""
        wanted = k
        while True:
            rows = topk.best(keys, indices, wanted, *self.rules)
            ids = self.spelt(rows, indices)
            if len(set(ids)) == len(ids) <= k:
                return rows, ids
            firsts = sorted(dict(zip(ids[::-1], range(len(ids))[::-1], strict=True)).values())[:k]
            if len(firsts) == k or len(rows) < wanted:
                return rows[firsts], [ids[first] for first in firsts]
            wanted *= 4

    def _explore(
        self, best: Indices, keys: Doubles, indices: Indices, chance: float, shuffled: bool
    ) -> tuple[Indices, Doubles]:
        """The rows to show. A result is at its rank by luck or, if it is the best there, also by merit."""
        if self.ids is not None:
            pool = np.zeros(len(keys), np.bool_)
            pool[self._distinct(keys, indices, len(keys))[0]] = True
        else:  # if shuffled, the rows are the whole catalogue's
            pool = self.rules.admitted(len(indices) + 1 if shuffled else len(self.table))[1:]
        shown = best
        if shuffled:
            shown = np.random.default_rng().choice(pool.nonzero()[0], len(best), False).astype(np.int32)
        return shown, chance / (int(np.count_nonzero(pool)) or 1) + (1 - chance) * (shown == best)


def _batch(
    scorer: Scorer, context: Entities, candidates: Sequence[Any], name: str, visitor: Floats | None
) -> tuple[Batch, Sequence[Any]]:
    """The candidates as a batch, and their ids. Bare ids are tried first, as a test of each one is slow."""
    if not isinstance(candidates, PackedRows):
        try:
            return Batch(scorer, context, {name: candidates}, len(candidates), visitor), candidates
        except InputError:
            if not any(isinstance(each, dict) for each in candidates):
                raise
        candidates = [each if isinstance(each, dict) else {name: each} for each in candidates]
    columns = {name: [None] * len(candidates), **transpose(scorer, candidates, {**context, name: None})}
    return Batch(scorer, context, columns, len(candidates), visitor), columns[name]


def _checked(bids: Sequence[float], candidates: Sequence[Any] | None, task: str) -> Doubles:
    if task != "click":
        raise InputError(f"bids need a click model, and this is a {task} model")
    if candidates is None or len(bids) != len(candidates):
        raise InputError(f"bids need one number per candidate: got {len(bids)} for {len(candidates or ())}")
    values = np.array(bids, np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("bids must be finite and not negative")
    return values


def _add(results: list[Result], field: str, values: Doubles) -> None:
    for result, value in zip(results, values.tolist(), strict=True):
        result[field] = value
