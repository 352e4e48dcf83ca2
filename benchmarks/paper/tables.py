"""The paper's Tables 2 to 6, as Markdown. A figure is a mean over seeds ± its standard deviation."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from benchmarks.paper.methods import CARS2, COT, DEFAULT, FM, HIRS, LCR, LR, MF, TF, Method
from benchmarks.paper.study import Cell, Study
from benchmarks.paper.tasks import ADS, FOOD, MOVIES, PLACED_ADS, TAGS, Task
from benchmarks.table import print_head, print_row

_RATING = ["rmse", "mae"]
_RANKING = [*(f"{name}@{k}" for name in ("recall", "precision", "f1") for k in (5, 10, 20)), "map"]


def table_2(study: Study) -> None:
    _methods(study, MOVIES, [MF, *HIRS, DEFAULT], _RATING)  # with two entities, FM is MF
    _methods(study, FOOD, [MF, LR, TF, FM, CARS2, COT, *HIRS, DEFAULT], _RATING, ("user", "item"))


def table_3(study: Study) -> None:
    _methods(study, TAGS, [MF, LR, TF, FM, LCR, *HIRS, DEFAULT], _RANKING, ("artist", "tag"))


def table_4(study: Study) -> None:
    for task in ADS, PLACED_ADS:
        _methods(study, task, [LR, FM, *HIRS, DEFAULT], ["log_loss"])


def table_5(study: Study) -> None:
    _orders(study, FOOD, "rmse")


def table_6(study: Study) -> None:
    _orders(study, TAGS, "map")


TABLES = {2: table_2, 3: table_3, 4: table_4, 5: table_5, 6: table_6}


def _methods(
    study: Study, task: Task, methods: list[Method], metrics: list[str], pair: tuple[str, str] | None = None
) -> None:
    """`pair` is the two entities that MF keeps."""
    print_head(f"{task.split}: {', '.join(task.entities)}", *metrics, "d, λ, rate")
    for method in methods:
        cell = study.tuned(task, method, pair if method is MF else None)
        setting = ", ".join(f"{value:g}" for value in cell.setting.values())
        print_row(method.name, *(_figure(cell, metric) for metric in metrics), setting)


def _orders(study: Study, task: Task, metric: str) -> None:
    """All orders have the paper's dimension, and the setting that is best for it in the paper's order."""
    settings = [(method, study.tuned(replace(task, dims=task.dims[:1]), method).setting) for method in HIRS]
    print_head(f"{task.split}: {metric}", *[method.name for method in HIRS])
    values = []
    for order in permutations(task.entities):
        cells = [study.repeated(task, method, order, setting) for method, setting in settings]
        values.append([cell[metric] for cell in cells])
        print_row(", ".join(order), *[_figure(cell, metric) for cell in cells])
    for name, axis, other in ("orders", 0, 1), ("seeds", 2, 0):  # the axes are order, method and seed
        variances = np.var(values, axis, ddof=1).mean(other)
        print_row(f"variance over {name}", *[f"{each:.1e}" for each in variances])


def _figure(cell: Cell, metric: str) -> str:
    return f"{cell[metric].mean():.4f} ± {cell[metric].std(ddof=1):.4f}"
