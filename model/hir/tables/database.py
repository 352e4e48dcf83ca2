"""DuckDB, for parsing times, writing files and sorting more rows than memory holds."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb


@contextmanager
def database(scratch: Path | None = None, threads: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """DuckDB in UTC, with no downloads. With `scratch` its memory is bounded, and it spills there."""
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    config["temp_directory"] = str(scratch / "spill") if scratch else ""
    if scratch:
        config |= {"memory_limit": "512MB", "threads": min(threads or 2, 4)}
    try:
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        if code := re.search(r'"errno":"(\d+)"', str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise OSError(str(error).partition("\n")[0]) from error
    except (RuntimeError, duckdb.InterruptException) as error:
        if "interrupt" in str(error).lower():  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise
