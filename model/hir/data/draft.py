"""The one pass over a log's files, which leaves its columns on disk as numbers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hir.arrays import Doubles, Indices
from hir.data.disk import Arrays, Spools, slices
from hir.data.ids import Ids
from hir.data.labels import declared_task, missing_values, read_list_features, read_positions, read_target
from hir.data.lists import ListOrder
from hir.entity import Kind
from hir.errors import InputError
from hir.options import Options, Task
from hir.tables.block import Block
from hir.tables.cells import read_ids
from hir.tables.numbers import read_measures
from hir.tables.read import Reader, Source
from hir.tables.times import Times


@dataclass(frozen=True)
class Draft:
    """A log whose vocabularies are not final."""

    task: Task
    columns: Arrays
    """For each entity, its draft numbers or, where it has steps, its values."""
    arrays: Arrays
    """The other fields of a `Log`."""
    lists: ListOrder | None

    def check_target(self, options: Options) -> None:
        """Refuse a log that nothing can be learned from."""
        target, weight = self.arrays["target"], self.arrays.get("weight")
        if weight is not None and not any(weight[part].any() for part in slices(weight)):
            raise InputError(f"{options.weight or options.impressions} is 0 in every row")
        if self.task == "rating":
            return
        if not any((target[part] > 0).any() for part in slices(target)):
            least = "above 0" if options.positive_from is None else f"of {options.positive_from:g} or more"
            raise InputError(f"the log has no positives: no row has a {options.target} {least}")
        clicks = self.task == "click" and not options.list_totals
        if clicks and all((target[part] == 1).all() for part in slices(target)):
            raise InputError(
                f"{options.target} is a click in every row, and a click model needs non-clicks too;"
                " to rank from positives alone, leave out --target"
            )


def read_draft(
    source: Source,
    options: Options,
    kinds: dict[str, Kind],
    ids: dict[str, Ids],
    scratch: Path,
    notes: list[str],
) -> Draft:
    others = [options.target, options.weight, options.impressions, options.time, options.list_column]
    wanted = [*kinds, *filter(None, others), *options.list_features]
    reader = Reader(source, options, wanted, only_wanted=True, notes=notes)
    times = Times(options.time, replace(reader, notes=[]), options.time_format) if options.time else None
    lists = ListOrder(options.list_column, scratch) if options.list_column else None
    column_spools, array_spools = Spools(scratch), Spools(scratch)
    for block in reader:
        for name in wanted:
            block.find(name)
        arrays = _read_arrays(block, options, times)
        columns: Arrays = {
            name: arrays["time"] if kind == "time" else _read_column(block, name, kind, ids, options)
            for name, kind in kinds.items()
        }
        if lists:
            lists.add(block, columns[options.position] if options.position else None)
        column_spools.add(columns)
        array_spools.add(arrays)
    arrays = array_spools.finish()
    if not len(arrays["target"]):
        raise InputError(f"{block.origin} has no rows")
    return Draft(declared_task(options) or _infer_task(arrays), column_spools.finish(), arrays, lists)


def _read_arrays(block: Block, options: Options, times: Times | None) -> Arrays:
    target, weight = read_target(block, options, declared_task(options))
    arrays = {
        "target": target,
        "weight": weight,
        "time": times.read(block) if times else None,
        "list_features": read_list_features(block, options.list_features) if options.list_features else None,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _read_column(
    block: Block, name: str, kind: Kind, ids: dict[str, Ids], options: Options
) -> Doubles | Indices:
    if kind == "position":
        return read_positions(block, name)
    if kind == "number":
        return read_measures(block, name, missing_values(options, name))
    spelt, codes = read_ids(block, name, missing_values(options, name))
    return ids[name].number(spelt)[codes]


def _infer_task(arrays: Arrays) -> Task:
    target = arrays["target"]
    for labels in (0, 1), (-1, 1):
        if all(np.isin(target[part], labels).all() for part in slices(target)):
            return "click"
    return "rating"
