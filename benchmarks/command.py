"""The command line that every benchmark has."""

import signal
import sys
from collections.abc import Callable

import typer


def run(*scenarios: Callable[..., None]) -> None:
    """Each function is a command, with its parameters as arguments. A single one needs no name."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    for scenario in scenarios:
        app.command()(scenario)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that servers are stopped on the way out
    app()
