"""Whole processes, from their start to their end."""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from tests.service.running import HIR, Hir

from benchmarks.interfaces.shapes import SHAPES
from benchmarks.table import print_table


def commands(rows: Annotated[list[int], typer.Argument()]):
    """Seconds for each command, on logs with these numbers of rows."""
    for count in rows:
        seconds = defaultdict(list)
        for shape in SHAPES:
            with tempfile.TemporaryDirectory() as folder:
                for name, figure in _each(Path(folder), shape.write(Path(folder), count)):
                    seconds[name].append(figure)
        print_table(f"seconds, {count:,} rows", [shape.name for shape in SHAPES], seconds)


def first_run(rows: int = 3000):
    """The same with no kernel compiled: on the first run after an install, and on the next."""
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        options, cache = SHAPES[0].write(Path(folder), rows), Path(folder, "kernels")
        os.environ["NUMBA_CACHE_DIR"] = str(cache)
        for _ in range(2):
            for name, figure in _each(Path(folder), options):
                seconds[name].append(figure)
    print_table(f"seconds, {rows:,} rows", ["first run", "second run"], seconds)


def _each(folder, options):
    log, models, users = folder / "log.csv", options["out"], folder / "users.csv"
    pd.read_csv(log, dtype=str).drop(columns="item").drop_duplicates("user").to_csv(users, index=False)
    for name, *arguments in [
        ["--help"],
        ["train", log, *(part for flag, value in options.items() for part in (f"--{flag}", value))],
        ["predict", models, log, "--out", folder / "scores.parquet"],
        ["recommend", models, users, "--exclude-seen", "--out", folder / "top.parquet"],
        ["evaluate", models, log],
        ["export", models, "--out", folder / "export"],
        ["report", models, "--out", folder / "report.html"],
        ["models", models],
    ]:
        began = time.perf_counter()
        subprocess.run([HIR, name, *arguments], check=True, capture_output=True)
        yield f"`hir {name}`", time.perf_counter() - began
    began = time.perf_counter()
    with Hir(models):
        yield "`hir serve`, until ready", time.perf_counter() - began
