"""Holds out validation rows that resemble what the model will be asked later."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hir.arrays import Doubles, Indices, Longs, ranges
from hir.data.disk import Spools, release, slices
from hir.data.log import Log, with_counts
from hir.entity import Entity

_SHARE, _MOST, _FEWEST = 0.1, 200_000, 2
_SMALL_CONTEXT = 10  # rows. Contexts that are smaller on average, such as tag posts, come and go whole


def split(log: Log, seed: int, scratch: Path) -> tuple[Log, Log]:
    """The training and the validation rows. A tiny log has none of the second.

    Both carry the training rows' counts and no `seen`, so neither tells a trainer of held-out rows.
    """
    held = _held_rows(log, np.random.default_rng(seed))
    if 2 * len(held) > len(log):
        held = held[:0]
    spools, taken = Spools(scratch), []
    for part in slices(*log.arrays.values()):
        rows = log.take(part)
        kept = np.ones(len(rows), bool)
        kept[held[slice(*held.searchsorted([part.start, part.stop]))] - part.start] = False
        taken.append(rows.take(~kept).arrays)
        spools.add({name: array.compress(kept, 0) for name, array in rows.arrays.items()})
    arrays = spools.finish()
    entities = [replace(entity, seen=None) for entity in with_counts(log.entities, arrays["indices"])]
    training = replace(log, entities=entities, **arrays)
    arrays = {name: np.concatenate([each[name] for each in taken]) for name in arrays}
    for column, entity in enumerate(entities):
        arrays["indices"][:, column] = _as_served(entity, log)[arrays["indices"][:, column]]
    return training, replace(log, entities=entities, relations={}, **arrays)


def _held_rows(log: Log, random: np.random.Generator) -> Longs:
    """Ascending row numbers."""
    size = min(int(_SHARE * len(log)), _MOST)
    if size < _FEWEST:
        return np.empty(0, np.int64)
    if log.time is not None:
        rows = _latest(log.time, size, random)
        return rows if log.lists is None else _whole_lists(log.lists, np.unique(log.lists[rows]))
    if log.lists is not None:
        count = int(log.lists[-1]) + 1
        chosen = random.choice(count, -(-count * size // len(log)), replace=False)
        return _whole_lists(log.lists, np.sort(chosen).astype(np.int32))
    if log.task == "ranking" and len(log.entities) > 2:
        rows, contexts = _whole_contexts(log, size / len(log), random)
        if size / 2 <= len(rows) <= min(_SMALL_CONTEXT * contexts, 2 * size):
            return rows
    return np.sort(random.choice(len(log), size, replace=False))


def _latest(time: Doubles, size: int, random: np.random.Generator) -> Longs:
    """Rows of one time stay together, unless they are too many: then chance picks among them."""
    most = min(len(time) // 2, 2 * _MOST)
    latest = np.empty(0)
    for part in slices(time):
        latest = np.sort(np.concatenate([latest, time[part]]))[-size:]
    later = sum(int((time[part] > latest[0]).sum()) for part in slices(time))
    tied = sum(int((time[part] == latest[0]).sum()) for part in slices(time))
    chance = 1.0 if later + tied <= most else (size - later) / tied
    rows = []
    for part in slices(time):
        lucky = (time[part] == latest[0]) & (random.random(len(time[part])) < chance)
        rows.append(np.flatnonzero((time[part] > latest[0]) | lucky) + part.start)
    return np.concatenate(rows)


def _whole_lists(lists: Indices, chosen: Indices) -> Longs:
    starts = lists.searchsorted(chosen)
    sizes = lists.searchsorted(chosen, "right") - starts
    release(lists)
    return ranges(starts, sizes)


def _whole_contexts(log: Log, share: float, random: np.random.Generator) -> tuple[Longs, int]:
    """The rows of a share of the contexts, picked by a hash, and the number of those contexts."""
    mixers = random.integers(0, 2**64, len(log.entities), np.uint64) | np.uint64(1)
    rows, hashes = [], []
    for part in slices(log.indices):
        mixed: NDArray[np.uint64] = np.zeros(len(log.indices[part]), np.uint64)
        for column in set(range(len(mixers))) - {log.ranked}:
            mixed = (mixed + log.indices[part, column].astype(np.uint64) + mixers[column]) * mixers[column]
            mixed ^= mixed >> np.uint64(32)
        picked = np.flatnonzero(mixed * mixers[log.ranked] < np.uint64(share * 2**64))
        rows.append(picked + part.start)
        hashes.append(mixed[picked])
    return np.concatenate(rows), len(np.unique(np.concatenate(hashes)))


def _as_served(entity: Entity, log: Log) -> Indices:
    """For each index, the one that a model of the training rows alone would use in its place."""
    known = entity.counts > 0
    known[: log.inherited.get(entity.name, 0)] = True
    indices = np.arange(len(entity), dtype=np.int32)
    if entity.edges is not None:  # the step before stands in, or else the first
        known[0] = False
        steps = np.maximum(np.maximum.accumulate(indices * known), np.argmax(known))
        return np.where(indices > 0, steps, 0).astype(np.int32)
    if entity.attributes is not None:
        known |= np.diff(entity.attributes.features.rows.starts) > 1
    for relation in log.relations.values():
        for other in relation.entities:
            if other.vocabulary is entity.vocabulary:
                known |= other.counts > 0
    return indices * known
