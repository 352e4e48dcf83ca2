"""How one event moves the vectors of its entities.

The score is affine in each vector, so with Gaussian beliefs an event is one step of a Kalman filter. Each
vector moves along its covariance times its slope, and all share the surprise in proportion to how unsure
they are: a new user takes nearly all of it, and a much rated film nearly none.

A vector's covariance is the one that its count of events would give on average (see `Posterior`). So the
vector and that count are all the state there is.
"""

from typing import NamedTuple, Self

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs, Mask
from hir.errors import InputError
from hir.jit import inner, kernel
from hir.live.choice import Field, contrast
from hir.live.slopes import Cores, differentiate
from hir.model import Model


class Beliefs(NamedTuple):
    """A model and its `Posterior`, as the kernels take them. `shift + scale * raw` is a rating or a logit."""

    bases: Floats
    information: Floats
    noise: float
    shift: float
    scale: float
    cores: Cores
    field: Field

    @classmethod
    def of(cls, model: Model) -> Self:
        posterior, link = model.posterior, model.weights.link
        if posterior is None:
            raise InputError("a side relation's model cannot learn from history or feedback")
        rivals, cores = posterior.rivals, Cores.of(model.weights.chain, model.weights.dim)
        numbers = posterior.noise, link.shift, rivals.sharpness if rivals else link.scale
        noise, shift, scale = map(float, numbers)
        return cls(
            posterior.bases, posterior.information, noise, shift, scale, cores, Field.of(model, rivals)
        )


class Events(NamedTuple):
    """A run of events. The arrays but `targets` start with the axes `[events, entities]`."""

    indices: Indices
    vectors: Floats
    evidence: Longs
    homes: Indices
    """Events that share a vector read and write it, and its evidence, in the row of this one of them."""
    movable: Mask
    targets: Doubles
    """NaN for an event with nothing to teach."""


@kernel
def learn(events: Events, beliefs: Beliefs) -> None:
    """Apply the events one by one, so that it never matters where a run begins or ends."""
    _, entities, width = events.vectors.shape
    vectors, slopes = np.empty((entities, width), np.float32), np.empty((entities, width), np.float32)
    steps, usual = np.empty((entities, width), np.float32), np.empty(width, np.float32)
    ranked = beliefs.field.ranked
    for i in range(len(events.targets)):
        if np.isnan(events.targets[i]):
            continue
        for k in range(entities):
            for j in range(width):
                vectors[k, j] = events.vectors[events.homes[i, k], k, j]
        if ranked < 0:
            mean, demand = beliefs.shift + beliefs.scale * differentiate(vectors, beliefs.cores, slopes), 0.0
        else:
            chosen = events.indices[i, ranked]
            mean, demand = contrast(
                vectors, chosen, beliefs.cores, beliefs.field, beliefs.scale, slopes, usual
            )
        variance = 0.0
        for k in range(entities):
            evidence = events.evidence[events.homes[i, k], k]
            if k == ranked:
                _chosen_step(beliefs, k, evidence, demand, slopes[k], usual, steps[k])
            else:
                variance += _step(beliefs, k, evidence, slopes[k], steps[k])
        surprise = _surprise(events.targets[i], mean, variance, beliefs.noise)
        for k in range(entities if np.isfinite(mean + variance) else 0):
            if events.movable[i, k]:
                _move(beliefs.bases[k], steps[k], surprise, events.vectors[events.homes[i, k], k])
                events.evidence[events.homes[i, k], k] += 1


@inner
def _step(beliefs: Beliefs, k: int, evidence: float, slope: Floats, step: Floats) -> float:
    """Fill `step` with covariance times slope, in the basis. Returns the variance that this vector adds."""
    basis, variance = beliefs.bases[k], 0.0
    for n in range(len(step)):
        along = np.float32(0)
        for j in range(len(slope)):
            along += basis[n, j] * slope[j]
        step[n] = beliefs.scale * along / (1 + evidence * beliefs.information[k, n])
        variance += beliefs.scale * along * step[n]
    return variance


@kernel
def _chosen_step(
    beliefs: Beliefs, k: int, evidence: int, demand: float, slope: Floats, usual: Floats, step: Floats
) -> None:
    """The chosen id is told of no miss. So its precision has one more term, which holds its popularity.

    Being chosen once more than `demand` times raises that by one part in `demand`, and otherwise moves the
    vector only by how this context differs from its `usual` ones. This is the Sherman-Morrison formula.
    """
    held = np.empty_like(step)
    _step(beliefs, k, evidence + 1.0, slope, step)
    variance, shared = _step(beliefs, k, evidence + 1.0, usual, held), 0.0
    for n in range(len(step)):
        shared += step[n] * held[n] * (1 + (evidence + 1.0) * beliefs.information[k, n])
    for n in range(len(step)):
        step[n] -= held[n] * shared / (variance + 1 / (max(demand, evidence) + 1))


@inner
def _surprise(target: float, mean: float, variance: float, noise: float) -> float:
    """The slope of the log likelihood where the step ends, and not where it starts: it cannot overshoot."""
    if noise:
        return (target - mean) / (noise + variance)
    low, high = target - 1, target
    for _ in range(20):
        middle = (low + high) / 2
        if target - 1 / (1 + np.exp(-mean - variance * middle)) > middle:
            low = middle
        else:
            high = middle
    return (low + high) / 2


@inner
def _move(basis: Floats, step: Floats, surprise: float, vector: Floats) -> None:
    for n in range(len(step)):
        amount = np.float32(step[n] * surprise)
        for j in range(len(vector)):
            vector[j] += amount * basis[n, j]
