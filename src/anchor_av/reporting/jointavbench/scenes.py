"""Accuracy against the number of scenes in the segment."""

from collections.abc import Iterator, Sequence

from anchor_av.core.joint_tasks import DETECTED_SCENES_TAG, SCENES_TAG
from anchor_av.formats.values import finite
from anchor_av.reporting.jointavbench.sheets import Sheet
from anchor_av.reporting.results import Row
from anchor_av.reporting.subsets import accuracy
from anchor_av.reporting.tables import Cell, Table, plural

UNCOUNTED = "Not counted"
# The paper's bins, by their last count. It does not say to which side an edge belongs.
_BINS = {"1-20": 20, "21-40": 40, "41-60": 60, "Over 60": float("inf")}


def scene_tables(sheets: Sequence[Sheet]) -> Iterator[Table]:
    asked = [
        [row for task, rows in sheet.tasks.items() if task.span == "multi" for row in rows]
        for sheet in sheets
    ]
    questions = list({row.subject: row for rows in asked for row in rows}.values())
    if not questions:
        return
    used = {_bin(row) for rows in asked for row in rows}
    bins = [*_BINS, *([UNCOUNTED] if UNCOUNTED in used else [])]
    cells: list[list[Cell]] = [
        [sheet.entrant.label, *(accuracy(r for r in rows if _bin(r) == name) for name in bins)]
        for sheet, rows in zip(sheets, asked, strict=True)
    ]
    yield Table(
        "jointavbench-scenes",
        "JointAVBench by scenes in the segment",
        ["Model", *bins],
        [] if used == {UNCOUNTED} else cells,
        notes=list(_notes(questions)),
    )


def _count(row: Row, tag: str) -> float | None:
    return finite(row.item.tags.get(tag))


def _bin(row: Row) -> str:
    count = _count(row, SCENES_TAG) or _count(row, DETECTED_SCENES_TAG)
    return next(name for name, last in _BINS.items() if count <= last) if count else UNCOUNTED


def _notes(questions: Sequence[Row]) -> Iterator[str]:
    yield "The five multi-scene tasks only, as in the paper."
    others = [row for row in questions if not _count(row, SCENES_TAG)]
    detected = sum(bool(_count(row, DETECTED_SCENES_TAG)) for row in others)
    if detected:
        yield (
            f"Scenes were detected for {detected} of {plural(len(questions), 'question')}. The "
            "paper also merged similar shots, so its counts differ."
        )
    if missing := len(others) - detected:
        yield (
            f"No count for {plural(missing, 'question')}. Detecting scenes needs the video and the "
            "`build` extra; install it, then run the same command again."
        )
