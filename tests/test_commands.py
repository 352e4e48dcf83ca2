"""The commands and the Python interface, from files to scores."""

import json
import os
import resource
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

import hir
from hir.cli import app, run
from hir.store import Store

TARGETS = {
    "rating": ["--target", "stars"],
    "click": ["--target", "click"],
    "ranking": ["--target", "stars", "--positive-from", "4"],
}
QUICK = ["--dim", "4", "--epochs", "12", "--threads", "1"]


@cache
def ratings(rows=3000, seed=0):
    """Users like the items of their own parity, and genres follow parity too."""
    random = np.random.default_rng(seed)
    user, mood, item = (random.integers(size, size=rows) for size in (30, 3, 40))
    stars = np.clip(np.rint(2 + 2 * (user % 2 == item % 2) + item / 40 + random.normal(0, 0.4, rows)), 1, 5)
    columns = {"user": [f"{each:03}" for each in user], "mood": [f"m{each}" for each in mood]}
    return pl.DataFrame(
        columns | {"item": item.astype(str), "stars": stars, "click": (stars > 3).astype(int)}
    )


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command in this process. Gives its output or, where it `fails`, its message."""

    def call(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["hir", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            run(app)
        assert bool(stop.value.code) == fails, stop.value.code
        output = capsys.readouterr().out
        return stop.value.code if fails else output

    return call


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings().write_csv("log.csv")
    held_out = ratings(200, seed=1).with_columns(user=pl.col("user").replace("007", "stranger"))
    held_out.write_csv("test.csv")
    pl.DataFrame({"item": range(42), "genres": ["Even|Any", "Odd|Any"] * 21}).write_csv("items.csv")
    return tmp_path


def train(command, *options, entities="user,mood,item"):
    return command("train", "log.csv", "--entities", entities, "--out", "models", *QUICK, *options)


@pytest.mark.parametrize("task", TARGETS)
def test_every_interface_gives_the_same_scores(command, folder, task):
    assert "baseline" in train(command, *TARGETS[task])
    command("predict", "models", "test.csv", "--out", "scores.parquet")
    scored = pl.read_parquet("scores.parquet")
    assert scored.drop("score").equals(pl.read_csv("test.csv", infer_schema=False))
    expected, rows = pytest.approx(scored["score"].to_list(), abs=1e-5), scored.select("user", "mood", "item")

    model = hir.load("models")
    assert model.model.task == task
    assert model.score(rows.to_dicts()) == expected
    assert [model.rank(row, [row["item"]])[0]["score"] for row in rows.to_dicts()] == expected

    command("export", "models", "--out", "export")
    index = {
        (entity, each): i for entity, each, i in pl.read_parquet("export/vocabulary.parquet").iter_rows()
    }
    indices = [[index.get(pair, 0) for pair in row.items()] for row in rows.to_dicts()]
    assert torch.jit.load("export/model.pt")(torch.tensor(indices)).tolist() == expected


def test_the_export_lists_derived_inputs_and_needs_only_torch(command, folder):
    ratings().with_columns(slot=pl.int_range(pl.len()) % 3 + 1).write_csv("log.csv")
    train(command, "--target", "click", "--position", "slot", "--order", "user,item,slot,mood")
    command("export", "models", "--out", "export")
    inputs = json.loads((folder / "export/inputs.json").read_text())["inputs"]
    assert [each["name"] for each in inputs] == ["user", "mood", "item", "slot"]
    script = "import torch; print(torch.jit.load('export/model.pt')(torch.tensor([[0, 0, 0, 3]])).item())"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert float(printed) == pytest.approx(hir.load("models").score([{"slot": 3}])[0], abs=1e-5)


def test_recommend_agrees_with_rank(command, folder):
    train(command, "--target", "stars", "--side", "item=items.csv", entities="user,item")
    pl.DataFrame({"user": ["007", "new"]}).write_csv("users.csv")
    command(
        "recommend",
        "models",
        "users.csv",
        "-k",
        "3",
        "--out",
        "top.jsonl",
        "--exclude-seen",
        "--filter",
        "genres=Odd",
    )
    top = pl.read_ndjson("top.jsonl")
    assert top.columns == ["user", "rank", "item", "score"]
    for user in "007", "new":
        ranked = hir.load("models").rank({"user": user}, k=3, exclude_seen=True, filter={"genres": ["Odd"]})
        assert top.filter(user=user).select("rank", "item").rows() == [
            (i, each["id"]) for i, each in enumerate(ranked, 1)
        ]
    assert all(int(item) % 2 for item in top["item"])
    assert not set(top.filter(user="007")["item"]) & set(ratings().filter(user="007")["item"])


@pytest.mark.parametrize("entities", [["user", "item"], ["user", "mood", "item"]])
def test_evaluation_leaves_out_the_training_rows_with_the_same_context(command, folder, entities):
    log = ratings(600).select(entities)
    log.write_csv("log.csv")
    train(command, entities=",".join(entities))
    model, recalls = hir.load("models"), []
    for values, rows in pl.read_csv("test.csv", infer_schema=False).group_by(entities[:-1]):
        context = dict(zip(entities, values, strict=False))
        top = {
            each["id"] for each in model.rank(context, k=5, exclude=log.filter(**context)["item"].to_list())
        }
        recalls.append(len(top & set(rows["item"])) / rows["item"].n_unique())
    assert json.loads(command("evaluate", "models", "test.csv", "--json"))["recall@5"] == pytest.approx(
        np.mean(recalls)
    )


def test_frames_and_files_give_the_same_model(folder):
    options = {"entities": ["user", "item"], "target": "click", "dim": 4, "epochs": 3, "threads": 1}
    logs = ["log.csv", ratings(), pd.DataFrame(ratings().to_dict(as_series=False))]
    scores = [hir.train(log, **options).predict("test.csv")["score"].to_pylist() for log in logs]
    assert scores[0] == scores[1] == scores[2]


def test_only_a_version_that_beats_the_baseline_is_promoted(command, folder):
    train(command, "--target", "stars")
    first = Store("models").current()
    assert "--use" in train(command, "--target", "stars", "--no-promote")
    # The latest rows reverse all that the earlier ones teach.
    late = pl.int_range(pl.len()) >= 2700
    ratings().with_columns(
        stars=pl.when(late).then(6 - pl.col("stars")).otherwise("stars"),
        at=1_700_000_000 + pl.int_range(pl.len()),
    ).write_csv("log.csv")
    assert "does not beat" in train(command, "--target", "stars", "--time", "at")
    names = Store("models").names()
    assert (len(names), Store("models").current()) == (3, first)
    assert f"{names[1]}  current" in command("models", "models", "--use", names[1], "--keep", "1")
    assert Store("models").names() == names[1:]


def test_tuning_keeps_the_best_trial(command, folder):
    arguments = ["--entities", "user,mood,item", "--target", "click", "--out", "models", "--epochs", "2"]
    command("tune", "log.csv", *arguments, "--budget", "0")
    command("tune", "log.csv", *arguments, "--budget", "5")
    record = hir.load("models").model.metrics
    assert record["trials"][0]["options"] == {}
    assert record["validation"]["log_loss"] == min(
        each["validation"]["log_loss"] for each in record["trials"]
    )


@pytest.mark.parametrize("task", TARGETS)
def test_the_report_is_self_contained_and_keeps_text_as_text(command, folder, task):
    nasty = "<script>$\\x{漢$"
    ratings().with_columns(pl.col("mood").replace("m0", nasty)).rename({"mood": "<b>"}).write_csv("log.csv")
    train(command, *TARGETS[task], entities="user,<b>,item")
    command("report", "models", "--out", "report.html", *(["--test", "log.csv"] if task == "click" else []))
    page = (folder / "report.html").read_text()
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 4
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    "arguments",
    ["report models --out out/r.html", "export models --out out", "predict models log.csv --out out/s.csv"],
)
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_output(command, folder, monkeypatch, arguments):
    def written():
        return {path: path.read_bytes() for path in (folder / "out").iterdir()}

    def interrupt(_):
        raise KeyboardInterrupt

    train(command, "--target", "stars", entities="user,item")
    command(*arguments.split())
    before, limits = written(), resource.getrlimit(resource.RLIMIT_FSIZE)
    train(command, "--target", "click")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        assert "cannot be written" in command(*arguments.split(), fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    monkeypatch.setattr(os, "fsync", interrupt)
    command(*arguments.split(), fails=True)
    assert written() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train log.csv --entities user,item", "--out"),
        ("train log.csv --entities user,itm --out m", "itm"),
        ("train absent.csv --entities user,item --out m", "absent.csv"),
        ("train log.csv --entities user,item --out m --dim many", "--dim"),
        ("train log.csv --entities user,item --out m --config absent.toml", "absent.toml"),
        ("train log.csv --entities user,mood,item --out m --order item,mood,user", "user first"),
        ("train log.csv --entities user,item --target click --out m --learning-rate 1e6", "learning"),
        ("predict nowhere test.csv --out s.csv", "holds no model"),
        ("predict models items.csv --out s.csv", "no column 'user'"),
        ("predict models test.csv --out s.xlsx", ".parquet"),
        ("predict models test.csv --out s.csv --relation friends", "no relation"),
        ("recommend models test.csv --out s.csv -k 0", "at least 1"),
        ("recommend models test.csv --out s.csv --filter genres", "ATTRIBUTE=VALUE"),
        ("evaluate models test.csv --version v9", "no version"),
        ("models nowhere", "holds no model"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(command, folder, arguments, message):
    if " models " in arguments:
        train(command, "--target", "stars", "--epochs", "1")
    error = command(*arguments.split(), fails=True)
    assert message in error
    assert "\n" not in error
    assert Store("m").names() == []


def test_idle_threads_give_up_their_core_soon():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", "import hir.api"]
    shown = subprocess.run(command, env=environment | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True)
    assert b"GOMP_SPINCOUNT = '1000'" in shown.stderr
