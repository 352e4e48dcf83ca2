"""A folder of immutable model versions, with a pointer to the current one.

    MODELS/CURRENT                     the current version's name
    MODELS/VERSION/manifest.json       the format number, checksums, and all that is not an array
    MODELS/VERSION/weights.safetensors every array: weights, vocabularies, indexes
    MODELS/VERSION/chain.pt            the TorchScript chain (one more for each side relation)

A version is written under a hidden name, synced and then renamed, so it is either whole or absent.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from hir.errors import StoreError
from hir.files import DRAFT, failing_as, remove_drafts, replacing, sync

if TYPE_CHECKING:
    from hir.model import Model

FORMAT = 1
_MANIFEST, _POINTER = "manifest.json", "CURRENT"
_VERSION = re.compile(r"v(\d+)-[0-9a-f]{8}")


@dataclass(frozen=True)
class Version:
    """One stored version, as its manifest describes it."""

    path: Path
    created: datetime
    digest: str
    """A hash of the content. Two versions with one digest give the same scores."""
    lineage: str
    """Shared by the versions of one folder and its copies. It names their stream of events."""
    checksums: dict[str, str]
    outline: dict[str, Any]
    """The model's fields, with references in place of arrays."""

    @property
    def name(self) -> str:
        return self.path.name

    def load(self) -> "Model":
        """Verify the files and map them into memory."""
        from hir.store.packing import unpack  # imports torch, which listing versions does not need

        with failing_as(f"version {self.name} cannot be read"):
            for file, checksum in self.checksums.items():
                if _checksum(self.path / file) != checksum:
                    raise StoreError(f"version {self.name} is damaged: {file} fails its checksum")
            return unpack(self.outline, self.path)


class Store:
    """The versions in one folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    def names(self) -> list[str]:
        """Every version, oldest first."""
        found = filter(None, (_VERSION.fullmatch(path.name) for path in self.folder.glob("v*")))
        return [match[0] for match in sorted(found, key=lambda match: int(match[1]))]

    def current(self) -> str | None:
        with failing_as(f"{self.folder} cannot be read"):
            pointer = self.folder / _POINTER
            return pointer.read_text().strip() if pointer.exists() else None

    def version(self, name: str | None = None) -> Version:
        """A version by name; by default the current one."""
        name = name or self.current()
        if name is None:
            raise StoreError(
                f"{self.folder} holds no model; make one with: hir train LOG --out {self.folder}"
            )
        if name not in (names := self.names()):
            raise StoreError(f"{self.folder} has no version {name!r}; it has {', '.join(names) or 'none'}")
        with failing_as(f"the manifest of version {name} is damaged"):
            manifest = json.loads((self.folder / name / _MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise StoreError(f"version {name} has format {manifest['format']}; upgrade hir to read it")
            digest, checksums, outline = manifest["digest"], manifest["checksums"], manifest["model"]
            if digest != _digest(checksums, outline) or not name.endswith(digest[:8]):
                raise StoreError(f"version {name} is damaged: {_MANIFEST} fails its checksum")
            created = datetime.fromisoformat(manifest["created"])
            return Version(self.folder / name, created, digest, manifest["lineage"], checksums, outline)

    def save(self, model: "Model", promote: bool = True) -> Version:
        """Add a version. The first in a folder becomes current whatever `promote` says."""
        from hir.store.packing import pack

        with self._writing(), tempfile.TemporaryDirectory(prefix=DRAFT, dir=self.folder) as scratch:
            draft = Path(scratch, "version")
            draft.mkdir()
            outline = pack(model, draft)
            checksums = {file.name: _checksum(file) for file in sorted(draft.iterdir())}
            digest, created = _digest(checksums, outline), datetime.now(UTC).isoformat(timespec="seconds")
            manifest = {"format": FORMAT, "created": created, "digest": digest, "checksums": checksums}
            manifest |= {"lineage": self._lineage(), "model": outline}
            (draft / _MANIFEST).write_text(json.dumps(manifest, indent=1))
            for file in draft.iterdir():  # safetensors makes its file private, whatever the umask
                shutil.copymode(draft / _MANIFEST, file)
                sync(file)
            sync(draft)
            number = max((int(name[1:-9]) for name in self.names()), default=0) + 1
            name = draft.rename(self.folder / f"v{number}-{digest[:8]}").name
            sync(self.folder)
            if promote or self.current() is None:
                self._point_at(name)
        return self.version(name)

    def use(self, name: str) -> None:
        """Make a version current, once it is known to load."""
        version = self.version(name)
        with self._writing():
            version.load()
            self._point_at(name)

    def prune(self, keep: int) -> list[str]:
        """Delete all but the newest `keep` versions and the current one. Returns those deleted."""
        with self._writing():
            doomed = [name for name in self.names()[::-1][keep:] if name != self.current()]
            for name in doomed:
                shutil.rmtree((self.folder / name).rename(self.folder / f"{DRAFT}{name}"))
        return doomed

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with failing_as(f"{self.folder} cannot be written"):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                remove_drafts(self.folder)
                yield

    def _lineage(self) -> str:
        for name in self.names():
            with suppress(StoreError):
                return self.version(name).lineage
        return secrets.token_hex(8)

    def _point_at(self, name: str) -> None:
        with replacing(self.folder / _POINTER) as draft:
            draft.write_text(name + "\n")


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest(checksums: dict[str, str], outline: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([checksums, outline], sort_keys=True).encode()).hexdigest()
