"""One column of the log, and how its values become indices."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite, nan
from typing import Any, Literal

import numpy as np

from hir.arrays import Doubles, Indices, Longs, Ragged
from hir.attributes import Attributes
from hir.errors import InputError
from hir.values import epoch_seconds, spell
from hir.vocabulary import UNKNOWN, Vocabulary

Kind = Literal["id", "text", "number", "time", "position"]


@dataclass(frozen=True)
class Entity:
    """An entity type. Index 0 is its fallback for unknown and missing ids."""

    name: str
    kind: Kind
    vocabulary: Vocabulary
    """Its ids or, where it has `edges`, a label for each step."""
    counts: Longs
    """How many rows have each index: in the log or, if more, in one that a warm start went on from."""
    edges: Doubles | None = None
    """For a number, a time (epoch seconds) or a position: index `i` starts at `edges[i - 1]`."""
    attributes: Attributes | None = None
    seen: Ragged | None = None
    """For each index of the first entity, the sorted indices of this one that it chose, clicked or rated."""
    missing: list[str] = field(default_factory=list)
    """Values that stand for no id."""

    def __len__(self) -> int:
        return len(self.vocabulary)

    def encode(self, values: Sequence[Any]) -> Indices:
        """The indices of values as a request spells them. None is a missing value."""
        if self.edges is not None:
            return self.locate(np.array([self.number(value) for value in values], np.float64))
        try:
            return self.vocabulary.lookup(values)
        except TypeError:  # not all are strings
            return self.vocabulary.lookup(spell(values, self.name))

    def locate(self, numbers: Doubles) -> Indices:
        """The steps that `numbers` fall in. NaN gets the last time, the lowest position, or no bucket."""
        assert self.edges is not None
        steps = np.maximum(self.edges.searchsorted(numbers, "right"), 1).astype(np.int32)
        steps[np.isnan(numbers)] = {"time": len(self.edges), "position": 1}.get(self.kind, UNKNOWN)
        return steps

    def number(self, value: Any) -> float:
        """A number, time or position as a request spells it. NaN if it is missing."""
        if value is None or (self.missing and str(value).removesuffix(".0") in self.missing):
            return nan
        with suppress(TypeError, ValueError, OverflowError):
            if self.kind == "time":
                return epoch_seconds(value)
            if not isinstance(value, bool) and isfinite(parsed := float(value)):
                return parsed
        wanted = "an ISO 8601 time" if self.kind == "time" else "a finite number"
        raise InputError(f"{self.name} must be {wanted}, not {value!r:.60}")
