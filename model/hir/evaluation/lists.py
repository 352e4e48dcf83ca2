"""How good predictions are for a log of lists."""

import numpy as np

from hir.arrays import Doubles, Indices, Longs, Mask, paired
from hir.evaluation.sample import Sample
from hir.lists import list_starts, places
from hir.metrics import Metrics, click_metrics, rating_metrics
from hir.model import Model

_REPORTED = 20  # positions, and depths
_RIVALS = 50  # lists that each list is compared with


def pooled(values: Doubles, lists: Indices) -> Doubles:
    """For each row, the mean of its list."""
    return np.asarray(np.bincount(lists, values)[lists] / np.bincount(lists)[lists])


def list_metrics(model: Model, predicted: Doubles, sample: Sample) -> Metrics:
    """A log of totals says nothing of single slots, so it is measured by depth and yield alone."""
    terms, ranked = model.weights.lists, model.column(model.ranked)
    assert terms is not None
    assert sample.lists is not None
    assert sample.target is not None
    order = np.lexsort((sample.identities[:, terms.position], sample.lists))
    starts, predicted, target = list_starts(sample.lists[order]), predicted[order], sample.target[order]
    weight = np.ones(len(order)) if sample.weight is None else sample.weight[order].astype(np.float64)
    slots, depths = places(starts)

    def measure(rows: Mask) -> Metrics:
        clicks, skips = weight[rows] * target[rows], weight[rows] * (1 - target[rows])
        return click_metrics(predicted[rows], clicks, skips) if weight[rows].sum() else {}

    metrics: Metrics = {}
    for depth in np.unique(depths)[:_REPORTED]:
        metrics |= _named(measure(depths == depth), f"depth_{depth}", "predicted_over_observed")
    if not model.options.get("list_totals"):
        positions, queries, ids = (
            sample.columns[column].indices[order] if column in sample.columns else slots + 1
            for column in (terms.position, terms.query, ranked)
        )
        for index in np.unique(positions.clip(max=len(model.entities[terms.position]) - 1))[:_REPORTED]:
            at, (label,) = measure(positions == index), model.entities[terms.position].vocabulary.ids([index])
            at |= {"perplexity": float(np.exp(at["log_loss"]))} if at else {}
            metrics |= _named(at, f"position_{label}", "perplexity", "predicted_over_observed")
        seen = np.isin(paired(queries, ids), terms.pairs) & (queries > 0) & (ids > 0)
        for name, rows in ("seen_pairs", seen), ("unseen_pairs", ~seen):
            metrics |= _named(measure(rows), name, "log_loss", "auc", "predicted_over_observed")
    expected, observed, shown = (np.add.reduceat(each, starts[:-1]) for each in (predicted, target, weight))
    shown /= np.diff(starts)
    metrics["yield_rmse"] = rating_metrics(expected, observed, shown)["rmse"]
    # A sum of random numbers, one for each id in each slot, tells different lists apart.
    cells = np.unique(paired(slots, sample.identities[order, ranked]), return_inverse=True)[1]
    marks = np.add.reduceat(
        np.random.default_rng(0).integers(2**63, size=cells.max() + 1)[cells], starts[:-1]
    )
    queries = sample.identities[order[starts[:-1]], terms.query]
    return dict(sorted(metrics.items(), key=lambda item: item[0].rstrip("-0123456789"))) | _picks(
        np.column_stack([queries, marks]), expected, observed, shown
    )


def _named(metrics: Metrics, suffix: str, *names: str) -> Metrics:
    return {f"{name}_{suffix}": metrics[name] for name in names if name in metrics}


def _picks(keys: Longs, expected: Doubles, observed: Doubles, shown: Doubles) -> Metrics:
    """Of two lists for one query whose mean clicks differ, how often the better has the higher prediction."""
    distinct, lists = np.unique(keys, axis=0, return_inverse=True)
    impressions = np.bincount(lists, shown).clip(1e-300)
    expected, observed = (np.bincount(lists, shown * each) / impressions for each in (expected, observed))
    queries, agreement, pairs = distinct[:, 0], 0.0, 0
    for gap in range(1, _RIVALS + 1):  # the marks have shuffled each query's lists
        lead = observed[gap:] - observed[:-gap]
        counted = (queries[gap:] == queries[:-gap]) & (np.abs(lead) > 1e-6)
        agreement += np.sign(lead * (expected[gap:] - expected[:-gap]))[counted].sum()
        pairs += int(counted.sum())
    return {"better_list_picked": float(1 + agreement / pairs) / 2} if pairs else {}
