"""Estimates a model's `Posterior` from its served vectors and a sample of its log, whatever trained it."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from hir.arrays import Doubles, Floats, Indices
from hir.data.disk import release, slices
from hir.data.log import Log
from hir.live.choice import Field, contrast_rows
from hir.live.slopes import Cores, differentiate_rows
from hir.model import Model
from hir.posterior import Posterior, Rivals

_SAMPLE = 4096  # rows of the log, and ids of an entity
_NUMBERS_AT_ONCE = 1 << 21
_RIVALS = 512
_MOST_WIDENING = 4.0


def posterior(model: Model, log: Log, start: Model | None = None) -> Posterior:
    """`start` is the model that training went on from. Its ids keep the evidence that they had."""
    random = np.random.default_rng(0)
    sample = log.take(np.sort(random.choice(len(log), min(len(log), _SAMPLE), replace=False)))
    release(*log.arrays.values())
    rows = sample.indices[:, [log.names.index(name) for name in model.names]]
    rows = random.permutation(rows)
    rivals = _rivals(model, rows[:_RIVALS], len(log)) if model.task == "ranking" else None
    noise, curvature, events_per_row = _outcomes(model, sample)
    scale = rivals.sharpness if rivals else model.weights.link.scale
    evidence = [_evidence(model, log, name, events_per_row, start) for name in model.names]
    grams = _grams(model, rows, rivals) * curvature * scale**2
    priors = list(map(_prior, model.weights.vectors, evidence, grams))
    bases, information = (np.array(each, np.float32) for each in zip(*priors, strict=True))
    return Posterior(bases, information, evidence, noise, rivals)


def _outcomes(model: Model, sample: Log) -> tuple[float, float, float]:
    """A rating's noise, the curvature of one event's loss, and how many events a row of the log stands for.

    A model fits its own rows too well to say how noisy they are, so nothing here uses its residuals.
    """
    if model.task == "rating":
        error = model.metrics.get("validation", {}).get("rmse", sample.target.std(dtype=float))
        noise = max(error, 0.01 * abs(model.weights.link.scale), 1e-9) ** 2
        return noise, 1 / noise, 1.0
    if model.task == "ranking":
        return 0.0, 1.0, 1.0
    weights = np.ones(len(sample)) if sample.weight is None else sample.weight
    clicks = (sample.target @ weights + weights.mean() / 2) / (weights.sum() + weights.mean())
    events = clicks + (1 - clicks) / model.options.get("negative_rate", 1)
    return 0.0, clicks / events * (1 - clicks / events), events


def _evidence(model: Model, log: Log, name: str, events_per_row: float, start: Model | None) -> Indices:
    column = log.names.index(name)
    counts = log.entities[column].counts.astype(np.float64)
    if log.weight is not None and model.options.get("impressions"):
        counts[:] = 0
        for part in slices(log.indices, log.weight):
            np.add.at(counts, log.indices[part, column], log.weight[part])
    counts *= events_per_row
    if start and start.posterior and name in start.names:
        before = start.posterior.evidence[start.column(name)]
        counts[: len(before)] = np.maximum(counts[: len(before)], before)
    counts[0] = 0  # however many rows used the fallback, a new id has had none
    return np.rint(counts).clip(max=2**30).astype(np.int32)


def _grams(model: Model, rows: Indices, rivals: Rivals | None) -> Doubles:
    """For each entity, the mean outer product of its slopes."""
    entities, width = rows.shape[1], model.weights.vectors[0].shape[1]
    cores, field = Cores.of(model.weights.chain, width - 1), Field.of(model, rivals)
    grams = np.zeros((entities, width, width))
    for part in np.array_split(rows, rows.size * width // _NUMBERS_AT_ONCE + 1):
        vectors = _vectors(model, part)
        if rivals:
            slopes = contrast_rows(vectors, part[:, field.ranked].copy(), cores, field, rivals.sharpness)
        else:
            slopes = differentiate_rows(vectors, cores)
        for gram, each in zip(grams, slopes.swapaxes(0, 1), strict=True):
            gram += each.T @ each
    return grams / len(rows)


def _prior(vectors: Floats, evidence: Indices, gram: Doubles) -> tuple[Doubles, Doubles]:
    """A basis, and an event's information along it. The prior's centre is the fallback vector.

    Trained vectors vary less than the prior does, since training shrank each towards that centre. So each
    direction is widened until the same shrinkage would leave the variance that is there.
    """
    trained = np.flatnonzero(evidence)
    trained = trained[:: len(trained) // _SAMPLE + 1]
    spread = vectors[trained].astype(np.float64) - vectors[0]
    covariance = spread.T @ spread / max(len(spread), 1)
    root = np.linalg.cholesky(covariance + np.eye(len(gram)) * (1e-5 * covariance.diagonal().mean() + 1e-12))
    information, turn = np.linalg.eigh(root.T @ gram @ root)
    information, widening = information.clip(0), np.ones(len(gram))
    counts, ids = np.unique(evidence[trained], return_counts=True)
    for _ in range(20):
        kept = ids @ (1 - 1 / (1 + np.outer(counts, information * widening))) / max(len(trained), 1)
        widening = np.minimum(np.sqrt(widening / (kept + 1e-12)), _MOST_WIDENING)
    return (root @ turn * np.sqrt(widening)).T, information * widening


def _rivals(model: Model, rows: Indices, total: int) -> Rivals:
    ranked = model.column(model.ranked)
    table, chosen = model.weights.vectors[ranked], rows[:, ranked]
    indices, shares = _by_popularity(model.entities[ranked].counts)
    cores = Cores.of(model.weights.chain, model.weights.dim)
    contexts = differentiate_rows(_vectors(model, rows), cores)[:, ranked]
    own, others = (contexts * table[chosen]).sum(1), contexts @ table[indices].T
    offsets = np.column_stack([np.zeros(len(rows)), np.where(chosen[:, None] == indices, -np.inf, shares)])
    scores = np.column_stack([own, others])
    unit = 1 / max(scores.std(1).mean(), 1e-6)

    def loss(sharpness: float) -> float:
        return float(np.mean(logsumexp(sharpness * scores + offsets, 1) - sharpness * own))

    sharpness = float(minimize_scalar(loss, bounds=(0.1 * unit, 5 * unit), options={"xatol": 0.02 * unit}).x)
    totals = logsumexp(sharpness * scores + offsets, 1).astype(np.float32)
    return Rivals(sharpness, indices, shares, contexts.copy(), totals, total / len(totals))


def _by_popularity(counts: np.ndarray) -> tuple[Indices, Floats]:
    """A systematic sample of the known ids, and the log of how many each stands for."""
    chances = counts[1:] + 0.5
    for _ in range(10):
        chances = np.minimum(chances * _RIVALS / chances.sum(), 1)
    drawn = np.flatnonzero(np.diff(np.rint(chances.cumsum()), prepend=0))
    return (drawn + 1).astype(np.int32), -np.log(chances[drawn]).astype(np.float32)


def _vectors(model: Model, rows: Indices) -> Floats:
    return np.stack([table[column] for table, column in zip(model.weights.vectors, rows.T, strict=True)], 1)
