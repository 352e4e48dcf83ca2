"""Searches of a whole catalogue: for the best scores, and for the nearest vectors."""

from typing import Any, NamedTuple

import numpy as np

from hir.arrays import Floats, Indices, Mask
from hir.errors import InputError
from hir.score import topk
from hir.score.filters import Filter
from hir.score.table import NO_INDICES, Table
from hir.values import spell
from hir.vocabulary import UNKNOWN

_SELECTIVE = 64  # a filter that keeps under one id in this many is cheaper to list than to test


class Rules(NamedTuple):
    """Which indices may be returned. See `topk`."""

    banned: Indices
    hidden: Mask
    allowed: Mask

    def admitted(self, size: int) -> Mask:
        """For a table with this many indices. The unknown one never is."""
        mask = ~self.hidden[:size]
        if len(self.allowed):
            mask &= self.allowed[:size]
        mask[UNKNOWN] = mask[self.banned[self.banned < size]] = False
        return mask


def shortlist(table: Table, factor: Floats, k: int, rules: Rules) -> Indices:
    """Sorted indices that include the k best that the rules admit."""
    catalogue, drift = table.catalogue, table.drift
    if len(rules.allowed) and (not catalogue or np.count_nonzero(rules.allowed) * _SELECTIVE < len(table)):
        return np.flatnonzero(rules.allowed).astype(np.int32)
    if catalogue is None or drift is None or not 0 < k * _SELECTIVE < len(table):
        return table.indices()
    arrays = catalogue.indices, catalogue.codes, catalogue.biases, catalogue.bounds
    moved = drift.rows, drift.blocks
    quick = rules
    if len(rules.banned) * _SELECTIVE > len(table):  # a heavy user's list is slow to search
        quick = Rules(NO_INDICES, rules.hidden, rules.admitted(len(table.entity)))
    found = topk.search(arrays, moved, table.vectors, table.changed, table.slots, factor, k, *quick)
    if table.added.count:
        added = table.indices()[len(table.entity) - 1 :]
        found = np.append(found, added[topk.best(table.raw_scores(added, factor), added, k, *rules)])
    return np.sort(found)


def similar(table: Table, value: Any, k: int, wanted: Filter | None = None) -> list[dict[str, Any]]:
    """The k other ids whose vectors point most nearly the same way. The score is the cosine."""
    name = table.entity.name
    if table.entity.edges is not None:
        raise InputError(f"{name} is a {table.entity.kind}, so it has no ids to compare")
    column = table.column([value])
    if column.indices[0] == UNKNOWN and column.texts is None:
        raise InputError(f"the model does not know {name} {spell([value], name)[0]!r:.60}")
    e = table.gather(column)[0, :-1]
    unit, indices = e / max(np.linalg.norm(e), np.float32(1e-30)), table.indices()
    cosines = topk.cosines(table.vectors, table.changed, table.slots, indices, unit)
    rows = topk.best(cosines, indices, k, column.indices, table.hidden, table.allowed(wanted))
    ids = table.ids(indices[rows].tolist())
    return [{"id": each, "score": score} for each, score in zip(ids, cosines[rows].tolist(), strict=True)]
