"""How ids, attribute values, numbers and times are spelt, in a request as in a file."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from math import isfinite
from typing import Any

import numpy as np

from hir.errors import InputError

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_ALONE = r"\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_ALONE}]"
# Vowel signs and other combining marks belong to their word, though `\w` leaves them out. The scripts
# named here have no spaces either, so their marks are the only places to cut.
_MARKS = "".join(
    mark
    for mark in map(chr, range(0x300, 0x2000))
    if unicodedata.category(mark) in ("Mn", "Mc")
    and not unicodedata.name(mark).startswith(("THAI", "LAO", "KHMER", "MYANMAR"))
)
_WORD = re.compile(rf"[{_ALONE}]|{_LETTER}+(?:[{_MARKS}]+{_LETTER}*)*")
_PIECE = re.compile(rf"[{_ALONE}]|{_LETTER}+")


def spell(ids: Sequence[Any], name: str) -> list[str]:
    """Ids as strings. An integer is its decimal spelling, and None is the empty id, which is never known."""
    kinds = set(map(type, ids))
    for kind in kinds:
        if kind is bool or not issubclass(kind, str | int | np.integer | None):
            raise InputError(f"an id of {name} must be a string or an integer, not a {kind.__name__}")
    if type(None) in kinds:
        return ["" if each is None else str(each) for each in ids]
    return list(map(str, ids))


def spell_values(cell: Any, name: str) -> list[str]:
    """A cell's values as strings. A list, or `|` in a string, holds several. Blanks hold none."""
    values: list[str] = []
    for value in cell if isinstance(cell, list | tuple) else [cell]:
        if isinstance(value, str):
            values += filter(None, map(str.strip, value.split("|")))
        elif isinstance(value, int | np.integer):
            values.append(str(value))
        elif isinstance(value, float | np.floating):
            values += [spell_number(float(value))] if isfinite(value) else []
        elif value is not None:
            raise InputError(f"{name} must hold strings, numbers or a list of them, not {value!r:.60}")
    return values


def words(text: str, whole: bool = True) -> list[str]:
    """Unless `whole`, a word is cut at every combining mark."""
    return (_WORD if whole else _PIECE).findall(unicodedata.normalize("NFKC", text).casefold())


def parse_number(value: str) -> float | None:
    try:
        return amount if isfinite(amount := float(value)) else None
    except ValueError:
        return None


def spell_number(amount: float) -> str:
    return repr(amount + 0.0).removesuffix(".0")


def epoch_seconds(time: str | datetime) -> float:
    """A string is ISO 8601. A time with no zone is in UTC."""
    moment = time if isinstance(time, datetime) else datetime.fromisoformat(time)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
