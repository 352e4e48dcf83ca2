"""The Gibbs sampler and implicit ALS: their quality, their speed beside peers, and how they scale.

    python -m benchmarks.ratings quality DATA
    python -m benchmarks.ratings ids DATA --peers PYTHON
    python -m benchmarks.ratings days DATA --peers PYTHON [--set-sweeps 300]
    python -m benchmarks.ratings ranking DATA --peers PYTHON
    python -m benchmarks.ratings scaling [--millions 1 3 10]

PYTHON is the interpreter of an environment with benchmarks/requirements/ratings.txt. Everything runs on one
thread unless it says otherwise. Our times are of the whole `hir.train` call, with the kernels compiled.
"""

import json
import os
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from threadpoolctl import threadpool_limits

import hir
from benchmarks import splits
from benchmarks.command import run
from hir.data.encode import read_log
from hir.metrics import ranking_metrics
from hir.options import Options
from hir.training.gibbs import GibbsTrainer, plan
from hir.training.gibbs.design import lay_out, standard_link
from hir.training.gibbs.kernels import Form
from hir.training.gibbs.sampler import Sampler

Peers = Annotated[Path, typer.Option(help="The peers' interpreter.")]
GOAL = 0.835
DAYS, MONTHS = {"time": "time", "period": "day"}, {"time": "time", "period": "month"}


def report(label, split, metric="rmse", **options):
    began = time.perf_counter()
    model = hir.train(split.train, **split.options, threads=1, **options)
    seconds = time.perf_counter() - began
    value = model.evaluate(split.test)[metric]
    chosen = {
        name: round(each, 4) if isinstance(each, float) else each
        for name, each in model.model.metrics["chosen"].items()
    }
    print(f"{label}: {metric} {value:.4f} in {seconds:.1f} s {chosen}", flush=True)
    return value


def quality(data: Path):
    for name in ("food", "depaul"):
        report(name, splits.load(name, data))
    sparse = splits.load("ml1m-sparse", data)
    report("ml1m-sparse, months and side tables", sparse, side=sparse.side, **MONTHS)
    report("ml1m-top", splits.load("ml1m-top", data), "ndcg@10")
    rows = pd.concat([sparse.train, sparse.test])
    new = rows["item"].astype(int) % 10 == 0
    cold = splits.Split(sparse.train[~new.iloc[: len(sparse.train)]], rows[new], sparse.options)
    report("a tenth of the items held out whole", cold, epochs=100)
    report("the same, with side tables", cold, epochs=100, side=sparse.side)


def warmed(name, data):
    """The split, once a small fit has compiled the kernels."""
    split = splits.load(name, data)
    hir.train(split.train.sample(5000, random_state=0), **split.options, epochs=4, dim=6)
    return split


def ids(data: Path, peers: Peers):
    """Each contender gets the fewest sweeps that reach the goal on the test rows."""
    full = warmed("ml1m", data)
    for who_rated_what, ladder in ((True, range(10, 60, 4)), (False, range(40, 200, 15))):
        label = f"hir, who_rated_what={who_rated_what}"
        for sweeps in ladder:
            if report(label, full, epochs=sweeps, who_rated_what=who_rated_what) <= GOAL:
                break
    for name in ("myfm", "smurff"):
        print(name, peer(peers, name, full, GOAL)[0], flush=True)


def days(data: Path, peers: Peers, set_sweeps: int = 300):
    """myFM gets this many sweeps, with days and both implicit sets."""
    full = warmed("ml1m", data)
    report("hir, days", full, **DAYS)
    print("myfm, days and sets", peer(peers, "myfm-sets", full, set_sweeps)[0], flush=True)


def ranking(data: Path, peers: Peers):
    top = warmed("ml1m-top", data)
    figures, tops, test = peer(peers, "implicit", top, 0)
    print("implicit", figures, f"ndcg@10 {ndcg(tops, test):.4f}", flush=True)
    report("hir, its own search", top, "ndcg@10")
    report("hir, its own search at dim 63", top, "ndcg@10", dim=63)
    report("hir, given a penalty, as implicit is", top, "ndcg@10", dim=63, regularization=60)


def peer(python, name, split, setting):
    """Runs a peer on the split as integer arrays. Returns its report, its top tens and the test pairs."""
    rows, count = pd.concat([split.train, split.test]), len(split.train)
    columns = {entity: pd.factorize(rows[entity])[0] for entity in ("user", "item")}
    if "rating" in rows:
        columns |= {
            "rating": rows["rating"].to_numpy(float),
            "day": pd.factorize(rows["time"].dt.floor("D"))[0],
        }
    single = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), count=count, **columns)
        command = [python, Path(__file__).with_name("rating_peers.py"), name, str(setting)]
        subprocess.run(command, cwd=folder, env=os.environ | single, check=True, stdout=subprocess.DEVNULL)
        figures = json.loads(Path(folder, "report.json").read_text())
    return figures, np.array(figures.pop("tops", [])), (columns["user"][count:], columns["item"][count:])


def ndcg(tops, test):
    users, items = test
    hits = tops[users] == items[:, None]
    ranks = np.where(hits.any(1), hits.argmax(1) + 1, np.inf)
    return ranking_metrics(np.unique(users, return_inverse=True)[1], ranks)["ndcg@10"]


def scaling(millions: tuple[int, int, int] = (1, 3, 10)):
    """On simulated ratings, 150 for each user and 250 for each item."""
    options = Options(entities=["user", "item"], target="rating", threads=1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for rows in (each * 1_000_000 for each in millions):
            log = read_log(simulated(rows), options, Path(scratch))
            one, two = sweep_seconds(log, options)
            print(
                f"{rows:,} ratings: {one:.3f} s a sweep, {two:.3f} s on two threads ({one / two:.2f}×)",
                flush=True,
            )
        log = read_log(simulated(100_000), options, Path(scratch))
        for sweeps in (20, 200):
            trainer = GibbsTrainer(options.model_copy(update={"epochs": sweeps}), lambda _: None)
            trainer.learn(log, log.take(slice(0)))
            tracemalloc.start()
            trainer.finish(log)
            print(
                f"{trainer.chosen['samples']} samples: peak {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB"
            )
            tracemalloc.stop()


def simulated(rows):
    random = np.random.default_rng(0)
    users, items = (random.normal(0, 0.6, (rows // each, 4)) for each in (150, 250))
    user, item = random.integers(len(users), size=rows), random.integers(len(items), size=rows)
    rating = np.einsum("ij,ij->i", users[user], items[item]) + random.normal(0, 0.8, rows)
    return pd.DataFrame({"user": user, "item": item, "rating": rating})


def sweep_seconds(log, options):
    """The median sweep of the default model, on one thread and on two, taken in turns."""
    design = lay_out(log, options)
    design = design.raw([standard_link(design.relations[0])])
    form = Form.of(plan.default_gate(log, options, plan.DIM), 1)
    samplers = [
        Sampler(design, form, np.random.default_rng(0), threads=threads, who_rated_what=True)
        for threads in (1, 2)
    ]
    seconds = np.empty((max(15_000_000 // len(log), 5), 2))
    for turn, thread in np.ndindex(seconds.shape):
        began = time.perf_counter()
        samplers[thread].sweep()
        seconds[turn, thread] = time.perf_counter() - began
    return np.median(seconds, 0)


if __name__ == "__main__":
    run(quality, ids, days, ranking, scaling)
