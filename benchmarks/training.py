"""The gradient trainer's quality with no options but the columns, and its speed beside peers, on one thread.

    python -m benchmarks.training quality DATA
    python -m benchmarks.training cold DATA
    python -m benchmarks.training idle
    python -m benchmarks.training speed DATA PYTHON

PYTHON is the interpreter of an environment with benchmarks/requirements/training.txt.
"""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import hir
from benchmarks.command import run
from benchmarks.interfaces.shapes import Shape
from benchmarks.splits import in_training, load
from benchmarks.table import print_head, print_row
from hir.data.encode import read_log
from hir.options import Options
from hir.training.cluster import Cluster
from hir.training.sgd import fused
from hir.training.sgd.adagrad import Adagrad
from hir.training.sgd.batches import Batches
from hir.training.sgd.network import Network
from hir.training.sgd.problem import Problem
from hir.training.sgd.settings import first_guess

SHOWN = ("log_loss", "auc", "predicted_over_observed", "recall@5")


def timed(rows, **options):
    """The whole of `hir.train`, once its kernels are loaded."""
    options |= {"threads": 1, "trainer": "sgd"}
    hir.train(rows[:200], **options | {"epochs": 1})
    began = time.perf_counter()
    model = hir.train(rows, **options)
    return model, time.perf_counter() - began


def show(name, metrics, seconds, speed=None):
    figures = [f"{key} {metrics[key]:.4f}" for key in SHOWN if key in metrics]
    print(f"{name:28}{seconds:6.1f} s", *figures, f"{speed:,.0f} rows/s" if speed else "", sep="  ")


def quality(data: Path):
    for name, change in [("frappe", {}), ("avazu", {}), ("avazu", {"time": None}), ("lastfm-tags", {})]:
        split = load(name, data)
        model, seconds = timed(split.train, **split.options | change)
        show(name + (" without --time" if change else ""), model.evaluate(split.test), seconds)
        print("   ", model.model.metrics["chosen"])


def cold(data: Path):
    """A fifth of MovieLens-1M's films lose every rating. A click is a rating of 4 or 5."""
    split = load("ml1m", data)
    known, test = (rows.assign(click=(rows.rating >= 4).astype(int)) for rows in (split.train, split.test))
    films = np.sort(known.item.unique())
    new = films[~in_training(len(films), 0.8)]
    for name, side in [("ids only", {}), ("titles and genres", {"item": split.side["item"]})]:
        model, seconds = timed(
            known[~known.item.isin(new)], entities=["user", "item"], target="click", side=side
        )
        show(f"{name}, new films", model.evaluate(test[test.item.isin(new)]), seconds)
        show(f"{name}, others", model.evaluate(test[~test.item.isin(new)]), seconds)


def idle(rows: int = 330_000):
    """Simulated clicks of users on items, beside columns that mean nothing. A tenth is the test."""
    print_head("idle columns", "log loss", "with vectors for all")
    for count in 0, 4, 38:
        with tempfile.TemporaryDirectory() as folder:
            options = (shape := Shape("", contexts=count)).write(Path(folder), rows) | {"out": None}
            test, known = (log := shape.log(rows))[: rows // 10], log[rows // 10 :]
            models = (hir.train(known, **options, **given) for given in ({}, {"bias_only": []}))
            print_row(str(count), *(model.evaluate(test)["log_loss"] for model in models))


def step_speeds(rows, **given):
    """Rows a second through the fused kernel, and through autograd on batches."""
    options = Options(**given)
    with tempfile.TemporaryDirectory() as scratch:
        log = read_log(rows, options, Path(scratch))
        problem, random = Problem.of(log, options, None, Cluster.join("cpu")), np.random.default_rng(0)
        order = random.permutation(len(log))
        for descend in partial(fused.descend, problem), Batches(problem).descend:
            network = Network(problem, first_guess(log, options, None)[0])
            adagrad = Adagrad(network, problem)
            descend(network, adagrad, problem.read(log, order[:2048]), random)
            began = time.perf_counter()
            descend(network, adagrad, problem.read(log, order), random)
            yield len(log) / (time.perf_counter() - began)


def speed(data: Path, python: Path):
    peers = subprocess.check_output([python, "-m", "benchmarks.training_peers", "frappe", data], text=True)
    for peer in map(json.loads, peers.splitlines()):
        show(peer["name"], peer, peer["seconds"], peer["speed"])
    split = load("frappe", data)
    model, seconds = timed(split.train, **split.options)
    show("hir, with its search", model.evaluate(split.test), seconds)
    settings = {name: value for name, value in model.model.metrics["chosen"].items() if name != "epochs"}
    model, seconds = timed(split.train, **split.options, **settings)
    passed = len(model.model.metrics["curve"]) * (len(split.train) - model.model.metrics["validation_rows"])
    show("hir, given those settings", model.evaluate(split.test), seconds, passed / seconds)
    for dim in 16, 64:
        kernel, autograd = step_speeds(split.train, **split.options, dim=dim)
        print(f"steps alone, dim {dim}: fused kernel {kernel:,.0f} rows/s, autograd {autograd:,.0f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(quality, cold, idle, speed)
