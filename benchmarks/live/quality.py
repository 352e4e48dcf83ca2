"""What feedback gains on MovieLens-1M. A click, or a positive, is a rating of 4 or 5."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy.sparse import csr_matrix
from tests.live.world import drafts
from threadpoolctl import threadpool_limits

import hir
from benchmarks import splits
from benchmarks.table import print_head, print_row
from hir.live.learner import Learner
from hir.metrics import click_metrics, rating_metrics
from hir.score.batch import Batch
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer

Tasks = Annotated[list[str], typer.Option("--task")]

TASKS = ["rating", "click", "ranking"]
GIVEN = 20
BATCH = 100


def new_users(data: Path, tasks: Tasks = TASKS):
    """Hold out a tenth of the users whole, send 20 random rows of each, and test on their other rows."""
    print_head("task", "no update", "feedback", "full retrain", "share of the gain")
    for task in tasks:
        known, given, test = _hold_out(_rows(data, task))
        model, learner = _learner(known)
        learner.apply(_lines(given))
        scorers = Scorer(model), learner.scorer, Scorer(_learner(pd.concat([known, given]))[0])
        if task == "ranking":
            frozen, live, full = (_ndcg(_top_of(scorer), given, test) for scorer in scorers)
        else:
            frozen, live, full = (_loss(task, _predict(scorer, test), test) for scorer in scorers)
        print_row(task, frozen, live, full, f"{(live - frozen) / (full - frozen):.0%}")


def known_users(data: Path, tasks: Tasks = TASKS):
    """Train on the first nine tenths by time. Predict each later batch of 100 rows, and then send it."""
    print_head("task", "frozen", "feedback", "rows")
    for task in tasks:
        rows = _rows(data, task).sort_values("time", kind="stable")
        past, future = rows.iloc[: len(rows) * 9 // 10], rows.iloc[len(rows) * 9 // 10 :]
        (model, learner), known = _learner(past), future["user"].isin(past["user"]).to_numpy()
        predictions, seen = {Scorer(model): [], learner.scorer: []}, defaultdict(list)
        for at in range(0, len(future), BATCH):
            batch = future.iloc[at : at + BATCH]
            for scorer, made in predictions.items():
                made.extend(_hits(scorer, batch, seen) if task == "ranking" else _predict(scorer, batch))
            learner.apply(_lines(batch))
            for user, item in zip(batch["user"], batch["item"], strict=True):
                seen[user].append(item)
        kept = (np.array(made)[known] for made in predictions.values())
        figures = (each.mean() if task == "ranking" else _loss(task, each, future[known]) for each in kept)
        print_row(task, *figures, f"{known.sum():,}")


def peer(data: Path):
    """New users' positives, beside implicit's partial fit. Needs benchmarks/requirements/live.txt."""
    from implicit.cpu.als import AlternatingLeastSquares

    known, given, test = _hold_out(_rows(data, "ranking"))
    users, items = pd.Index(pd.concat([known, given])["user"].unique()), pd.Index(known["item"].unique())

    def matrix(rows):
        rows = rows[rows["item"].isin(items)]
        cells = users.get_indexer(rows["user"]), items.get_indexer(rows["item"])
        return csr_matrix((np.ones(len(rows), np.float32), cells), (len(users), len(items)))

    def top(user, excluded):
        number = users.get_loc(user)
        return items[theirs.recommend(number, whole[number])[0]]

    with threadpool_limits(1):
        model, _ = _learner(known)
        theirs = AlternatingLeastSquares(128, regularization=50, alpha=3, num_threads=1, random_state=0)
        theirs.fit(matrix(known), show_progress=False)
        whole, numbers = matrix(given), users.get_indexer(given["user"].unique())
        lines = _lines(given.sort_values("user", kind="stable"))
        growing = [([n], _first(whole[n], count)) for n in numbers for count in range(1, GIVEN + 1)]
        arrivals = {
            "one event at a time": ([[line] for line in lines], growing),
            "one user at a time": (
                [lines[at : at + GIVEN] for at in range(0, len(lines), GIVEN)],
                [([n], whole[n]) for n in numbers],
            ),
            "all at once": ([lines], [(numbers, whole[numbers])]),
        }
        print_head("µs an event", "hir", "implicit")
        for name, (runs, fits) in arrivals.items():
            learner = Learner(Scorer(model, len(given)))
            learner.apply([lines[0]])  # loads the kernels
            learner = Learner(Scorer(model, len(given)))
            seconds = _timed(learner.apply, zip(runs)), _timed(theirs.partial_fit_users, fits)
            print_row(name, *(f"{each / len(lines) * 1e6:.0f}" for each in seconds))
        print_row("NDCG@10", _ndcg(_top_of(learner.scorer), given, test), _ndcg(top, given, test))


def _rows(data, task):
    split = splits.load("ml1m", data)
    rows = pd.concat([split.train, split.test], ignore_index=True)
    if task == "ranking":
        return rows[rows["rating"] >= 4].drop(columns="rating")
    return rows if task == "rating" else rows.assign(rating=(rows["rating"] >= 4).astype(float))


def _hold_out(rows):
    """The other users' rows; and for a tenth of those with more than 20, those 20 and the rest."""
    counts = rows["user"].value_counts().sort_index()
    users = counts.index[counts > GIVEN]
    is_held = rows["user"].isin(users[splits.in_training(len(users), 0.1)])
    held = rows[is_held].sample(frac=1, random_state=0)
    is_given = held.groupby("user").cumcount() < GIVEN
    return rows[~is_held], held[is_given], held[~is_given]


def _learner(rows):
    model = hir.train(
        rows, entities="user,item", target="rating" if "rating" in rows else None, threads=1
    ).model
    return model, Learner(Scorer(model, 10_000))


def _lines(rows):
    targets = rows["rating"].tolist() if "rating" in rows else [1] * len(rows)
    events = zip(rows[["user", "item"]].to_dict("records"), targets, strict=True)
    return [each.line for each in drafts({"entities": row, "target": target} for row, target in events)]


def _predict(scorer, rows):
    return Batch(scorer, {}, rows[["user", "item"]].to_dict("list"), len(rows)).scores()


def _loss(task, predicted, rows):
    target = rows["rating"].to_numpy()
    if task == "rating":
        return rating_metrics(predicted, target, None)["rmse"]
    return click_metrics(predicted, target, 1 - target)["log_loss"]


def _top_of(scorer):
    def top(user, excluded):
        ranking = Ranking(scorer, {"user": user}, exclude=excluded, exclude_seen=True)
        return [each["id"] for each in ranking.results(10)]

    return top


def _hits(scorer, rows, seen):
    """Whether each row's item is among its user's best ten unseen ones."""
    tops = {user: _top_of(scorer)(user, seen[user]) for user in rows["user"].unique()}
    return [item in tops[user] for user, item in zip(rows["user"], rows["item"], strict=True)]


def _ndcg(top, given, test):
    excluded, gains = given.groupby("user")["item"].agg(list), 1 / np.log2(np.arange(2, 12))
    relevant = test.groupby("user")["item"].agg(set).items()
    return np.mean(
        [
            [each in items for each in top(user, excluded[user])] @ gains / gains[: len(items)].sum()
            for user, items in relevant
        ]
    )


def _first(row, count):
    return csr_matrix((row.data[:count], row.indices[:count], [0, min(count, row.nnz)]), row.shape)


def _timed(function, calls):
    start = time.perf_counter()
    for arguments in calls:
        function(*arguments)
    return time.perf_counter() - start
