"""What the list terms record of a log before anything is fitted."""

from dataclasses import replace

import numpy as np

from hir.arrays import Doubles, Floats, Longs, paired
from hir.data.disk import slices
from hir.data.log import Log
from hir.lists import ATTRIBUTES, RELATIONS, STRENGTHS, ListTerms, list_starts

_PRIOR_PAIRS = 20  # a query's diversity is the usual one until it has about this many pairs of clicks


def likenesses(log: Log) -> int:
    attributes = log.entities[log.ranked].attributes
    return ATTRIBUTES + (int(attributes.groups().max()) if attributes else 0)


def blank_terms(log: Log, sample: Log, feature_names: list[str], vectors: Floats) -> ListTerms:
    """Terms that add nothing. `sample` holds some of the log's lists, and `vectors` are the ranked ones."""
    assert log.lists is not None
    ranked = log.entities[log.ranked]
    position = [entity.kind for entity in log.entities].index("position")
    query = _query(sample, position)
    pairs, longest, unfinished = [], 0, 0
    for part in slices(log.indices, log.lists):
        pairs.append(np.unique(_pairs(log.take(part), query)))
        sizes = np.diff(list_starts(log.lists[part]))
        sizes[0] += unfinished * (log.lists[part.start] == log.lists[part.start - 1])
        longest, unfinished = max(longest, int(sizes.max())), sizes[-1]
    groups = ranked.attributes.groups() if ranked.attributes else np.empty(0, np.int32)
    return replace(
        ListTerms.blank(position, min(longest, len(log.entities[position]) - 1)),
        query=query,
        pairs=np.unique(np.concatenate(pairs)),
        diversity=_diversity(sample, query),
        feature_names=feature_names,
        feature_scales=_scales(sample.list_features),
        origin=np.asarray(ranked.counts @ vectors[:, :-1] / ranked.counts.sum(), np.float32),
        groups=np.where(groups > 0, groups + ATTRIBUTES - 1, 0).astype(np.int32),
        features=np.zeros((2, len(feature_names)), np.float32),
        neighbours=np.zeros((RELATIONS, STRENGTHS, likenesses(log)), np.float32),
    )


def _pairs(log: Log, column: int) -> Longs:
    return paired(log.indices[:, column], log.indices[:, log.ranked])


def _query(log: Log, position: int) -> int:
    """Of the entities that a whole list shares, the one whose lists are most alike. Else the position."""
    assert log.lists is not None
    same_list, best, query = np.diff(log.lists) == 0, -1.0, position
    for column, entity in enumerate(log.entities):
        varies = np.count_nonzero(np.diff(log.indices[:, column])[same_list]) > 0.05 * same_list.sum()
        if column != log.ranked and entity.kind in ("id", "text") and not varies:
            same, pairs = _repeats(log, column, np.ones(len(log)))
            rows = np.bincount(log.indices[:, column], minlength=len(entity))
            if (alike := float(rows @ (same / np.maximum(pairs, 1)))) > best:
                best, query = alike, column
    return query


def _repeats(log: Log, column: int, counts: Doubles) -> tuple[Doubles, Doubles]:
    """For each index of an entity: its pairs of counted events on one ranked id, and all its pairs."""
    keys, cells = np.unique(_pairs(log, column), return_inverse=True)
    size, sums = len(log.entities[column]), np.bincount(cells, counts)
    totals = np.bincount(keys >> 32, sums, size)
    same = np.bincount(keys >> 32, sums * (sums - 1).clip(0), size).astype(np.float64)
    return same, totals * (totals - 1).clip(0)


def _diversity(log: Log, query: int) -> Floats:
    """From the chance that two of a query's clicks are on different ads."""
    clicks = log.target if log.weight is None else log.target * log.weight
    same, pairs = _repeats(log, query, clicks.astype(np.float64))
    trust, rows = pairs / (pairs + _PRIOR_PAIRS), log.indices[:, query]
    spread = 1 - same / pairs.clip(1e-9)
    shrunk = trust * (spread - (trust * spread)[rows].sum() / max(trust[rows].sum(), 1e-9))
    return np.asarray(shrunk / max(shrunk[rows].std(), 0.01), np.float32)


def _scales(features: Floats | None) -> Floats:
    if features is None:
        return np.empty((2, 0), np.float32)
    known = np.ma.masked_invalid(features.astype(np.float64))
    mean, deviation = known.mean(0).filled(0), known.std(0).filled(0)
    return np.array([mean, np.where(deviation > 1e-30, deviation, 1)], np.float32)
