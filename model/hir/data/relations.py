"""Reads side relations, whose entities share vocabularies with the log's and with each other's."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hir.arrays import Floats, Indices
from hir.data.ids import Ids
from hir.data.labels import missing_values
from hir.data.log import Log, with_counts
from hir.data.side import explode
from hir.entity import Entity
from hir.errors import InputError
from hir.options import Options
from hir.tables.block import Block
from hir.tables.cells import read_ids
from hir.tables.numbers import read_amounts
from hir.tables.read import Reader


@dataclass(frozen=True)
class DraftRelation:
    """A relation's rows in draft numbers."""

    types: dict[str, str]
    """The entity type of each column."""
    numbers: Indices
    target: Floats

    def finish(self, entities: dict[str, Entity], indices: dict[str, Indices]) -> Log:
        """`indices` has, for each type, the index of each draft number."""
        own = [replace(entities[kind], name=column) for column, kind in self.types.items()]
        rows = np.column_stack(
            [indices[kind][self.numbers[:, i]] for i, kind in enumerate(self.types.values())]
        )
        return Log("rating", with_counts(own, rows), len(own) - 1, rows, self.target)


def read_relation(name: str, options: Options, ids: dict[str, Ids], notes: list[str]) -> DraftRelation:
    """Adds to `ids` the ids, and the entity types, that the log lacks."""
    file = options.relations[name]
    types = {column: file.types.get(column, column) for column in file.entities}
    for kind in types.values():
        if kind not in ids and kind in (*options.entities, options.time, options.position):
            raise InputError(f"relation {name} cannot share {kind}: it holds numbers or times, not ids")
        ids.setdefault(kind, Ids())
    wanted = [*file.entities, *filter(None, [file.target])]
    numbers, targets = [], []
    for block in Reader(file.path, file, wanted, only_wanted=True, notes=notes):
        rows, columns = np.arange(len(block)), np.empty((len(block), 0), np.int32)
        for column, kind in types.items():
            kept, found = _cells(block, column, kind, rows, options)
            rows, columns = rows[kept], np.column_stack([columns[kept], ids[kind].keep(found)])
        if blank := len(block) - np.count_nonzero(np.bincount(rows)):
            notes.append(f"{block.origin}: skipped {blank:,} row(s) with a blank id")
        numbers.append(columns)
        targets.append(read_amounts(block, file.target)[rows] if file.target else np.ones(len(rows)))
    target = np.concatenate(targets).astype(np.float32)
    if not len(target):
        raise InputError(f"relation {name} has no rows")
    notes.append(f"relation {name}: {len(target):,} rows")
    return DraftRelation(types, np.concatenate(numbers), target)


def _cells(
    block: Block, column: str, kind: str, rows: np.ndarray, options: Options
) -> tuple[np.ndarray, list[str]]:
    """The ids in `rows`, each beside its place among them. An id of the log's is never split at `|`."""
    if kind in options.entities and not pa.types.is_nested(block[column].type):
        spelt, codes = read_ids(block, column, missing_values(options, kind))
        found = np.array(spelt, object)[codes[rows]]
        kept = np.flatnonzero(found != "")
        return kept, found[kept].tolist()
    return explode(block[column].take(rows), column)
