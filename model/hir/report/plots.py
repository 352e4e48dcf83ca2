"""The report's figures, each as an SVG data URL. Inside an image, an id can only ever be text."""

import base64
import io
import warnings
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hir.arrays import Floats
from hir.holdout import Holdout
from hir.model import Model
from hir.options import Task
from hir.score.scorer import Scorer

_POINTS, _LABELS, _PANELS, _BINS = 1000, 6, 12, 12


def learning_curves(curve: list[dict[str, Any]]) -> str | None:
    """The last few runs, which are those that made the model."""
    measured = [each for each in curve if (each["training_loss"], each["validation_loss"]) != (None, None)]
    runs = [(run, list(epochs)) for run, epochs in groupby(measured, lambda each: each["run"])][-6:]
    figure, panels = _grid(len(runs))
    for axes, (run, epochs) in zip(panels, runs, strict=True):
        for name, colour in ("training", "C0"), ("validation", "C1"):
            points = [
                (each["number"], each[f"{name}_loss"]) for each in epochs if each[f"{name}_loss"] is not None
            ]
            if points:
                axes.plot(*zip(*points, strict=True), marker=".", color=colour, label=name)
        _title(axes, run)
        axes.set(xlabel="epoch", ylabel="loss")
        axes.legend(frameon=False)
    return _image(figure)


def calibration(holdout: Holdout, task: Task) -> str | None:
    """Observed against predicted in bins of equal size; for ranking, the share of positives within a rank."""
    figure, (axes,) = _grid(1, size=4.5)
    if task == "ranking":
        ranks = np.sort(1 / holdout.predicted[holdout.predicted > 0])
        axes.step(ranks, np.arange(1, len(ranks) + 1) / len(holdout), where="post")
        axes.set(xscale="log", xlabel="rank", ylabel="share of positives at this rank or better", ylim=(0, 1))
    else:
        order = np.argsort(holdout.predicted)
        bins = [rows for rows in np.array_split(order, _BINS) if holdout.weight[rows].any()]
        predicted, observed = (
            [np.average(values[rows], weights=holdout.weight[rows]) for rows in bins]
            for values in (holdout.predicted, holdout.target)
        )
        axes.axline((predicted[0], predicted[0]), slope=1, color="0.7", linewidth=1)
        axes.plot(predicted, observed, marker="o")
        axes.set(xlabel="predicted", ylabel="observed")
    return _image(figure)


def entities(model: Model) -> str | None:
    """The commonest ids of each entity on their first two principal components."""
    tables = zip(model.entities, model.weights.vectors, strict=True)
    shown = [(entity, table) for entity, table in tables if len(entity) > 2 and table[1:, :-1].any()][
        :_PANELS
    ]
    figure, panels = _grid(len(shown))
    for axes, (entity, table) in zip(panels, shown, strict=True):
        common = np.argsort(-entity.counts[1:], kind="stable")[:_POINTS] + 1
        points = _scatter(axes, table[common, :-1], table[common, -1], "bias")
        for label, point in zip(entity.vocabulary.ids(common[:_LABELS].tolist()), points, strict=False):
            axes.annotate(_printable(label, 20), point, fontsize=8, parse_math=False)
        _title(axes, entity.name)
    return _image(figure)


def layers(scorer: Scorer, holdout: Holdout) -> str | None:
    """Each layer's joint representation of the same rows. The last layer's is `r ⊙ e`."""
    holdout = holdout.thinned(_POINTS)
    indices, ranked = holdout.indices.copy(), scorer.ranked
    colour, meaning = holdout.target, "target"
    if scorer.model.task == "ranking":  # give half the rows another row's choice, as negatives
        negative = np.arange(len(indices)) % 2 == 1
        indices[negative, ranked] = np.random.default_rng(0).permutation(indices[negative, ranked])
        colour, meaning = (~negative).astype(np.float64), "positive"
    state, joints = scorer.tables[0].vectors[indices[:, 0]], {}
    for column in range(1, len(scorer.names) if scorer.width > 1 else 0):
        if column < len(scorer.names) - 1:
            state = scorer.step(state, column, indices[:, column])
        else:
            state = state * scorer.tables[column].vectors[indices[:, column]]
        names = scorer.names[: column + 1]
        joints[" ⊗ ".join(names if column < 3 else [names[0], "…", names[-1]])] = state[:, :-1]
    shown = list(joints.items())[-_PANELS:]
    figure, panels = _grid(len(shown))
    for axes, (title, joint) in zip(panels, shown, strict=True):
        _scatter(axes, joint, colour, meaning)
        _title(axes, title)
    return _image(figure)


def _scatter(axes: Axes, vectors: Floats, colour: np.ndarray[Any, Any], meaning: str) -> Floats:
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    points: Floats = np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]
    dots = axes.scatter(
        points[:, 0], points[:, 1], c=colour, s=9 if len(points) > 50 else 40, alpha=0.8, rasterized=True
    )
    axes.figure.colorbar(dots, ax=axes, label=meaning, shrink=0.8)
    axes.set(xticks=[], yticks=[])
    return points


def _grid(count: int, size: float = 3.4) -> tuple[Figure, list[Axes]]:
    across = min(max(count, 1), 3)
    down = max(-(-count // across), 1)
    figure = Figure((across * size * 1.1, down * size * 0.9), layout="constrained")
    return figure, [figure.add_subplot(down, across, panel + 1) for panel in range(count)]


def _title(axes: Axes, text: str) -> None:
    axes.set_title(_printable(text, 48), fontsize=10, parse_math=False)


def _printable(text: str, most: int) -> str:
    """XML has no way to write a control character."""
    return "".join(each if each.isprintable() else "�" for each in text[:most])


def _image(figure: Figure) -> str | None:
    if not figure.axes:
        return None
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Creator": None, "Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
