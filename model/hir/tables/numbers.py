"""Reads a block's column as numbers, in whichever way people write them."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hir.arrays import Doubles
from hir.errors import InputError
from hir.tables.block import Block
from hir.tables.cells import distinct, flags, is_text
from hir.values import parse_number

NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
_WORDS = {"true": "1", "false": "0", "t": "1", "f": "0", "yes": "1", "no": "0", "y": "1", "n": "0"}
_LARGEST = 1e18  # its square still fits a float32


def read_amounts(block: Block, name: str, blanks: bool = False) -> Doubles:
    """Numbers to learn from, and with `blanks` NaN where there is none. True is 1 and false is 0."""
    numbers = _parse(block, name, block[name])
    if not blanks:
        block.refuse(name, np.isnan(numbers), "is not a number")
    block.refuse(name, np.abs(numbers) > _LARGEST, "is too large")
    return numbers


def read_measures(block: Block, name: str, missing: Collection[str] = ()) -> Doubles:
    """Numbers to be put in buckets, with NaN for a blank or `missing` one."""
    column = block[name]
    if column.type == pa.float32() or pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # 0.1 must equal the 0.1 of a request
    elif missing and is_text(column.type):
        column = column.cast(pa.string())
        column = pc.if_else(pc.is_in(column, pa.array(missing)), None, column)
    numbers = _parse(block, name, column)
    block.refuse(name, np.isinf(numbers), "is not a finite number")
    return np.where(np.isin(numbers, np.array(list(map(parse_number, missing)), float)), np.nan, numbers)


def _parse(block: Block, name: str, column: pa.Array) -> Doubles:
    if not (is_text(column.type) and (block.decimal == "," or block.semicolons)):
        if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
            raise InputError(f"{block.origin}, column {name}: a {column.type} is not a number")
        with suppress(pa.ArrowException):
            return np.asarray(column.cast(pa.float64(), safe=False))
    return _written(block, name, column)


def _written(block: Block, name: str, column: pa.Array) -> Doubles:
    """Numbers with a decimal comma, grouped thousands or padding, and words for true and false."""
    values, codes = distinct(column)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(values.cast(pa.string()).fill_null("")))
    word = pc.index_in(text, pa.array(list(_WORDS)))
    text = pc.coalesce(pa.array(list(_WORDS.values())).take(word), pc.replace_substring(text, "−", "-"))
    blank = flags(pc.is_in(text, pa.array(NO_NUMBER)))
    readings = {mark: _reading(text, mark) for mark in block.decimal or ",."}
    wrong = {mark: (np.isnan(numbers) & ~blank)[codes] for mark, numbers in readings.items()}
    mark = min(readings, key=lambda each: wrong[each].sum())
    block.refuse(name, wrong[mark], "is not a number")
    if len(readings) > 1 and not any(each.any() for each in wrong.values()):
        # As in 1,234. Files with semicolons usually have decimal commas, and other files decimal points.
        mark, unusual = (",", ".") if block.semicolons else (".", ",")
        either = flags(pc.match_substring(text, unusual))[codes]
        block.refuse(name, either, "can be read in two ways; name the decimal mark with --decimal")
    return readings[mark][codes]


def _reading(text: pa.Array, mark: str) -> Doubles:
    """The numbers if `mark` is the decimal one, and NaN for what then is none."""
    group = f"[{'.' if mark == ',' else ','} '\u2019\u00a0\u202f]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    fits = pc.match_substring_regex(text, rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(text, group, ""), mark, ".")
    return np.asarray(pc.if_else(fits, plain, None).cast(pa.float64()))
