"""A trained model as plain data. Every field here, and in the classes it holds, is stored."""

from dataclasses import dataclass, field
from math import exp, inf
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, SkipValidation, with_config

from hir.arrays import Doubles, Floats, Indices
from hir.catalogue import Catalogue
from hir.chain import Chain
from hir.entity import Entity
from hir.errors import InputError
from hir.holdout import Holdout
from hir.jit import kernel
from hir.lists import ListTerms
from hir.options import Task
from hir.posterior import Posterior


@dataclass(frozen=True)
class Link:
    """Turns the chain's raw score into the score that users see. It keeps the order."""

    shift: float = 0.0
    """The intercept, with any calibration and correction for down-sampling."""
    scale: float = 1.0
    logistic: bool = False
    bounds: tuple[float, float] | None = None
    """The range of the training ratings."""

    def __call__(self, raw: Floats | Doubles) -> Doubles:
        low, high = self.bounds or (-inf, inf)
        flat = np.ascontiguousarray(raw, np.float64).reshape(-1)
        score = _link(flat, float(self.shift), float(self.scale), self.logistic, float(low), float(high))
        return score.reshape(raw.shape)


@kernel
def _link(raw: Doubles, shift: float, scale: float, logistic: bool, low: float, high: float) -> Doubles:
    score = np.empty_like(raw)
    for i in range(len(raw)):
        value = raw[i] * scale + shift
        score[i] = 1 / (1 + exp(-value)) if logistic else min(max(value, low), high)
    return score


@dataclass(frozen=True)
class Weights:
    """What a trainer learns. The lists run over the entities in chain order."""

    chain: Annotated[Chain, SkipValidation]
    """Its TorchScript form once the model has been stored."""
    link: Link
    vectors: list[Floats]
    """`[indices, dim + 1]`, with attributes already folded in."""
    maps: list[Floats | None]
    """For an entity with attributes, `[features, dim + 1]`: a new id's vector is its features times this."""
    lists: ListTerms | None = None
    """What the other slots of a list add, for a model that was trained on lists."""

    @property
    def dim(self) -> int:
        return int(self.vectors[0].shape[1]) - 1


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Model:
    """Everything that scoring needs, and the record of how it was trained."""

    task: Task
    entities: list[Entity]
    """In chain order. Time and position stand just before the last of the user's entities."""
    ranked: str
    """The entity that is ranked unless a request names another."""
    weights: Weights
    options: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    positives: Indices | None = None
    """For ranking, the log's distinct rows of indices, which evaluation leaves out."""
    holdout: Holdout | None = None
    """Some of the validation rows, for reports."""
    posterior: Posterior | None = None
    """What learning from feedback needs. Every stored version has it, but not its side relations."""
    trained_through: int = 0
    """The position of the last stored event that training included."""
    relations: "dict[str, Model]" = field(default_factory=dict)
    """A model for each side relation that was trained with this one."""
    catalogues: dict[str, Catalogue] = field(default_factory=dict)
    """A search index for each entity with many ids. The store builds them."""

    @property
    def names(self) -> list[str]:
        return [entity.name for entity in self.entities]

    def column(self, name: str) -> int:
        """Where an entity stands in the chain."""
        if name not in self.names:
            raise InputError(f"{name!r:.60} is no entity of this model; it has {', '.join(self.names)}")
        return self.names.index(name)
