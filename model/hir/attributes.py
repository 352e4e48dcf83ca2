"""What is known about an entity's ids besides the log: side attributes, and the words of a text.

Every value is a feature under its exact spelling. A number or a time adds its bucket, and a text its words.
"""

import hashlib
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hir.arrays import Indices, Ragged, without_repeats
from hir.errors import InputError
from hir.features import Features, weigh
from hir.limits import MAX_ID_BYTES
from hir.values import epoch_seconds, parse_number, spell_number, spell_values, words
from hir.vocabulary import Vocabulary

AttributeKind = Literal["categorical", "numeric", "time", "text"]
MEASURED = ("numeric", "time")

_LONGEST = MAX_ID_BYTES // 4 - 8  # characters that fit in a key, however many bytes each takes


@dataclass(frozen=True)
class Attribute:
    """One column of a side table, or the words of a text entity."""

    name: str
    kind: AttributeKind
    number: int
    """Starts each of its keys, which keeps them apart from other columns'."""
    edges: list[float]
    """Where each bucket of a number or a time starts."""
    whole_words: bool = False
    """False in versions stored by 0.1, whose features are words cut at combining marks."""

    def amount(self, value: str) -> float | None:
        """What is bucketed: the number, or a time's epoch seconds."""
        if self.kind not in MEASURED:
            return None
        if (amount := parse_number(value)) is None and self.kind == "time":
            with suppress(ValueError, OverflowError):
                return epoch_seconds(value)
        return amount

    def keys(self, value: str) -> list[str]:
        """The names of a value's features. The first stands for the exact value."""
        if (amount := self.amount(value)) is not None:
            bucket = max(bisect_right(self.edges, amount), 1)
            return [f"{self.number}={spell_number(amount)}", f"{self.number}#{bucket}"]
        exact = unicodedata.normalize("NFKC", value)
        if exact.lower() in ("true", "false"):
            exact = exact.lower()
        elif len(exact) > _LONGEST:
            exact = (
                f"{exact[: _LONGEST - 20]} {hashlib.sha256(exact.encode(errors='replace')).hexdigest()[:16]}"
            )
        parts = words(value, self.whole_words) if self.kind == "text" else []
        return [f"{self.number}={exact}", *(f"{self.number}~{word[:_LONGEST]}" for word in parts)]


@dataclass(frozen=True)
class Attributes:
    """The features of an entity's ids."""

    features: Features
    """A row for each index of the entity, the unknown one included."""
    columns: dict[str, Attribute]
    names: Vocabulary
    """The key of each feature after the constant."""
    values: Vocabulary
    """The key of every exact value, however rare."""
    owners: Ragged
    """For each index of `values`, the entity indices that have it."""

    def featurize(self, records: Sequence[Mapping[str, Any]]) -> Features:
        """A row for each record, which maps attribute names to a value or a list of values."""
        rows: list[int] = []
        numbers: list[int] = []
        keys: list[str] = []
        for row, record in enumerate(records):
            for name, cell in record.items():
                column = self.column(name)
                found = dict.fromkeys(key for value in spell_values(cell, name) for key in column.keys(value))
                rows += [row] * len(found)
                numbers += [column.number] * len(found)
                keys += found
        owners, columns = np.array([rows, numbers], np.int64)
        return weigh(owners, columns, self.names.lookup(keys), len(records), len(self.names))

    def holders(self, attribute: str, values: Sequence[Any]) -> Indices:
        """The sorted entity indices that have any of these exact values."""
        found = [self.owners[index] for index in self.values.lookup(list(self.exact_keys(attribute, values)))]
        if len(found) == 1:
            return found[0]
        return without_repeats(np.sort(np.concatenate([self.owners[0], *found])))

    def row(self, index: int, names: Iterable[str]) -> Features:
        """The part of an index's stored row that comes from these columns. It lacks the constant."""
        numbers = {str(self.column(name).number) for name in names}
        starts = self.features.rows.starts
        at = np.arange(starts[index] + 1, starts[index + 1])
        keys = self.names.ids(self.features.rows.values[at].tolist())
        at = at[[_group(key)[:-1] in numbers for key in keys]]
        rows = Ragged(np.array([0, len(at)]), self.features.rows.values[at])
        return Features(rows, self.features.weights[at], self.features.width)

    def groups(self) -> Indices:
        """For each feature, a number shared by one column's values, buckets or words. The constant's is 0."""
        return np.unique(["", *map(_group, self.names.ids())], return_inverse=True)[1].astype(np.int32)

    def exact_keys(self, attribute: str, cell: Any) -> set[str]:
        """What stands for each of a cell's values."""
        column = self.column(attribute)
        return {column.keys(value)[0] for value in spell_values(cell, attribute)}

    def column(self, name: str) -> Attribute:
        """An attribute by its name in any letter case."""
        for column in self.columns.values():
            if column.name.casefold() == name.casefold():
                return column
        raise InputError(f"{name!r:.60} is no attribute; the attributes are {', '.join(self.columns)}")


def _group(key: str) -> str:
    """A key's column number and the mark after it."""
    return key[: len(key) - len(key.lstrip("0123456789")) + 1]
