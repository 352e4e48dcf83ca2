"""Writing files so that a full disk or Ctrl-C leaves the old one whole, and reporting what goes wrong."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hir.errors import StoreError

DRAFT = ".draft-"
"""Starts the name of a folder that holds unfinished work. Only a killed process leaves one behind."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to. If the block ends well, that file is synced and takes the place of `path`."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=path.parent) as folder:
        yield (draft := Path(folder, "file"))
        sync(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    sync(path.parent)


def remove_drafts(folder: Path) -> None:
    for abandoned in folder.glob(f"{DRAFT}*"):
        shutil.rmtree(abandoned)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def failing_as(problem: str) -> Iterator[None]:
    """Report what goes wrong with files as one line that starts with `problem`."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{problem}: {str(error).splitlines()[0]}") from error
