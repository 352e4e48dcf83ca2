"""Runs the manual's examples, on small made-up files with the layout of the published ones."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from benchmarks.plots import plots
from tests.servers import free_port, require

from hir.data.simulate import search_ads
from hir.tables.write import write_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_shell(script, folder):
    """Any failing command or HTTP error fails the test. Returns what was printed."""
    require("curl")
    port = str(free_port())
    prelude = 'set -e; curl() { command curl -sSf "$@"; echo; }\n'
    environment = os.environ | {
        "HIR_PORT": port,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    with (folder / "printed").open("w") as printed:
        shell = subprocess.Popen(
            ["bash", "-c", prelude + script.replace(":8000", f":{port}")],
            cwd=folder,
            env=environment,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        try:
            shell.wait(400)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, (folder / "printed").read_text()
    return (folder / "printed").read_text()


def test_the_readme(tmp_path):
    write_table(search_ads(5000), tmp_path / "clicks.csv")
    (commands,) = [each for each in blocks("README.md", "sh") if each.startswith("hir train")]
    (exchange,) = blocks("README.md", "console")
    request, reply = re.fullmatch(r"\$ (.*?')\n(\{.*)", exchange, re.DOTALL).groups()
    wait = "curl --retry 120 --retry-delay 1 --retry-connrefused localhost:8000/readyz"
    printed = run_shell(f"{commands.strip()} &\n{wait}\n{request}", tmp_path)
    assert re.findall(r'"(\w+)":', printed.splitlines()[-1]) == re.findall(r'"(\w+)":', reply)


def test_the_tutorial(tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "ml-1m").mkdir()
    movies = [f"{i}::Café {i} (1995)::{'Comedy|Drama' if i % 2 else 'Action'}\n" for i in range(1, 81)]
    (tmp_path / "ml-1m/movies.dat").write_text("".join(movies), "latin-1")
    ratings = random.integers(1, [41, 81, 6], (1000, 3)).tolist()
    (tmp_path / "ml-1m/ratings.dat").write_text("".join(f"{u}::{i}::{r}::978300760\n" for u, i, r in ratings))
    names = ["device_id", "device_model", "site_id", "app_id", "C17", "C14", "banner_pos"]
    pl.DataFrame({name: random.integers(5, size=1000) for name in names}).with_columns(
        click=random.binomial(1, 0.2, 1000), hour=14102100 + random.integers(24, size=1000)
    ).write_csv(tmp_path / "avazu.csv")

    printed = run_shell("".join(blocks("docs/tutorial.md", "sh")), tmp_path)

    top = pl.read_csv(tmp_path / "top.csv").filter(user=1)["item"]
    served = next(line for line in printed.splitlines() if line.startswith('{"results"'))
    assert list(map(int, re.findall(r'"id":"(\d+)"', served))) == top.to_list()
    assert (top % 2).to_list() == [1] * 10
    assert pl.read_parquet(tmp_path / "scores.parquet")["score"].mean() == pytest.approx(0.2, abs=0.04)


def test_the_python_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(*blocks("docs/python.md", "python"), {})
    assert "log_loss" in capsys.readouterr().out


def test_the_plots_show_the_figures_of_the_tables(tmp_path):
    def labels(folder):
        return {plot.name: re.findall(r">([^<]+)</text>", plot.read_text()) for plot in folder.iterdir()}

    plots(tmp_path)
    assert all(labels(tmp_path).values())
    assert labels(ROOT / "docs/plots") == labels(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings]
