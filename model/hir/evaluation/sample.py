"""Encoded rows, and their scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hir.arrays import Doubles, Floats, Indices
from hir.data.log import Log
from hir.score.lists import list_scores
from hir.score.scorer import Scorer
from hir.score.table import Column, columns_of


@dataclass(frozen=True)
class Sample:
    """Rows as a scorer takes them."""

    columns: dict[int, Column]
    identities: Indices
    """`[rows, entities]`: equal where the values are equal, even among ids that the model does not know."""
    target: Floats | None = None
    weight: Floats | None = None
    lists: Indices | None = None
    list_features: Floats | None = None

    @classmethod
    def of_log(cls, log: Log) -> Self:
        indices = np.asarray(log.indices)
        return cls(columns_of(indices), indices, log.target, log.weight, log.lists, log.list_features)

    def __len__(self) -> int:
        return len(self.identities)


def scores_of(scorer: Scorer, sample: Sample) -> Doubles:
    if sample.lists is not None:
        return list_scores(scorer, sample.columns, sample.lists, sample.list_features)
    return scorer.link(scorer.raw_rows(sample.columns, len(sample)))
