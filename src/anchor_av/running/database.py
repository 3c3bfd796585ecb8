"""The SQLite file of a run: opening, locking and migrations."""

import errno
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from anchor_av.core.errors import StoreError

FILE_NAME = "run.sqlite"
Access = Literal["read", "write", "create"]

_APPLICATION_ID = int.from_bytes(b"ANCH")
# The position of a script, from 1, is the format version that it leads to. Only ever append.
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
def connect(folder: Path | None, access: Access) -> Iterator[Database]:
    """The run in `folder`, or a scratch database. One command may write; any number may read."""
    try:
        with ExitStack() as stack:
            target = ":memory:" if folder is None else _target(folder, access, stack)
            connection = sqlite3.connect(target, uri=True, timeout=30, check_same_thread=False)
            stack.enter_context(closing(connection))
            _migrate(connection, folder, access)
            if access == "read":
                # One snapshot throughout, though another command may be writing.
                connection.execute("BEGIN")
            yield Database(connection)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise _full(folder) from error
        raise StoreError(
            f"Cannot use {folder}/{FILE_NAME}: {error}. Check that it is a run's file, that the "
            "disk has room and that the folder can be written to."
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


def _target(folder: Path, access: Access, stack: ExitStack) -> str:
    path = folder / FILE_NAME
    if access != "create" and not path.is_file():
        raise StoreError(f"{folder} is not a run. Give the folder that `anchor run -o` made.")
    if access != "read":
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise StoreError(
                f"Another command is writing to {folder}. Wait for it, or use another folder."
            ) from None
        except OSError as error:
            raise StoreError(
                f"Cannot write to {folder}: {error.strerror}. Choose another folder."
            ) from None
    return path.resolve().as_uri()


def _migrate(connection: sqlite3.Connection, folder: Path | None, access: Access) -> None:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    used = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if used and owner != _APPLICATION_ID:
        raise StoreError(f"{folder}/{FILE_NAME} belongs to another program. Use another folder.")
    if version > len(_MIGRATIONS):
        raise StoreError(f"{folder} was written by a newer anchor-av. Upgrade to open it.")
    if access != "read":
        connection.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(_MIGRATIONS[version:], start=version + 1):
        connection.executescript(
            f"BEGIN; {script}; PRAGMA application_id = {_APPLICATION_ID}; "
            f"PRAGMA user_version = {number}; COMMIT;"
        )
