"""A workspace: the folder in which a team's work on one data set is kept."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection, Row

from anchor_av.annotating.holds import Holds
from anchor_av.annotating.kind import Kind
from anchor_av.annotating.schema import WORKSPACE
from anchor_av.core.errors import StoreError
from anchor_av.running.database import Access, Database, connect


class Workspace:
    """Safe to use from many threads."""

    def __init__(self, database: Database, folder: Path, kind: Kind) -> None:
        self._database = database
        self.folder = folder.resolve()
        self.kind = kind
        self.holds = Holds()

    def transaction(self) -> AbstractContextManager[Connection]:
        """One at a time. What it writes is on the disk when it ends, or not written at all."""
        return self._database.writing()

    def find(self, key: str | None) -> Path | None:
        """The data set's own media file with this key."""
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


def is_workspace(path: str | Path) -> bool:
    return os.path.isfile(Path(path, WORKSPACE.file_name))  # noqa: PTH113


def kind_held(folder: Path) -> str | None:
    """The name of the kind that a workspace was made for."""
    with connect(folder, "read", WORKSPACE) as database, database.writing() as db:
        db.row_factory = Row
        return recalled(db, "kind")


@contextmanager
def open_workspace(folder: Path, kind: Kind, access: Access) -> Iterator[Workspace]:
    """One process may write; any number may read."""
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
