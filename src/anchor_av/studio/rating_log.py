"""Every rating given in the studio, with who and when, in a file beside the run's store."""

import threading
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core.results import Facet
from anchor_av.running.database import Schema, connect
from anchor_av.running.store import RowKey
from anchor_av.studio.workspace.history import now

_FIRST = """
    CREATE TABLE ratings (
        id INTEGER PRIMARY KEY,
        item TEXT NOT NULL, model TEXT NOT NULL, condition TEXT NOT NULL, repeat INTEGER NOT NULL,
        rater TEXT NOT NULL, facet TEXT NOT NULL, value INTEGER,
        subject TEXT NOT NULL, at TEXT NOT NULL
    )
"""
_RATINGS = Schema(
    "ratings.sqlite",
    b"ANCR",
    (_FIRST,),
    noun="studio",
    made_by="anchor studio",
    when_busy="Give the rating again.",
    when_unwritable="Copy the run to a folder that you can write to.",
)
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
        # A folder with its own lock, so that rating never keeps a command from writing to the run.
        self.path = run / "ratings" / _RATINGS.file_name
        self._lock = threading.Lock()

    def add(self, key: RowKey, rater: str, facet: Facet, value: int | None, subject: str) -> None:
        """On the disk when it returns. A value of None takes the earlier one back."""
        with self._lock, connect(self.path.parent, "create", _RATINGS) as log, log.writing() as db:
            db.execute(
                "INSERT INTO ratings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*key, rater, facet, value, subject, now()),
            )

    def latest(self, rater: str = "") -> list[Given]:
        """The last word of one person, or of everyone, on each reply and facet."""
        if not self.path.exists():
            return []
        with self._lock, connect(self.path.parent, "read", _RATINGS) as log:
            return [Given(RowKey(*row[:4]), *row[4:]) for row in log.read(_LATEST, rater)]
