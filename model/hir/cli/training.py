"""Commands that make a model."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hir.cli.flags import with_flags
from hir.errors import InputError
from hir.options import Options

if TYPE_CHECKING:
    from hir.training.fit import Outcome

Logs = Annotated[
    list[Path] | None, typer.Argument(metavar="LOG", help="CSV, TSV, Parquet or JSON Lines files.")
]
Config = Annotated[Path | None, typer.Option(help="A TOML file of the same options. Flags override it.")]


@with_flags(Options)
def train(flags: dict[str, Any], logs: Logs = None, config: Config = None) -> None:
    """Train a model on a log, and store it as a new version."""
    _fit(logs, _gather(flags, config))


@with_flags(Options)
def tune(
    flags: dict[str, Any],
    logs: Logs = None,
    config: Config = None,
    budget: Annotated[float, typer.Option(min=0, help="Seconds to search for, before the final fit.")] = 120,
) -> None:
    """Search dimension, order, core and hidden layers, and store the best model. Given options stay fixed."""
    options = _gather(flags, config)

    from hir.training.tune import tune

    _fit(logs, options, search=partial(tune, budget=budget))


def _gather(flags: dict[str, Any], config: Path | None) -> Options:
    options = Options.gather(flags, config)
    if options.out is None:
        raise InputError("--out: this option is required")
    return options


def _fit(logs: list[Path] | None, options: Options, **search: Any) -> None:
    if not (logs or options.events):
        raise InputError("name a log to train on")

    from hir.cli.display import progress
    from hir.training.fit import fit

    with progress() as listen:
        outcome = fit(logs or [], options, listen, **search)
    _announce(outcome)


def _announce(outcome: "Outcome") -> None:
    """Print what was chosen, the metrics beside the baseline's, and where the version went."""
    from hir.cli.display import print_metrics
    from hir.store import Store

    if outcome.version is None:
        return
    record, name, folder = outcome.model.metrics, outcome.version.name, outcome.version.path.parent
    chosen = (f"{key} {_spelt(value)}" for key, value in record["chosen"].items() if value != [])
    print(f"Trained a {outcome.model.task} model in {record['seconds']:.1f} s: {', '.join(chosen)}")
    if record["validation"]:
        trivial = "most popular" if outcome.model.task == "ranking" else "mean"
        print(f"On {record['validation_rows']:,} validation rows (the baseline predicts the {trivial}):")
        print_metrics(model=record["validation"], baseline=record["baseline"])
    else:
        print("There are too few rows to validate on.")
    if not outcome.beat_baseline:
        print("The model does not beat the baseline.")
    if Store(folder).current() == name:
        print(f"Stored {name} in {folder}. It is the current version.")
    else:
        print(f"Stored {name} in {folder}. To make it current: hir models {folder} --use {name}")


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)
