"""What is believed of an entity type's vectors before their own observations.

Each prior is told which ids are fitted, updates its parameters from their vectors, and gives the Gaussian
prior of some of them. Without a random generator its precisions stay fixed, which is the point estimate.
"""

import numpy as np

from hir.arrays import Doubles, Floats, Indices
from hir.entity import Entity
from hir.training.gibbs.effects import Effects, Matrix, update_effects
from hir.training.gibbs.kernels import Belief, Form
from hir.training.gibbs.wishart import MEAN_ROWS, Precision

# Variances of an id's own coordinates and of a feature's. Wider ones fit small logs as well on average, but
# split the posterior into modes that one chain never leaves, so that the result hangs on the seed.
_VECTOR, _STEP, _BIAS = (0.03, 0.005), (0.01, 0.005), (0.1, 0.02)


class Population:
    """Independent vectors around a mean and the effects of their features, with a Normal-Wishart prior."""

    def __init__(self, variances: Doubles, effects: list[Effects]) -> None:
        self.precision, self.effects = Precision(variances), effects
        self._centre = np.zeros(len(variances), np.float32)

    def observe(self, active: Indices, features: list[Matrix]) -> None:
        self.phases = [active]
        """Groups of ids whose priors do not depend on each other."""
        self._active = active
        self._shifts = np.zeros((len(active), len(self._centre)), np.float32)
        for effects, matrix in zip(self.effects, features, strict=True):
            effects.observe(fitted := matrix[active])
            self._shifts += fitted @ effects.vectors

    def update(self, vectors: Floats, random: np.random.Generator | None, keep: float) -> None:
        own = vectors[self._active]
        residuals = own - self._shifts
        if random:
            self._centre = self.precision.draw_with_mean(residuals, random)
        else:
            self._centre = residuals.sum(0) / np.float32(len(own) + MEAN_ROWS)
        if self.effects:
            residuals -= self._centre
            residuals = update_effects(self.effects, residuals, self.precision.value, random, keep)
            self._shifts = own - self._centre - residuals

    def belief(self, _vectors: Floats, ids: Indices) -> Belief:
        means = self._centre + self._shifts[self._active.searchsorted(ids)]
        return _belief(self.precision.value, np.ones(len(ids), np.float32), means)


class Walk:
    """Time steps: each is the one before it plus a Gaussian step, and the first is drawn around a mean."""

    def __init__(self, variances: Doubles) -> None:
        self.precision = Precision(variances)
        self.origin = np.zeros(len(variances), np.float32)

    def observe(self, active: Indices, _features: list[Matrix]) -> None:
        self.phases = [active[::2].copy(), active[1::2].copy()]
        self._active = active

    def update(self, vectors: Floats, random: np.random.Generator | None, _keep: float) -> None:
        path = vectors[self._active]
        self.origin = path[0] / np.float32(1 + MEAN_ROWS)
        if random:
            self.origin = self.precision.draw_with_mean(path[:1], random, centred=np.diff(path, axis=0))

    def belief(self, vectors: Floats, ids: Indices) -> Belief:
        at = self._active.searchsorted(ids)
        before = np.where(at[:, None] > 0, vectors[self._active[at - 1]], self.origin)
        after = vectors[self._active.take(at + 1, mode="clip")]
        goes_on = (at + 1 < len(self._active)).astype(np.float32)
        return _belief(self.precision.value, 1 + goes_on, before + goes_on[:, None] * after)


def starting_variances(
    entity: Entity, order: int, form: Form, penalty: float | None
) -> tuple[Doubles, Doubles]:
    """What the Wishart priors expect of a type's own vectors and its features', for ratings of variance 1.

    The point estimate keeps them, scaled so that an id's `e` has the precision `penalty`.
    """
    latent, bias = np.array(_STEP if entity.kind == "time" else _VECTOR), np.array(_BIAS)
    if penalty is None:  # more coordinates and more entities add up to more variance
        latent *= (30 / max(form.dim, 1)) ** 0.5 / max(1, (order - 2) / 4)
    else:
        latent /= _VECTOR[0] * max(penalty, 1e-3)
    variances = np.where(np.arange(form.size) < form.dim, latent[:, None], bias[:, None])
    return variances[0], variances[1]


def _belief(precision: Doubles, scale: Floats, scaled_means: Floats) -> Belief:
    single = precision.astype(np.float32)
    return Belief(single, scale, np.zeros_like(scale), scaled_means @ single)
