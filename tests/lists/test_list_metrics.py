from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest

from hir.evaluation.lists import list_metrics, pooled
from hir.evaluation.sample import Sample
from hir.score.table import Column

# list, query, position and ad indices; the click; the prediction
ROWS = np.array(
    [
        [0, 1, 2, 2, 0, 0.1],
        [0, 1, 1, 1, 1, 0.5],
        [1, 1, 1, 3, 0, 0.2],
        [2, 1, 1, 2, 1, 0.1],
        [3, 2, 1, 1, 0, 0.8],
    ]
)


def measured(planted, **options):
    lists, queries, positions, ads = ROWS[:, :4].T.astype(np.int32)
    terms = replace(planted.model.weights.lists, pairs=np.array([1 << 32 | 1, 1 << 32 | 2]))
    model = replace(planted.model, weights=replace(planted.model.weights, lists=terms), options=options)
    indices = np.zeros((len(ROWS), len(model.names)), np.int32)
    indices[:, 1], indices[:, terms.position], indices[:, -1] = queries, positions, ads
    sample = Sample(dict(enumerate(map(Column, indices.T))), indices, ROWS[:, 4], lists=lists)
    return list_metrics(model, ROWS[:, 5], sample)


def test_metrics_equal_those_worked_by_hand(planted):
    expected = {
        "perplexity_position_0": exp(-log(0.5 * 0.8 * 0.1 * 0.2) / 4),
        "perplexity_position_10": 1 / 0.9,
        "predicted_over_observed_position_0": 1.6 / 2,
        "predicted_over_observed_depth_1": 1.1,
        "predicted_over_observed_depth_2": 0.6,
        "log_loss_seen_pairs": -log(0.9 * 0.5 * 0.1) / 3,
        "log_loss_unseen_pairs": -log(0.8 * 0.2) / 2,
        "yield_rmse": sqrt((0.4**2 + 0.2**2 + 0.9**2 + 0.8**2) / 4),
        "better_list_picked": 0.5,  # list 0 over list 1, but not list 2 over list 1
    }
    metrics = measured(planted)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_totals_say_nothing_of_positions_or_pairs(planted):
    assert not [name for name in measured(planted, list_totals=True) if "position" in name or "pairs" in name]


def test_pooling_gives_each_row_its_lists_mean():
    assert pooled(np.array([1.0, 5, 3]), np.array([4, 0, 4])).tolist() == [2, 5, 2]
