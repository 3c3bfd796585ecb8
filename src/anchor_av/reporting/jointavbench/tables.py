"""JointAVBench's tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from anchor_av.core.intervals import FEWEST_GROUPS
from anchor_av.core.joint_tasks import (
    DEPRECATED_TAG,
    JOINT_TASKS,
    AudioType,
    Dimension,
    JointTask,
    SceneSpan,
)
from anchor_av.protocols.jointavbench import JOINTAVBENCH
from anchor_av.reporting.jointavbench.modalities import modality_tables
from anchor_av.reporting.jointavbench.scenes import scene_tables
from anchor_av.reporting.jointavbench.sheets import Sheet, sheet_of
from anchor_av.reporting.results import Results
from anchor_av.reporting.subsets import accuracy, task_average
from anchor_av.reporting.tables import Cell, Figure, Table, plural


class _Brief(Figure):
    """Printed as its digits alone, so that fifteen fit across a page. CSV and JSON get it all."""

    @property
    def value(self) -> str:
        return super().value.replace("%", "") + ("*" if self.estimate.failed else "")

    @property
    def interval(self) -> str:
        return ""

    @property
    def counts(self) -> list[str]:
        return []


def jointavbench_tables(results: Results) -> list[Table]:
    sheets = [sheet_of(e) for e in results.entrants if e.info.protocol == JOINTAVBENCH.name]
    if not any(sheet.tasks for sheet in sheets):
        return []
    return [
        replace(_paper("jointavbench", "JointAVBench", sheets, _notes(sheets)), headline=True),
        _averages(sheets),
        *modality_tables(sheets),
        *_parsed(sheets),
        _tasks(sheets),
        _classed(sheets, "dimension", "cognitive dimension", Dimension, lambda t: [t.dimension]),
        _classed(sheets, "audio", "audio type", AudioType, lambda task: task.audio),
        _classed(sheets, "span", "scene span", SceneSpan, lambda task: [task.span]),
        *scene_tables(sheets),
    ]


def _paper(name: str, title: str, sheets: Sequence[Sheet], notes: Iterable[str]) -> Table:
    """The average comes first, where no narrow screen hides it."""
    rows: list[list[Cell]] = []
    for sheet in sheets:
        parts = (sheet.rows, *(sheet.tasks.get(task, ()) for task in JOINT_TASKS))
        figures = (_Brief(accuracy(part).estimate, "percent") for part in parts)
        rows.append([sheet.entrant.label, *figures])
    columns = ["Model", "Average", *(task.code for task in JOINT_TASKS)]
    failed = any(row.card.lost for sheet in sheets for row in sheet.rows)
    marks = (
        ["* Some of these replies failed or were cut off, and are in no figure."] if failed else []
    )
    return Table(name, title, columns, rows, notes=[*marks, *notes])


def _notes(sheets: Sequence[Sheet]) -> Iterator[str]:
    yield (
        "Accuracy in per cent on all replies: one with no readable choice is wrong. The average is "
        "over questions, as in the paper. Intervals and counts are in "
        '"JointAVBench averages" and "JointAVBench by task".'
    )
    entrants = [sheet.entrant for sheet in sheets]
    if reading := [e.label for e in entrants if e.sound in ("transcript", "subtitles")]:
        yield f"Given text in place of sound: {', '.join(reading)}."
    if any(entrant.arm.circular for entrant in entrants):
        yield "Under --circular, a question scores its mean over the rotations."
    if any(e.arm.setup and not (e.arm.shuffled or e.arm.circular) for e in entrants):
        yield "Some options were not shuffled. The first release puts the right one last."
    for sheet in sheets:
        yield from _left_out(sheet)
    rows = [row for sheet in sheets for row in sheet.rows]
    if marked := {row.subject for row in rows if row.item.tags.get(DEPRECATED_TAG)}:
        yield (
            f"With {plural(len(marked), 'question')} reported to be deprecated. "
            f'"By {DEPRECATED_TAG}" gives the accuracy without them.'
        )


def _left_out(sheet: Sheet) -> Iterator[str]:
    entrant = sheet.entrant
    reasons = {
        "without the sound or subtitles that the condition is about": entrant.apart,
        "without an answer or a known `task` tag": entrant.rows,
    }
    counted = {row.subject for row in sheet.rows}
    for reason, rows in reasons.items():
        if count := len({row.subject for row in rows} - counted):
            yield f"Left out of {entrant.label}: {plural(count, 'question')} {reason}."


def _parsed(sheets: Sequence[Sheet]) -> Iterator[Table]:
    if any(row.card.unparsed for sheet in sheets for row in sheet.rows):
        note = (
            "Replies with no readable choice are left out, as the authors' scorer leaves them out. "
            "This flatters a model that declines hard questions."
        )
        parsed = [sheet.parsed for sheet in sheets]
        yield _paper("jointavbench-parsed", "JointAVBench, on parsed replies", parsed, [note])


def _averages(sheets: Sequence[Sheet]) -> Table:
    rows: list[list[Cell]] = [
        [
            sheet.entrant.label,
            *(accuracy(each.rows) for each in (sheet, sheet.parsed)),
            *(task_average(each.tasks.values()) for each in (sheet, sheet.parsed)),
            len(sheet.tasks),
            sum(row.card.unparsed for row in sheet.rows),
        ]
        for sheet in sheets
    ]
    averages = [f"Per {each}, {of}" for each in ("question", "task") for of in ("all", "parsed")]
    note = (
        "On all replies, and on parsed replies only. The paper's average is per question, and "
        "probably on parsed replies. Per task, the tasks that were asked weigh the same: there is "
        f"no value if one has none, and no interval if one has fewer than {FEWEST_GROUPS} films."
    )
    columns = ["Model", *averages, "Tasks", "Unparsed"]
    title = "JointAVBench averages"
    return Table("jointavbench-averages", title, columns, rows, notes=[note], headline=True)


def _tasks(sheets: Sequence[Sheet]) -> Table:
    rows: list[list[Cell]] = [
        [task.code, task.name, *(accuracy(sheet.tasks.get(task, ())) for sheet in sheets)]
        for task in JOINT_TASKS
        if any(task in sheet.tasks for sheet in sheets)
    ]
    columns = ["Task", "Name", *(sheet.entrant.label for sheet in sheets)]
    return Table("jointavbench-tasks", "JointAVBench by task", columns, rows, labels=2)


def _classed(
    sheets: Sequence[Sheet],
    name: str,
    title: str,
    kind: object,
    classes_of: Callable[[JointTask], Sequence[str]],
) -> Table:
    members = {
        each.capitalize(): [task for task in JOINT_TASKS if each in classes_of(task)]
        for each in get_args(kind)
    }
    rows: list[list[Cell]] = [
        [
            sheet.entrant.label,
            *(
                accuracy(row for task in tasks for row in sheet.tasks.get(task, ()))
                for tasks in members.values()
            ),
        ]
        for sheet in sheets
    ]
    listed = (f"{each}: {', '.join(t.code for t in tasks)}." for each, tasks in members.items())
    note = f"Pooled over questions, on all replies. {' '.join(listed)}"
    columns = ["Model", *members]
    return Table(f"jointavbench-{name}", f"JointAVBench by {title}", columns, rows, notes=[note])
