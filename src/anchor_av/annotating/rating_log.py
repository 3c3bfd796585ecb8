"""Every rating given in the studio, with who and when, in a file beside the run's store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from anchor_av.core.errors import StoreError
from anchor_av.core.results import Facet
from anchor_av.running.store import RowKey

_FILE_NAME = "ratings.sqlite"
_VERSION = 1
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS ratings (
        id INTEGER PRIMARY KEY,
        item TEXT NOT NULL, model TEXT NOT NULL, condition TEXT NOT NULL, repeat INTEGER NOT NULL,
        rater TEXT NOT NULL, facet TEXT NOT NULL, value INTEGER,
        subject TEXT NOT NULL, at TEXT NOT NULL
    );
    PRAGMA user_version = {_VERSION};
    COMMIT;
"""
_LATEST = """
    SELECT item, model, condition, repeat, rater, facet, value, subject, at FROM ratings
    WHERE value NOT NULL AND id IN (
        SELECT max(id) FROM ratings WHERE ? IN (rater, '')
        GROUP BY item, model, condition, repeat, rater, facet
    )
    ORDER BY id
"""


@dataclass(frozen=True)
class Given:
    key: RowKey
    rater: str
    facet: Facet
    value: int
    # The key of the texts that the person read.
    subject: str
    at: str


class RatingLog:
    """Only ever added to. The file is made by the first rating."""

    def __init__(self, run: Path) -> None:
        self.path = run / _FILE_NAME

    def add(self, key: RowKey, rater: str, facet: Facet, value: int | None, subject: str) -> None:
        """On the disk when it returns. A value of None takes the earlier one back."""
        at = datetime.now(UTC).isoformat(timespec="seconds")
        with self._opened() as (db, version):
            if not version:
                db.executescript(_SCHEMA)
            with db:
                db.execute(
                    "INSERT INTO ratings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*key, rater, facet, value, subject, at),
                )

    def latest(self, rater: str = "") -> list[Given]:
        """The last word of one person, or of everyone, on each reply and facet."""
        if not self.path.exists():
            return []
        with self._opened() as (db, version):
            rows = db.execute(_LATEST, (rater,)).fetchall() if version else []
        return [Given(RowKey(*row[:4]), *row[4:]) for row in rows]

    @contextmanager
    def _opened(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > _VERSION:
                    raise StoreError(
                        f"{self.path} was written by a newer anchor-av. Upgrade to open it."
                    )
                yield db, version
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot use {self.path}: {error}. Check that it is the studio's file, that the "
                "disk has room and that the folder can be written to."
            ) from error
