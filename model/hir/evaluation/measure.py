"""Sets a model's predictions beside the targets, and makes the trivial model that it must beat."""

from dataclasses import replace

import numpy as np

from hir.arrays import Doubles, Floats
from hir.chain import Chain
from hir.data.disk import slices
from hir.data.log import Log
from hir.evaluation.lists import pooled
from hir.evaluation.ranks import rank_rows
from hir.evaluation.sample import Sample, scores_of
from hir.holdout import Holdout
from hir.model import Link, Model, Weights
from hir.score.scorer import Scorer
from hir.vocabulary import UNKNOWN


def hold_out(
    scorer: Scorer, sample: Sample, negative_rate: float = 1.0, most_contexts: int | None = None
) -> Holdout:
    """`negative_rate` is the share of skips that the sample kept. Ranking may use only `most_contexts`."""
    assert sample.target is not None
    if scorer.model.task == "ranking":
        rows, groups, ranks = rank_rows(scorer, sample, np.flatnonzero(sample.target > 0), most_contexts)
        predicted = 1 / ranks
    else:
        rows = groups = np.arange(len(sample))
        predicted = scores_of(scorer, sample)
        if sample.lists is not None and scorer.model.options.get("list_totals"):
            predicted = pooled(predicted, sample.lists)
    total, weight = _totals(sample.target, sample.weight, negative_rate)
    target = np.divide(total, weight, out=np.zeros(len(sample)), where=weight > 0)
    indices = np.zeros((len(rows), len(scorer.names)), np.int32)
    counts = np.zeros_like(indices)
    for column, table in enumerate(scorer.tables):
        found = sample.columns[column].indices[rows] if column in sample.columns else table.encode([None])
        indices[:, column], counts[:, column] = found, table.entity.counts[found] * (found != UNKNOWN)
    return Holdout(indices, counts, target[rows], weight[rows], predicted, groups)


def baseline(model: Model, training: Log, negative_rate: float = 1.0) -> Model:
    """The trivial model: the mean rating, the mean click rate, or the most popular ids."""
    vectors = [np.zeros((len(entity), 1), np.float32) for entity in training.entities]
    if training.task == "ranking":
        vectors[training.ranked][:, 0], mean = training.entities[training.ranked].counts, 0.0
    else:
        target, weight = training.target, training.weight
        sums = np.zeros(2)
        for part in slices(target, weight):
            sums += np.sum(_totals(target[part], None if weight is None else weight[part], negative_rate), 1)
        mean = float(sums[0] / sums[1])
    return replace(
        model, weights=Weights(Chain(len(vectors), 0, "none"), Link(mean), vectors, [None] * len(vectors))
    )


def _totals(target: Floats, weight: Floats | None, negative_rate: float) -> tuple[Doubles, Doubles]:
    """Each row's target times its weight, and its weight with the skips that were sampled away put back."""
    shown = np.ones(len(target)) if weight is None else weight.astype(np.float64)
    total = shown * target
    return total, shown + (shown - total) * (1 / negative_rate - 1)
