"""Fits the list terms beside a chain that stays as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from hir.arrays import Doubles
from hir.data.log import Log
from hir.lists import COSINE, RIVAL, TWIN, ListTerms, list_starts
from hir.score.lists import SIGMOID, Shown, traits
from hir.score.scorer import Scorer
from hir.score.table import Column, columns_of
from hir.training.lists.evidence import Evidence
from hir.training.lists.rivals import Rivals
from hir.training.lists.select import PRIOR, patterns, select

_PENALTIES = (1.0, 0.7, 0.5, 0.35)  # on the rival vectors
_WORTH_TRYING = 1.15  # times the pull of noise on them
_MARGIN = 1.0  # nats on the held-out lists, by which each weaker penalty must win
_STEPS = 40
_SETTLED = 0.05  # nats gained in a step
_CENTRE_PRIOR = 10.0


@dataclass(frozen=True)
class Plan:
    """Which terms are in use. It is false if none is."""

    patterns: Doubles
    rivalry: float = 0.0
    """The penalty on the rival vectors, or 0 to go without them."""

    def __bool__(self) -> bool:
        return bool(len(self.patterns) or self.rivalry)


@dataclass(frozen=True)
class Fit:
    plan: Plan
    coefficients: Doubles
    parameters: Doubles
    """Of the rival vectors."""
    logits: Doubles
    held_loss: float


class TermFitter:
    def __init__(self, scorer: Scorer, blank: ListTerms, log: Log, learned: int, seed: int) -> None:
        """The log's first `learned` rows are fitted on, and the rest are held out."""
        self._scorer, self._blank, self._shown, self._seed = scorer, blank, shown_in(log), seed
        chain, matrix = np.empty(len(log)), np.empty((len(log), len(blank.coefficients)), np.float32)
        for rows, part in self._shown.parts(blank):
            chain[rows], matrix[rows] = part.design(scorer, blank)
        self._evidence = evidence = Evidence(log, self._shown.starts, learned, blank, chain)
        self._whole = evidence.information(evidence.within(matrix, sweeps=1))
        self._matrix = evidence.within(matrix)
        self._information = evidence.information(matrix)
        self._loss, errors = evidence.loss(evidence.base)
        self._gradient = np.asarray(errors.astype(np.float32) @ matrix, np.float64)

    def best(self) -> Fit:
        """Of ever richer plans, the one that does best on the held-out lists. A tie goes to the simpler."""
        return min(self._trials(), key=lambda fit: fit.held_loss)

    def fit(self, plan: Plan, earlier: Fit | None = None) -> Fit:
        """Maximise the penalised likelihood in the chosen patterns and the rival vectors together."""
        directions, prior = self._directions(plan.patterns)
        columns, rivals = (
            directions.astype(np.float32) @ self._matrix.T,
            self._rivals if plan.rivalry else None,
        )

        def logits(weights: Doubles, parameters: Doubles) -> Doubles:
            linear = self._evidence.base + weights.astype(np.float32) @ columns
            return linear + rivals.logits(parameters) if rivals else linear

        def objective(values: Doubles) -> tuple[float, Doubles]:
            weights, parameters = np.split(values, [len(columns)])
            loss, errors = self._evidence.loss(logits(weights, parameters))
            gradient = np.append(prior @ weights, plan.rivalry * parameters)
            loss += float(gradient @ values) / 2
            gradient[: len(columns)] += columns @ errors.astype(np.float32)
            if rivals:
                gradient[len(columns) :] += rivals.gradient(parameters, errors)
            return loss, gradient

        values: Doubles = np.zeros(len(columns))
        if rivals:
            values = np.append(values, rivals.start() + (earlier.parameters if earlier else 0))
        if len(values):
            ftol = _SETTLED / max(self._loss, 1)
            values = minimize(
                objective, values, method="L-BFGS-B", jac=True, options={"maxiter": _STEPS, "ftol": ftol}
            ).x
        weights, parameters = np.split(values, [len(columns)])
        fitted = logits(weights, parameters)
        return Fit(plan, weights @ directions, parameters, fitted, self._evidence.held_loss(fitted))

    def terms(self, fit: Fit) -> ListTerms:
        terms = self._blank.with_coefficients(fit.coefficients)
        if fit.plan.rivalry:
            terms.neighbours[:, 0, RIVAL] = self._rivals.shape
            terms = replace(terms, rivals=self._rivals.vectors(fit.parameters))
        added = self._shown.logits(self._scorer, terms := lean(terms))[1]
        return _centred(terms, self._evidence, fit.logits, added)

    def _directions(self, chosen: Doubles) -> tuple[Doubles, Doubles]:
        """The patterns, mixed so that the second derivatives are the identity; and their prior."""
        curvature = chosen @ self._information @ chosen.T + PRIOR * np.eye(len(chosen))
        basis = np.linalg.inv(np.linalg.cholesky(curvature))
        return basis @ chosen, PRIOR * basis @ basis.T

    def _trials(self) -> Iterator[Fit]:
        layout, _ = patterns(self._blank)
        yield from (self.fit(Plan(layout[:0])), self._selected(layout), self.linear)
        if self._blank.longest == 1 or self._rivals.strength < _WORTH_TRYING:
            return
        best, last = self.linear.held_loss, None
        for penalty in _PENALTIES:
            last = self.fit(replace(self.linear.plan, rivalry=penalty), last)
            if last.held_loss > best - _MARGIN:
                return
            best = last.held_loss
            yield last

    def _selected(self, candidates: Doubles) -> Fit:
        return self.fit(Plan(select(candidates, self._gradient, self._information, self._whole)))

    @cached_property
    def linear(self) -> Fit:
        """With every significant pattern, and no rival vectors."""
        return self._selected(np.vstack(patterns(self._blank)))

    @cached_property
    def _rivals(self) -> Rivals:
        table = self._scorer.tables[self._evidence.log.ranked]
        units = traits(table, Column(np.arange(len(table), dtype=np.int32)), self._blank).units
        errors = self._evidence.loss(self.linear.logits)[1]
        return Rivals(self._evidence, self._blank.query, units, errors, self._seed)


def shown_in(log: Log) -> Shown:
    assert log.lists is not None
    return Shown(columns_of(log.indices), list_starts(log.lists), log.list_features)


def lean(terms: ListTerms) -> ListTerms:
    """Without the likenesses that no coefficient uses, so that serving skips them."""
    used = np.abs(terms.neighbours).sum((0, 1)) > 0
    groups, origin = terms.groups * used[terms.groups], terms.origin
    return replace(
        terms,
        groups=groups if groups.any() else groups[:0],
        origin=origin if used[COSINE] or used[TWIN] else origin[:0],
    )


def _centred(terms: ListTerms, evidence: Evidence, logits: Doubles, added: Doubles) -> ListTerms:
    """Set the centres so that, without the terms, each position, query and ad keeps its expected clicks."""
    log, fitted, weight = evidence.log, SIGMOID(logits), evidence.row_weight
    level = np.average(added, weights=evidence.curvature + 1e-12)
    columns = terms.position, terms.query, log.ranked
    alone, centres = logits - added + level, [np.zeros(len(log.entities[column])) for column in columns]
    for _ in range(5):
        for column, centre in zip(columns, centres, strict=True):
            indices, p = log.indices[:, column], SIGMOID(alone)
            lacking = np.bincount(indices, weight * (fitted - p), len(centre)) - _CENTRE_PRIOR * centre
            step = lacking / (np.bincount(indices, weight * p * (1 - p), len(centre)) + _CENTRE_PRIOR)
            centre += step.clip(-1, 1)
            alone += step.clip(-1, 1)[indices]
    centres[0] += level
    return replace(terms, centres=[each.astype(np.float32) for each in centres])
