"""Reads what a row says besides its ids: the target, the weight, the slot and the columns of its list."""

import numpy as np

from hir.arrays import Doubles, Floats
from hir.options import Options, Task
from hir.tables.block import Block
from hir.tables.numbers import read_amounts


def declared_task(options: Options) -> Task | None:
    """The task, if the options settle it without a look at the target."""
    if options.task:
        return options.task
    if options.target is None or options.positive_from is not None:
        return "ranking"
    return "click" if options.impressions or options.list_totals else None


def read_target(block: Block, options: Options, task: Task | None) -> tuple[Floats, Floats | None]:
    """The target and the weight. For ranking, the target is 1 for a positive and 0 for any other row."""
    shown = _counts(block, options.impressions) if options.impressions else None
    weight = _counts(block, options.weight) if options.weight else None
    if shown is not None:
        weight = shown if weight is None else weight * shown
    if options.target is None:
        target: Doubles = np.ones(len(block))
    elif task == "click":
        target = _click_rates(block, options.target, shown, options.list_totals)
    else:
        target = read_amounts(block, options.target)
        if task == "ranking":
            least = options.positive_from
            positive = target > 0 if least is None else target.astype(np.float32) >= np.float32(least)
            target = positive.astype(np.float64)
    return target.astype(np.float32), None if weight is None else weight.astype(np.float32)


def read_list_features(block: Block, names: list[str]) -> Floats:
    """NaN stands for a blank, and for a column that is not there."""
    blank = np.full(len(block), np.nan)
    columns = [read_amounts(block, name, blanks=True) if name in block else blank for name in names]
    return np.column_stack(columns).astype(np.float32)


def read_positions(block: Block, name: str) -> Doubles:
    slots = read_amounts(block, name, blanks=True)
    block.refuse(name, slots > np.floor(slots), "is no position: it must be an integer")
    return slots


def missing_values(options: Options, name: str) -> list[str]:
    """The values that stand for no id of this entity."""
    return [each.removeprefix(f"{name}=") for each in options.missing if each.startswith(f"{name}=")]


def _counts(block: Block, name: str) -> Doubles:
    amounts = read_amounts(block, name)
    block.refuse(name, amounts < 0, "is negative")
    return amounts


def _click_rates(block: Block, name: str, shown: Doubles | None, totals: bool) -> Doubles:
    """Clicks per impression: of the row or, with `totals`, of its whole list."""
    if shown is not None:
        clicks = _counts(block, name)
        too_many = (clicks > 0) & (shown == 0) if totals else clicks > shown
        block.refuse(name, too_many, "is more than the impressions")
        return np.divide(clicks, shown, out=np.zeros(len(block)), where=shown > 0)
    if totals:
        return _counts(block, name)
    clicks = read_amounts(block, name)
    wrong = (clicks > 1) | ((clicks < 0) & (clicks != -1))
    block.refuse(name, wrong, "is no click: use 0 and 1, or name a column of --impressions")
    return clicks.clip(0)
