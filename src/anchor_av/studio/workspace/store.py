"""Open a workspace: the folder in which a team's work on one data set is kept."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection, Row

from anchor_av.core.errors import StoreError
from anchor_av.running.database import WORKSPACE_FILE_NAME, Access, Database, Schema, connect
from anchor_av.studio.workspace.kind import Kind

# The owner of the copy that everybody shares. A second reviewer's copy is under their name.
SHARED = ""

_FIRST = """
CREATE TABLE info (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE media (
    key TEXT PRIMARY KEY, path TEXT NOT NULL, name TEXT NOT NULL, words TEXT NOT NULL
);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, media TEXT,
    -- The digest of the source's latest version; null for a document written in the studio.
    source TEXT,
    -- 0 once the source has dropped a document that nobody had worked on.
    listed INTEGER NOT NULL DEFAULT 1,
    notice TEXT, state TEXT NOT NULL DEFAULT 'open', assignee TEXT, verdict TEXT,
    finished_by TEXT, finished_revision INTEGER, reviewed_by TEXT, updated_by TEXT, updated_at TEXT,
    need REAL, title TEXT, reasons TEXT, subject TEXT, words TEXT
);
CREATE INDEX entries_by_media ON entries (media);
CREATE TABLE tags (
    entry INTEGER NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (entry, key, value)
) WITHOUT ROWID;
CREATE INDEX tags_by_value ON tags (key, value);
CREATE TABLE copies (
    entry INTEGER NOT NULL, owner TEXT NOT NULL, revision INTEGER NOT NULL, problems TEXT NOT NULL,
    text BLOB NOT NULL, PRIMARY KEY (entry, owner)
);
CREATE TABLE revisions (
    entry INTEGER NOT NULL, owner TEXT NOT NULL, revision INTEGER NOT NULL,
    person TEXT, at TEXT NOT NULL, action TEXT NOT NULL, fields TEXT NOT NULL, change TEXT,
    -- The revision of the shared copy that holds the source's draft which this one grew from.
    draft INTEGER NOT NULL,
    -- `body` is the difference from `parent`, or at `depth` 0 the whole text.
    parent INTEGER, depth INTEGER NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (entry, owner, revision)
);
CREATE INDEX revisions_by_change ON revisions (entry, owner, change) WHERE change IS NOT NULL;
CREATE INDEX revisions_by_person ON revisions (person) WHERE person IS NOT NULL;
CREATE TABLE marks (
    number INTEGER PRIMARY KEY, entry INTEGER NOT NULL, person TEXT NOT NULL, at TEXT NOT NULL,
    subject TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX marks_by_entry ON marks (entry);
-- Two people's versions, as they were when both had first finished.
CREATE TABLE pairs (
    entry INTEGER PRIMARY KEY, first_revision INTEGER NOT NULL, reviewer TEXT NOT NULL,
    second_revision INTEGER NOT NULL, measures TEXT
)
"""

WORKSPACE = Schema(
    WORKSPACE_FILE_NAME,
    b"ANCS",
    (_FIRST,),
    noun="workspace",
    made_by="anchor studio",
    when_busy="If that is a studio, open its address: one studio serves a whole team.",
    when_unwritable="Give --workspace a folder that you can write to.",
)


# Who was given which document, or is editing it, so that two people are not sent to the same one. A
# hold only steers
# the queue. It locks nothing, so it need not outlive the process.

_HOLD_SECONDS = 30 * 60
_PASSED_KEPT = 1000


class Holds:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, tuple[str, float]] = {}
        self._passed: dict[str, dict[str, None]] = defaultdict(dict)

    def take(self, user: str, id: str) -> None:
        # A person holds one document at a time.
        with self._lock:
            self._held[user] = id, time.monotonic() + _HOLD_SECONDS

    def release(self, user: str) -> None:
        with self._lock:
            self._held.pop(user, None)

    def of_others(self, user: str) -> set[str]:
        with self._lock:
            held = [hold for name, hold in self._held.items() if name != user]
        return {id for id, until in held if until > time.monotonic()}

    def pass_over(self, user: str, id: str | None) -> list[str]:
        """Return all that the person has moved on from, with this one last."""
        with self._lock:
            passed = self._passed[user]
            if id is not None:
                passed.pop(id, None)
                passed[id] = None
            if len(passed) > _PASSED_KEPT:
                del passed[next(iter(passed))]
            return list(passed)


class Workspace:
    """Safe to use from many threads."""

    def __init__(self, database: Database, folder: Path, kind: Kind) -> None:
        self._database = database
        self.folder = folder.resolve()
        self.kind = kind
        self.holds = Holds()

    def transaction(self) -> AbstractContextManager[Connection]:
        # One at a time.
        # What it writes is on the disk when it ends, or not written at all.
        return self._database.writing()

    def find(self, key: str | None) -> Path | None:
        """Return the data set's own media file with this key."""
        with self.transaction() as db:
            return self.media_path(db, key)

    def media_path(self, db: Connection, key: str | None) -> Path | None:
        row = db.execute("SELECT path FROM media WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        path = Path(row["path"])
        # The file may have moved together with the workspace.
        if not path.is_file() and (before := recalled(db, "folder")):
            with suppress(ValueError):
                moved = Path(os.path.normpath(self.folder / os.path.relpath(path, before)))
                return moved if moved.is_file() else path
        return path


def kind_held(folder: Path) -> str | None:
    """Return the name of the kind that a workspace was made for."""
    with connect(folder, "read", WORKSPACE) as database, database.writing() as db:
        db.row_factory = Row
        return recalled(db, "kind")


@contextmanager
def open_workspace(folder: Path, kind: Kind, access: Access) -> Iterator[Workspace]:
    """Open a workspace. One process may write, and any number may read."""
    with connect(folder, access, WORKSPACE) as database:
        with database.writing() as db:
            db.row_factory = Row
            if access != "read":
                db.execute("PRAGMA synchronous = FULL")
            if (held := recalled(db, "kind")) not in (None, kind.name):
                raise StoreError(f"{folder} holds {held}, not {kind.name}. Use another folder.")
            if held is None and access != "read":
                remember(db, kind=kind.name)
        yield Workspace(database, folder, kind)


def recalled(db: Connection, name: str) -> str | None:
    row: Row | None = db.execute("SELECT value FROM info WHERE name = ?", (name,)).fetchone()
    return row["value"] if row else None


def remember(db: Connection, **values: str) -> None:
    db.executemany("INSERT OR REPLACE INTO info VALUES (?, ?)", values.items())
