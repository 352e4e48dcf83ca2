"""Click probabilities of rows that are shown together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs, Ragged, paired
from hir.attributes import Attributes
from hir.features import Features
from hir.jit import kernel
from hir.lists import ListTerms, Traits, design, list_starts
from hir.model import Link
from hir.score.scorer import Scorer
from hir.score.table import Column, Table

SIGMOID = Link(logistic=True)

_NUMBERS_AT_ONCE = 1 << 21
_NOTHING = np.empty(0, np.int32), np.empty(0, np.float32)


@dataclass(frozen=True)
class Shown:
    """Rows list by list, each list from the top down."""

    columns: Mapping[int, Column]
    starts: Longs
    features: Floats | None
    raw: Doubles | None = None
    """`[2, rows]`: the chain's raw scores in each row's slot and in the top one, if they are at hand."""

    def parts(self, terms: ListTerms) -> Iterator[tuple[slice, Self]]:
        """Runs of whole lists whose design matrices are small."""
        step = _NUMBERS_AT_ONCE // len(terms.coefficients) + 1
        cuts = np.unique(self.starts.searchsorted([*range(0, self.starts[-1], step), self.starts[-1]]))
        for first, last in pairwise(cuts):
            rows = slice(self.starts[first], self.starts[last])
            columns = {column: values.take(rows) for column, values in self.columns.items()}
            features = None if self.features is None else self.features[rows]
            raw = None if self.raw is None else self.raw[:, rows]
            yield rows, type(self)(columns, self.starts[first : last + 1] - rows.start, features, raw)

    def design(self, scorer: Scorer, terms: ListTerms) -> tuple[Doubles, Floats]:
        """The chain's logits, and the matrix of `hir.lists.design`."""
        count, ranked = int(self.starts[-1]), scorer.ranked
        on_top = {**self.columns, terms.position: Column(np.ones(count, np.int32))}
        both = self.columns, on_top
        raw = [scorer.raw_rows(each, count) for each in both] if self.raw is None else self.raw
        own, strengths = logits(scorer, raw[0]), np.ones((4, count), np.float32)
        strengths[1], strengths[2] = scorer.link(raw[1]), SIGMOID(own)
        queries = self.columns[terms.query].indices[self.starts[:-1]]
        strengths[3] = trained(terms.diversity, queries).repeat(np.diff(self.starts))
        blank = np.zeros((count, len(terms.feature_names)), np.float32)
        features = blank if self.features is None else terms.standardised(self.features)
        described = traits(scorer.tables[ranked], self.columns[ranked], terms)
        return own, design(terms, self.starts, features, strengths.T.copy(), described)

    def logits(self, scorer: Scorer, terms: ListTerms) -> tuple[Doubles, Doubles]:
        """The chain's logit for each row, and what its list adds."""
        chain, added = np.empty((2, self.starts[-1]))
        for rows, part in self.parts(terms):
            chain[rows], matrix = part.design(scorer, terms)
            added[rows] = matrix @ terms.coefficients
        centred = terms.position, terms.query, scorer.ranked
        for column, centres in zip(centred, terms.centres, strict=True):
            added -= trained(centres, self.columns[column].indices)
        return chain, added


def list_scores(
    scorer: Scorer, columns: Mapping[int, Column], lists: Indices, features: Floats | None = None
) -> Doubles:
    """The click probabilities of rows in any order, given the number of each one's list."""
    terms = scorer.model.weights.lists
    if terms is None:
        return scorer.link(scorer.raw_rows(columns, len(lists)))
    columns = {k: columns.get(k) or table.repeated(None, len(lists)) for k, table in enumerate(scorer.tables)}
    order = np.lexsort((columns[terms.position].indices, lists)).astype(np.int32)
    ordered = {column: values.take(order) for column, values in columns.items()}
    shown = Shown(ordered, list_starts(lists[order]), None if features is None else features[order])
    scores = np.empty(len(lists))
    scores[order] = SIGMOID(np.add(*shown.logits(scorer, terms)))
    return scores


def logits(scorer: Scorer, raw: Doubles) -> Doubles:
    return raw * scorer.link.scale + scorer.link.shift


def trained(values: Floats, indices: Indices) -> Floats:
    """Rows of a table that training made. An id that was added since takes the unknown id's."""
    return values.take(indices * (indices < len(values)), 0)


def traits(table: Table, column: Column, terms: ListTerms) -> Traits:
    units, rivals = _units(table.gather(column), terms.origin), trained(terms.rivals, column.indices)
    attributes = table.entity.attributes
    if attributes is None or not len(terms.groups):
        return Traits(units, rivals, np.zeros((len(units), 2), np.int64), *_NOTHING, terms.groups)
    features, rows = attributes.features, column.indices
    posted = table.filters.posted if table.filters else {}
    if posted and not posted.keys().isdisjoint(rows.tolist()):
        features = _as_posted(attributes, posted, rows.tolist())
        rows = np.arange(len(rows), dtype=np.int32)
    described = _select(features.rows.starts, features.rows.values, features.weights, rows, terms.groups)
    return Traits(units, rivals, *described, terms.groups)


def _as_posted(attributes: Attributes, posted: Mapping[int, dict[str, Any]], indices: list[int]) -> Features:
    """A row for each index, in which posted attributes replace the stored ones of the same name."""
    records = [dict(posted.get(index, {})) for index in indices]
    stored, new = attributes.features, attributes.featurize(records)
    owners = [np.arange(len(indices)).repeat(np.diff(new.rows.starts))]
    values, weights = [new.rows.values], [new.weights]
    for row, (index, record) in enumerate(zip(indices, records, strict=True)):
        if index < len(stored.rows):
            kept = attributes.row(index, attributes.columns.keys() - record.keys()) if record else None
            span = slice(*stored.rows.starts[index : index + 2])
            values.append(kept.rows.values if kept else stored.rows.values[span])
            weights.append(kept.weights if kept else stored.weights[span])
            owners.append(np.full(len(values[-1]), row))
    keys = paired(np.concatenate(owners), np.concatenate(values))
    order = keys.argsort()
    rows = Ragged(keys[order].searchsorted(np.arange(len(indices) + 1) << 32), keys[order].astype(np.int32))
    return Features(rows, np.concatenate(weights)[order], stored.width)


@kernel
def _select(
    starts: Longs, features: Indices, shares: Floats, rows: Indices, groups: Indices
) -> tuple[Longs, Indices, Floats]:
    """Some rows of a sparse matrix, with only the features that count."""
    room = size = 0
    for row in rows:
        room += starts[row + 1] - starts[row] if row < len(starts) - 1 else 0
    spans = np.empty((len(rows), 2), np.int64)
    kept, kept_shares = np.empty(room, np.int32), np.empty(room, np.float32)
    for i, row in enumerate(rows):
        spans[i, 0] = size
        if row < len(starts) - 1:
            for at in range(starts[row], starts[row + 1]):
                kept[size], kept_shares[size] = features[at], shares[at]
                size += groups[features[at]] > 0
        spans[i, 1] = size
    return spans, kept, kept_shares


@kernel
def _units(vectors: Floats, origin: Floats) -> Floats:
    units = np.empty((len(vectors), len(origin)), np.float32)
    for i in range(len(units)):
        square = np.float32(1e-12)
        for k in range(len(origin)):
            units[i, k] = vectors[i, k] - origin[k]
            square += units[i, k] * units[i, k]
        scale = np.float32(1) / np.sqrt(square)
        for k in range(len(origin)):
            units[i, k] *= scale
    return units
