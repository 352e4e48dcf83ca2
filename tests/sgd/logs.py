"""Small logs with planted structure, and short ways to train on them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import hir
from hir.data.encode import read_log
from hir.options import Options
from hir.training.cluster import Cluster
from hir.training.sgd.problem import Problem
from hir.training.sgd.settings import first_guess

ENTITIES = ["user", "query", "doc"]
SIZES = (30, 8, 20)
FIXED = {"dim": 8, "core": "diagonal", "regularization": 2, "learning_rate": 0.3, "epochs": 8}


def planted(rows=8000, seed=0, pairs=1.0, triples=1.0, base=0.0):
    """The same world for every seed. `logit` is the truth behind `click` and `rating`."""
    world, random = np.random.default_rng(99), np.random.default_rng(seed)
    ids = [random.integers(size, size=rows) for size in SIZES]
    user, query, doc = (world.normal(size=(size, 4))[each] for size, each in zip(SIZES, ids, strict=True))
    logit = base + 0.5 * doc[:, 3] + pairs * (user * doc)[:, 2] + triples * (user * query * doc)[:, :2].sum(1)
    frame = pd.DataFrame(
        {name: [f"{name[0]}{i}" for i in each] for name, each in zip(ENTITIES, ids, strict=True)}
    )
    click = (random.random(rows) < expit(logit)).astype(int)
    return frame.assign(logit=logit, click=click, rating=logit + random.normal(0, 0.3, rows))


def train(frame, searched=False, **options):
    defaults = {"entities": ENTITIES, "trainer": "sgd", "threads": 1} | ({} if searched else FIXED)
    return hir.train(frame, **(defaults | options))


def scores(model, frame):
    return model.predict(frame)["score"].to_numpy()


def chosen(model):
    return model.model.metrics["chosen"]


def same_weights(one, other):
    one, other = one.model.weights, other.model.weights
    vectors = all(np.array_equal(a, b) for a, b in zip(one.vectors, other.vectors, strict=True))
    return vectors and one.link == other.link and one.chain.cores.equal(other.chain.cores)


def problem_of(frame, scratch, **given):
    options = Options(**({"entities": ENTITIES} | FIXED | given))
    log = read_log(frame, options, scratch)
    return Problem.of(log, options, None, Cluster.join("cpu")), first_guess(log, options, None)[0]
