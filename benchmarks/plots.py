"""Draws the manual's plots from its own tables, so that each figure is written in one place."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.command import run

DOCS = Path(__file__).parents[1] / "docs"
_OURS, _OTHERS = "#1f6fb2", "#b4b9bf"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "hir", "font.size": 9, "axes.titlesize": 9}


def plots(out: Path = DOCS / "plots"):
    """Run it after changing a table of docs/benchmarks.md."""
    out.mkdir(exist_ok=True)
    for name, panels in ("serving", _serving()), ("training", _training()):
        with mpl.rc_context(_STYLE):
            _bars(panels).savefig(out / f"{name}.svg", metadata={"Date": None, "Creator": None})


def _serving():
    head, *rows = _table("requests a second")
    servers = rows[: [row[0] for row in rows].index("an empty FastAPI route")]
    return {f"{head[i]}, requests a second": {row[0]: row[i] for row in servers} for i in (1, 4)}


def _training():
    """For each task, hir with nothing set, which is its first row, and the peers that train to their end."""
    panels = {}
    for task, contender, seconds, _ in _table("task")[1:]:
        if task:
            panels[f"seconds: {task}"] = bars = {"hir": seconds}
        elif not re.match("hir|.*one epoch", contender):
            bars[contender.partition(",")[0]] = seconds
    return panels


def _table(corner):
    """The cells of the table with this first heading, as plain text."""
    page = re.sub(r"[`*]", "", (DOCS / "benchmarks.md").read_text())
    head, _, *rows = re.search(rf"^\| {corner} \|.*?\n\n", page, re.S | re.M).group().strip().splitlines()
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in (head, *rows)]


def _bars(panels):
    """Two panels to a row. Each maps names to figures, as they are written."""
    rows, tallest = len(panels) // 2, max(map(len, panels.values()))
    figure = Figure((8, rows * (0.6 + 0.25 * tallest)), layout="constrained")
    for axes, (title, bars) in zip(figure.subplots(rows, 2).flat, panels.items(), strict=True):
        lengths = [float(written.replace(",", "")) for written in bars.values()]
        drawn = axes.barh(list(bars), lengths, color=[_OURS if name == "hir" else _OTHERS for name in bars])
        axes.bar_label(drawn, list(bars.values()), padding=3)
        axes.set(xlim=(0, 1.2 * max(lengths)), ylim=(tallest - 0.5, -0.5), xticks=[], frame_on=False)
        axes.set_title(title, loc="left")
        axes.tick_params(length=0)
    return figure


if __name__ == "__main__":
    run(plots)
