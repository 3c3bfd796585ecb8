"""SQLite files, such as a run's: opening, locking and migrations."""

import errno
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from anchor_av.core.errors import StoreError

FILE_NAME = "run.sqlite"
WORKSPACE_FILE_NAME = "workspace.sqlite"
Access = Literal["read", "write", "create"]


@dataclass(frozen=True)
class Schema:
    """One kind of SQLite file, with the words that errors use for it."""

    file_name: str
    application_id: bytes
    # The position of a script, from 1, is the format version that it leads to. Only ever append.
    migrations: tuple[str, ...]
    noun: str
    made_by: str
    when_busy: str
    when_unwritable: str


_MIGRATIONS = (
    """
    CREATE TABLE info (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL);
    CREATE TABLE items (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, digest TEXT
    );
    CREATE TABLE rows (
        item TEXT NOT NULL, model TEXT NOT NULL, condition TEXT NOT NULL, repeat INTEGER NOT NULL,
        recipe TEXT NOT NULL, has_cue INTEGER NOT NULL, scorecard TEXT,
        PRIMARY KEY (item, model, condition, repeat)
    );
    CREATE TABLE responses (recipe TEXT PRIMARY KEY, status TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TABLE verdicts (
        judge TEXT NOT NULL, subject TEXT NOT NULL, basis TEXT, record TEXT NOT NULL,
        PRIMARY KEY (judge, subject)
    );
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL, account TEXT NOT NULL,
        usable INTEGER NOT NULL DEFAULT 1, usage TEXT, reported INTEGER NOT NULL, latency REAL,
        batched INTEGER NOT NULL, made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, record TEXT NOT NULL
    );
    CREATE INDEX calls_by_key ON calls (key);
    CREATE TABLE audits (recipe TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE batches (name TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE tariffs (account TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE finished (command TEXT NOT NULL);
    CREATE TABLE build (id INTEGER PRIMARY KEY CHECK (id = 1), command TEXT NOT NULL);
    """,
)
_RUN = Schema(
    FILE_NAME,
    b"ANCH",
    _MIGRATIONS,
    noun="run",
    made_by="anchor run -o",
    when_busy="Wait for it, or use another folder.",
    when_unwritable="Choose another folder.",
)


class Database:
    """Safe to use from many threads. Every write is committed before it returns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def read(self, query: str, *values: object) -> Sequence[Any]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection


@contextmanager
def connect(
    folder: Path | None, access: Access, schema: Schema = _RUN, *, copy: bool = False
) -> Iterator[Database]:
    """Open the file in `folder`, or a scratch database. One command may write, and many read.

    With `copy`, all that is written goes to a temporary copy of the file, which need not exist.
    """
    try:
        with ExitStack() as stack:
            target = "" if folder is None or copy else _target(folder, access, schema, stack)
            connection = sqlite3.connect(target, uri=True, timeout=30, check_same_thread=False)
            stack.enter_context(closing(connection))
            if folder and copy and (access != "create" or (folder / schema.file_name).is_file()):
                original = _target(folder, "read", schema, stack)
                with closing(sqlite3.connect(original, uri=True, timeout=30)) as source:
                    source.backup(connection)
            _migrate(connection, folder, access, schema)
            if access == "read":
                # One snapshot throughout, though another command may be writing.
                connection.execute("BEGIN")
            yield Database(connection)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise _full(folder) from error
        raise StoreError(
            f"Cannot use {folder}/{schema.file_name}: {error}. Check that it is a {schema.noun}'s "
            "file, that the disk has room and that the folder can be written to."
        ) from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise _full(folder) from error
        raise


def _full(folder: Path | None) -> StoreError:
    return StoreError(
        f"The disk of {folder or 'temporary files'} is full. What was stored is safe: make room, "
        "and give the same command again."
    )


def _target(folder: Path, access: Access, schema: Schema, stack: ExitStack) -> str:
    path = folder / schema.file_name
    if access != "create" and not path.is_file():
        raise StoreError(
            f"{folder} is not a {schema.noun}. Give the folder that `{schema.made_by}` made."
        )
    if access != "read":
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock", timeout=0, thread_local=False))
        except Timeout:
            raise StoreError(
                f"Another command is writing to {folder}. {schema.when_busy}"
            ) from None
        except OSError as error:
            raise StoreError(
                f"Cannot write to {folder}: {error.strerror}. {schema.when_unwritable}"
            ) from None
    return path.resolve().as_uri()


def _migrate(
    connection: sqlite3.Connection, folder: Path | None, access: Access, schema: Schema
) -> None:
    application_id = int.from_bytes(schema.application_id)
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    used = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if used and owner != application_id:
        raise StoreError(
            f"{folder}/{schema.file_name} belongs to another program. Use another folder."
        )
    if version > len(schema.migrations):
        raise StoreError(f"{folder} was written by a newer anchor-av. Upgrade to open it.")
    if access != "read":
        connection.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(schema.migrations[version:], start=version + 1):
        connection.executescript(
            f"BEGIN; {script}; PRAGMA application_id = {application_id}; "
            f"PRAGMA user_version = {number}; COMMIT;"
        )


def now() -> str:
    """Return the time as it is stored."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_workspace(path: str | Path) -> bool:
    """Return whether this is a folder in which the studio keeps people's edits."""
    return os.path.isfile(Path(path, WORKSPACE_FILE_NAME))  # noqa: PTH113
