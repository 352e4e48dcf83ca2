"""Reads rows for a trained model to score, by the rules that it was trained with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

import numpy as np
import pyarrow as pa

from hir.arrays import Floats, Indices
from hir.data.ids import Ids
from hir.data.labels import read_list_features, read_positions, read_target
from hir.data.lists import read_list_ids, share_totals
from hir.entity import Entity
from hir.model import Model
from hir.options import FileFormat, Options
from hir.tables.block import Block, join_blocks
from hir.tables.cells import read_ids
from hir.tables.numbers import read_measures
from hir.tables.read import Reader, Source
from hir.tables.times import Times, moment


@dataclass(frozen=True)
class Coded:
    """An entity's value in each row."""

    values: list[Any]
    """The distinct ones, ready for `Entity.encode`: ids, floats or datetimes, and None for a blank."""
    codes: Indices
    """Which of them each row has."""


@dataclass(frozen=True)
class Rows:
    """Input rows in their order, and what a model needs of them."""

    table: pa.Table
    columns: dict[str, Coded]
    """For the entities whose columns are there."""
    target: Floats | None = None
    """For ranking, 1 marks the positives and 0 the rest."""
    weight: Floats | None = None
    lists: Indices | None = None
    """Which list each row is in. A list's rows need not be adjacent."""
    list_features: Floats | None = None

    def __len__(self) -> int:
        return int(self.table.num_rows)


def read_rows(source: Source, model: Model, file_format: FileFormat, labelled: bool) -> Rows:
    """`file_format` describes this source. The training files' format helps only where it is needed."""
    options = Options.model_construct(**model.options)
    wanted = [*model.names, *filter(None, [options.target, options.weight, options.list_column])]
    blocks = list(Reader(source, file_format, wanted, usual=options))
    present = {name for name in wanted if any(name in block for block in blocks)}
    entities = [entity for entity in model.entities if entity.name in present]
    columns = {entity.name: _column(entity, blocks, options, file_format) for entity in entities}
    rows = Rows(join_blocks(blocks), columns)
    if labelled:
        # Where a ranking model's file has no target, every row is a positive.
        optional = {"weight": options.weight, "target": options.target if model.task == "ranking" else None}
        absent = {option: None for option, name in optional.items() if name and name not in present}
        read = (read_target(block, options.model_copy(update=absent), model.task) for block in blocks)
        targets, weights = zip(*read, strict=True)
        weight = None if weights[0] is None else np.concatenate(weights)
        rows = replace(rows, target=np.concatenate(targets), weight=weight)
    if options.list_column and (options.list_column in present or (labelled and options.list_totals)):
        rows = _with_lists(rows, blocks, options.list_column, options)
    return rows


def _with_lists(rows: Rows, blocks: Sequence[Block], name: str, options: Options) -> Rows:
    lists, target, features = _ids(blocks, lambda block: read_list_ids(block, name)), rows.target, None
    if options.list_totals and target is not None:
        target = share_totals(target, lists.codes, pa.array(lists.values))
    if options.list_features:
        features = np.concatenate([read_list_features(block, options.list_features) for block in blocks])
    return replace(rows, target=target, lists=lists.codes, list_features=features)


def _column(entity: Entity, blocks: Sequence[Block], options: Options, file_format: FileFormat) -> Coded:
    name, missing = entity.name, entity.missing
    if entity.kind in ("id", "text"):
        return _ids(blocks, lambda block: read_ids(block, name, missing))
    times = Times(name, blocks, file_format.time_format, options.time_format)
    readers = {
        "time": lambda block: times.read(block, blanks=True),
        "position": lambda block: read_positions(block, name),
        "number": lambda block: read_measures(block, name, missing),
    }
    numbers, codes = np.unique(np.concatenate(list(map(readers[entity.kind], blocks))), return_inverse=True)
    convert = moment if entity.kind == "time" else float
    values = [None if isnan(number) else convert(number) for number in numbers.tolist()]
    return Coded(values, codes.astype(np.int32))


def _ids(blocks: Sequence[Block], read: Callable[[Block], tuple[list[str], Indices]]) -> Coded:
    ids = Ids()
    codes = np.concatenate([ids.number(spelt)[codes] for spelt, codes in map(read, blocks)])
    values = [each or None for each in ids.spelt()]
    return Coded(values, codes) if (codes == 0).any() else Coded(values[1:], codes - 1)
