"""Events in a SQLite file, which the workers of one machine share."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import orjson
from filelock import FileLock

from hir.errors import StoreError
from hir.files import replacing
from hir.live.events import PAGE, Draft, Page

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE events (
    position INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, lasting INTEGER NOT NULL, line TEXT NOT NULL
);
CREATE INDEX changes ON events (position) WHERE lasting;
"""
# Rows cross as one value each way. Row by row, each would give up the GIL and queue for it again.
_INSERT = """
INSERT OR IGNORE INTO events
SELECT ? + key, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
FROM json_each(?) ORDER BY key
"""
_READ = """
SELECT CAST(group_concat(position || ' ' || line, char(10)) AS BLOB)
FROM (SELECT * FROM events WHERE position > ? AND {} ORDER BY position LIMIT ?)
"""
_TRIM = """
DELETE FROM events
WHERE position IN (SELECT position FROM events WHERE position <= ? AND NOT lasting LIMIT 50000)
"""
_WAIT_SECONDS = 5


class DiskEvents:
    """An `EventStore`. The first write makes the file, so a folder that is only read stays as it is."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def append(self, drafts: Sequence[Draft]) -> list[bool]:
        # A key is kept as JSON, because SQLite's JSON functions would cut it at a zero byte.
        rows = [
            (orjson.dumps(key).decode() if key else None, lasting, line.decode())
            for line, key, lasting in drafts
        ]
        exists = self._exists()
        with self._using("written", create=not exists) as database:
            database.execute("BEGIN IMMEDIATE")
            (last,) = database.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
            first = max(last + 1, time.time_ns() // 1000)
            stored: Sequence[int] | set[int] = range(len(rows))
            if database.execute(_INSERT, (first, orjson.dumps(rows).decode())).rowcount < len(rows):
                query = "SELECT json_group_array(position - :first) FROM events WHERE position >= :first"
                stored = set(orjson.loads(database.execute(query, {"first": first}).fetchone()[0]))
            database.execute("COMMIT")
        return [row in stored for row in range(len(rows))]

    def read(self, after: int) -> Page:
        return self._read(after, "true")

    def read_changes(self, after: int) -> Page:
        return self._read(after, "lasting")

    def trim(self, through: int, superseded: Sequence[int]) -> int:
        if not self._exists():
            return 0
        with self._using("written") as database:
            query = "DELETE FROM events WHERE position IN (SELECT value FROM json_each(?))"
            count = database.execute(query, (orjson.dumps(superseded).decode(),)).rowcount
            while deleted := database.execute(_TRIM, (through,)).rowcount:  # in parts, to let writers in
                count += deleted
        return count

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _read(self, after: int, condition: str) -> Page:
        if not self._exists():
            return []
        with self._using("read") as database:
            (lines,) = database.execute(_READ.format(condition), (after, PAGE)).fetchone()
        rows = (row.partition(b" ") for row in (lines or b"").splitlines())
        return sorted((int(position), line) for position, _, line in rows)

    def _exists(self) -> bool:
        """Also lets go of a file that has been deleted or replaced, where writes would be lost."""
        try:
            inode = self._path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            inode = None
        except OSError as error:
            raise StoreError(f"the events in {self._path.parent} cannot be read: {error}") from error
        if inode != self._inode:
            self.close()
            self._inode = inode
        return inode is not None

    @contextmanager
    def _using(self, action: str, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create:
                self._create()
            sealed = False
            if self._connection is None:
                # SQLite cannot make its log's files in a read-only folder. With no log, the file is whole.
                sealed = not (os.access(self._path.parent, os.W_OK) or Path(f"{self._path}-wal").exists())
                uri = self._path.as_uri() + ("?immutable=1" if sealed else "?mode=rw")
                self._connection = sqlite3.connect(
                    uri, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
                )
                self._connection.execute("PRAGMA synchronous = FULL")
            yield self._connection
            if sealed:  # the next read must see what others have written since
                self.close()
        except (OSError, sqlite3.Error) as error:
            self.close()
            raise StoreError(f"the events in {self._path.parent} cannot be {action}: {error}") from error

    def _create(self) -> None:
        """The file appears whole, so that no reader finds it without its table."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            if not self._path.exists():
                with replacing(self._path) as draft, closing(sqlite3.connect(draft)) as database:
                    database.executescript(_SCHEMA)
        self._exists()
