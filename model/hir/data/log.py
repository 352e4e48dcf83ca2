"""An interaction log as arrays of indices: what trainers learn from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hir.arrays import Doubles, Floats, Indices
from hir.data.disk import Arrays, slices
from hir.entity import Entity
from hir.model import Model, Weights
from hir.options import Task


@dataclass(frozen=True)
class Log:
    """Encoded rows. The arrays of a large log are mapped from disk, so read them in slices."""

    task: Task
    entities: list[Entity]
    """In chain order. Their `counts` are those of the training rows."""
    ranked: int
    """The column of the entity that is ranked."""
    indices: Indices
    """`[rows, entities]`."""
    target: Floats
    """A rating, a click rate between 0 and 1, or 1 for a positive."""
    weight: Floats | None = None
    """Row weights times impressions."""
    time: Doubles | None = None
    """Epoch seconds."""
    lists: Indices | None = None
    """Which list each row was shown in, ascending. A list's rows are adjacent, in order of position."""
    list_features: Floats | None = None
    """`[rows, features]`: the columns that describe a row's whole list."""
    totals: bool = False
    """Only each list's total is known: a row's target is its even share of it."""
    offset: Floats | None = None
    """A fixed term of each row's logit."""
    relations: "dict[str, Log]" = field(default_factory=dict)
    """Side relations. Columns of one entity type have the same vocabulary in all of them."""
    inherited: dict[str, int] = field(default_factory=dict)
    """In a warm start, how many of each entity's first indices come from the stored model."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the files were read."""

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def names(self) -> list[str]:
        return [entity.name for entity in self.entities]

    @property
    def arrays(self) -> Arrays:
        """The fields that hold something for each row."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """Some of the rows, with the same entities."""
        arrays: dict[str, Any] = {name: array[rows] for name, array in self.arrays.items()}
        return replace(self, **arrays)

    def model(self, weights: Weights) -> Model:
        """Its entities with weights learned from it: enough to score with."""
        return Model(self.task, self.entities, self.names[self.ranked], weights)


def with_counts(entities: list[Entity], indices: Indices) -> list[Entity]:
    """The entities, with the counts of these rows."""
    counted = [replace(entity, counts=np.zeros(len(entity), np.int64)) for entity in entities]
    for part in slices(indices):
        for column, entity in enumerate(counted):
            np.add.at(entity.counts, indices[part, column], 1)
    return counted
