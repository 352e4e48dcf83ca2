import tempfile
from pathlib import Path
from typing import Annotated

import torch
import typer
from threadpoolctl import threadpool_limits

from benchmarks.command import run
from benchmarks.paper.study import Study
from benchmarks.paper.tables import TABLES


def main(
    data: Annotated[Path, typer.Argument(help="Holds the folders avazu, food, lastfm and ml-1m.")],
    table: Annotated[list[int] | None, typer.Option(min=2, max=6, help="By default, all.")] = None,
    cache: Annotated[
        Path | None,
        typer.Option(help="Finished runs to resume from. Delete it when the code changes."),
    ] = None,
):
    """Rebuild Tables 2 to 6 of the HIR paper on the nearest public data."""
    torch.set_num_threads(1)  # the figures then do not depend on the number of cores
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        study = Study(data, Path(scratch), cache or Path(scratch, "runs.jsonl"))
        for number in table or TABLES:
            print(f"\nTable {number}")
            TABLES[number](study)


run(main)
