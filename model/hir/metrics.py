"""How good predictions are: free functions over arrays."""

import numpy as np

from hir.arrays import Doubles, Floats, Longs, ranges

Metrics = dict[str, float]

DECIDING_METRIC = {"rating": ("rmse", -1), "click": ("log_loss", -1), "ranking": ("ndcg@10", 1)}
"""For each task, the metric that says which model is better, and the sign that makes more better."""

CUTOFFS = (5, 10, 20)
_TINY = 1e-15


def rating_metrics(
    predicted: Doubles, target: Floats | Doubles, weight: Floats | Doubles | None = None
) -> Metrics:
    errors = predicted - target
    return {
        "rmse": float(np.sqrt(np.average(errors**2, weights=weight))),
        "mae": float(np.average(np.abs(errors), weights=weight)),
    }


def click_metrics(predicted: Doubles, clicks: Doubles, skips: Doubles) -> Metrics:
    """Each row stands for some clicks and some skips. A metric that the rows leave undefined is left out."""
    p, clicked, skipped = predicted.clip(_TINY, 1 - _TINY), clicks.sum(), skips.sum()
    metrics = {"log_loss": -(clicks @ np.log(p) + skips @ np.log1p(-p)) / (clicked + skipped)}
    if clicked and skipped:
        levels = np.unique(predicted, return_inverse=True)[1]
        level_clicks, level_skips = np.bincount(levels, clicks), np.bincount(levels, skips)
        metrics["auc"] = level_clicks @ (level_skips.cumsum() - level_skips / 2) / (clicked * skipped)
    if clicked:
        metrics["predicted_over_observed"] = predicted @ (clicks + skips) / clicked
    return {name: float(value) for name, value in metrics.items()}


def ranking_metrics(contexts: Longs, ranks: Doubles) -> Metrics:
    """Means over contexts, which are numbered from 0.

    Each relevant item has its context and its rank from 1, or infinity if it cannot be recommended.
    """
    order = np.lexsort((ranks, contexts))
    contexts, ranks = contexts[order], ranks[order]
    relevant = np.bincount(contexts)
    ideal = ranges(np.ones_like(relevant), relevant)
    metrics = {}
    for k in CUTOFFS:
        hits = np.bincount(contexts, ranks <= k)
        recall, precision = np.mean(hits / relevant), np.mean(hits / k)
        gain, best_gain = (np.bincount(contexts, (each <= k) / np.log2(each + 1)) for each in (ranks, ideal))
        metrics[f"recall@{k}"], metrics[f"precision@{k}"] = recall, precision
        metrics[f"f1@{k}"] = 2 * recall * precision / max(recall + precision, _TINY)
        metrics[f"ndcg@{k}"] = np.mean(gain / best_gain)
    metrics["map"] = np.mean(np.bincount(contexts, ideal / ranks) / relevant)
    return {name: float(value) for name, value in metrics.items()}
