"""The `hir` command: the library's commands, and those that serve. Heavy imports wait until one runs."""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from hir.cli import app, run
from hir.cli.flags import with_flags
from hir_service.settings import Settings


@app.command()
@with_flags(Settings)
def serve(
    flags: dict[str, Any],
    folder: Annotated[Path | None, typer.Argument(metavar="MODELS", help="The folder of versions.")] = None,
) -> None:
    """Serve the current version over HTTP. Each option is also a variable, such as HIR_API_KEY."""
    from hir_service import server

    server.serve(Settings.gather(flags | ({"models": folder} if folder else {})))


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The models folder. One that has a model is reused.")] = Path(
        "demo"
    ),
    serve: Annotated[bool, typer.Option(help="Serve the model once it is trained.")] = True,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
) -> None:
    """Simulate a search-ads log, train on it and serve the model."""
    from hir_service import demo, server

    settings = Settings.gather({"models": out} | ({} if port is None else {"port": port}))
    demo.train(out)
    if serve:
        demo.greet_when_ready(settings)
        server.serve(settings)


def main() -> None:
    # Searching the libraries' objects for cycles, as they load and again at exit, would double a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    run(app)
