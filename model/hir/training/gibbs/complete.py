"""From a fitted table to the weights that are stored, with a vector for every id that had no observations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from hir.arrays import Floats, Indices, Longs
from hir.attributes import Attributes
from hir.chain import Chain
from hir.entity import Entity
from hir.model import Link, Weights
from hir.training.gibbs.design import Design
from hir.training.gibbs.effects import Effects, attribute_groups, update_effects
from hir.training.gibbs.kernels import Form
from hir.training.gibbs.warm import Memory
from hir.training.gibbs.wishart import Precision

_DRAWS, _SOLVES = 30, 10  # passes that learn how far each group of attributes counts, then the map itself


@dataclass(frozen=True)
class Completed:
    """Each entity type's complete vectors and its map, with a bias for every relation."""

    design: Design
    form: Form
    vectors: list[Floats]
    maps: list[Floats | None]

    def weights(self, relation: int, link: Link) -> Weights:
        blocks, dim = self.design.relations[relation].blocks, self.form.dim
        gate = self.form.gate[:dim]
        chain = Chain(len(blocks), dim, "diagonal" if gate.any() else "none").requires_grad_(False)
        if gate.any():
            chain.cores.data[:] = torch.from_numpy(gate)

        def columns(table: Floats) -> Floats:
            return np.column_stack([table[:, :dim], table @ self.form.bias[relation, : self.form.size]])

        maps = [None if (each := self.maps[block]) is None else columns(each) for block in blocks]
        return Weights(chain, link, [columns(self.vectors[block]) for block in blocks], maps)


def complete(design: Design, table: Floats, form: Form, memories: Sequence[Memory], seed: int) -> Completed:
    vectors, maps = [], []
    for number, block in enumerate(design.blocks):
        own, counts = table[block.rows, : form.size].copy(), design.counts(number)
        if number < len(memories):
            memory = memories[number]
            absent = np.flatnonzero((counts[: len(memory.counts)] == 0) & (memory.counts > 0))
            own[absent], counts[absent] = memory.vectors[absent], memory.counts[absent]
        maps.append(_fill(block.entity, own, counts, np.random.default_rng(seed)))
        vectors.append(own)
    return Completed(design, form, vectors, maps)


def _fill(entity: Entity, vectors: Floats, counts: Indices, random: np.random.Generator) -> Floats | None:
    """Give the ids with no observations their vectors. Returns the entity's map, if it has attributes."""
    known, cold = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if not len(known):
        vectors[:] = 0
        width = entity.attributes.features.width if entity.attributes else 0
        return np.zeros((width, vectors.shape[1]), np.float32) if width else None
    # An unseen id may be a rare one, or a new one that will be popular: weigh ids between the two.
    weights = np.sqrt(counts[known], dtype=np.float32)
    mean = np.average(vectors[known], 0, weights)
    vectors[cold] = mean
    if entity.edges is not None:
        _interpolate(vectors, known[known > 0], cold if entity.kind == "time" else cold[cold > 0])
    if entity.attributes is None:
        return None
    mapping = _regress(entity.attributes, known, vectors[known] - mean, weights / weights.mean(), random)
    mapping[0] = mean
    vectors[cold] = entity.attributes.features.times(mapping)[cold]
    return mapping


def _interpolate(vectors: Floats, known: Longs, cold: Longs) -> None:
    """A step with no rows to learn from lies between its neighbours. Time's index 0 is the last step."""
    if len(known):
        places = np.where(cold > 0, cold, len(vectors))
        vectors[cold] = np.column_stack([np.interp(places, known, column) for column in vectors[known].T])


def _regress(
    attributes: Attributes, known: Longs, centred: Floats, weights: Floats, random: np.random.Generator
) -> Floats:
    """A Bayesian ridge regression of the served vectors on their attributes.

    The sampler's own effects will not do. Compression changes the basis, and who rated an id explains much of
    what its attributes would, though a new id has only those.
    """
    roots = np.sqrt(weights)
    residuals = centred * roots[:, None]
    variances = np.mean(residuals**2, 0, np.float64)
    variances += 1e-3 * variances.mean() + 1e-12
    precision, groups = Precision(variances), attribute_groups(attributes)
    effects = [Effects(len(features), variances / 5) for features, _ in groups]
    for each, (_, matrix) in zip(effects, groups, strict=True):
        each.observe(sparse.csc_array(matrix[known] * roots[:, None]))
    for step in range(_DRAWS + _SOLVES):
        if step < _DRAWS:
            precision.draw(residuals, random)
        residuals = update_effects(effects, residuals, precision.value, random if step < _DRAWS else None)
    mapping = np.zeros((attributes.features.width, centred.shape[1]), np.float32)
    for each, (features, _) in zip(effects, groups, strict=True):
        mapping[features] = each.vectors
    return mapping
