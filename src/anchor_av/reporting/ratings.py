"""Every rating given in the studio, with who and when, in a file beside the run's store."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from anchor_av.core.digests import digest
from anchor_av.core.results import Case, Facet
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.cells import plural
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.running.database import Schema, connect, now
from anchor_av.running.store import RowKey
from anchor_av.scoring.judges.cases import RATED_FACETS
from anchor_av.scoring.scorecards import ScoringOptions, cases_in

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
        """Store a rating, on the disk before this returns. None takes the earlier one back."""
        with self._lock, connect(self.path.parent, "create", _RATINGS) as log, log.writing() as db:
            db.execute(
                "INSERT INTO ratings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*key, rater, facet, value, subject, now()),
            )

    def latest(self, rater: str = "") -> list[Given]:
        """Return the last word of one person, or of everyone, on each reply and facet."""
        if not self.path.exists():
            return []
        with self._lock, connect(self.path.parent, "read", _RATINGS) as log:
            return [Given(RowKey(*row[:4]), *row[4:]) for row in log.read(_LATEST, rater)]


@dataclass(frozen=True)
class RatedReply:
    system: ModelResults
    row: Row

    @property
    def cases(self) -> dict[Facet, Case]:
        options = ScoringOptions(evidence=self.system.protocol.asks_evidence)
        cases = cases_in(self.row.item, self.system.response(self.row), options)
        return {case.facet: case for case in cases if case.facet in RATED_FACETS}

    @cached_property
    def subjects(self) -> dict[Facet, str]:
        """The key of the texts that are rated on each facet."""
        return {facet: digest(case) for facet, case in self.cases.items()}

    def standing(self, given: list[Given]) -> list[Given]:
        """Return the ratings of these very texts. A run that is repeated may hold others by now."""
        return [each for each in given if self.subjects.get(each.facet) == each.subject]


def studio_ratings(results: Results) -> tuple[list[Rating], list[str]]:
    """Return the ratings given in the studio, and a notice of any that no longer apply."""
    ratings, notices = [], []
    for store in dict.fromkeys(system.store for system in results.systems):
        if store.folder is None or not (given := (log := RatingLog(store.folder)).latest()):
            continue
        systems = [system for system in results.systems if system.store is store]
        names = {system.arm.model: system.model_label for system in systems}
        standing = list(standing_ratings(systems, given))
        for each in standing:
            item, model, condition, repeat = each.key
            rated = (each.rater, each.facet, each.value)
            ratings.append(Rating(item, names[model], condition, repeat, *rated, str(log.path), 0))
        if stale := len(given) - len(standing):
            notices.append(
                f"Left out: {plural(stale, 'rating')} in {log.path}, of replies or references that "
                "the run no longer holds."
            )
    return ratings, notices


def by_reply_key(given: list[Given]) -> Mapping[RowKey, list[Given]]:
    grouped: dict[RowKey, list[Given]] = {}
    for each in given:
        grouped.setdefault(each.key, []).append(each)
    return grouped


def standing_ratings(systems: list[ModelResults], given: list[Given]) -> Iterator[Given]:
    by_reply = by_reply_key(given)
    for system in systems:
        for row in system.rows:
            if row.key in by_reply:
                yield from RatedReply(system, row).standing(by_reply[row.key])
