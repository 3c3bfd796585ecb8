"""Build JointAVBench's tables and plots: by task, by modality and by number of scenes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, get_args

from anchor_av.benchmarks.jointavbench.tasks import (
    DEPRECATED_TAG,
    DETECTED_SCENES_TAG,
    JOINT_TASKS,
    SCENES_TAG,
    TASK_TAG,
    AudioType,
    Dimension,
    JointTask,
    SceneSpan,
    find_task,
)
from anchor_av.formats.values import finite
from anchor_av.reporting.cells import Cell, EstimateCell, plural
from anchor_av.reporting.plots import by_model, points
from anchor_av.reporting.results import ModelResults, Results, Row, mean_figure, setup_differences
from anchor_av.reporting.subsets import accuracy, task_average
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import FEWEST_GROUPS

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True)
class TaskResults:
    """An entrant's replies, by the tasks that it was asked, in the paper's order."""

    system: ModelResults
    tasks: Mapping[JointTask, Sequence[Row]]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.tasks.values() for row in rows]

    @property
    def parsed(self) -> TaskResults:
        """Failed calls stay, to be counted as failed."""
        kept = {task: [r for r in rows if not r.card.unparsed] for task, rows in self.tasks.items()}
        return replace(self, tasks=kept)


def sheet_of(system: ModelResults) -> TaskResults:
    found: dict[JointTask | None, list[Row]] = {}
    for row in system.rows:
        if row.applies("correct"):
            found.setdefault(find_task(row.item.tags.get(TASK_TAG)), []).append(row)
    return TaskResults(system, {task: found[task] for task in JOINT_TASKS if task in found})


_CONDITIONS = {"full": "Both (av)", "no-audio": "Picture (v)", "audio-only": "Sound (a)"}
_COLUMNS = ["Model", *_CONDITIONS.values(), "Tasks", "N_o", "N_u"]
_NOTE = (
    "N_o counts the tasks on which both together score strictly above each alone, and N_u those "
    "on which they score strictly below each. Every column covers the same questions, and one "
    "that failed under any condition counts as failed under all. The counts are not tests: one "
    "question can tip a task."
)
# Means over repeats that are equal on paper can differ in their last bits.
_DIGITS = 9


def modality_tables(sheets: Sequence[TaskResults]) -> Iterator[Table]:
    arms = {(sheet.system.model_label, sheet.system.arm.condition): sheet for sheet in sheets}
    rows = []
    for name in dict.fromkeys(model_label for model_label, _ in arms):
        three = [arms[name, condition] for condition in _CONDITIONS if (name, condition) in arms]
        if len(three) == len(_CONDITIONS) and not any(
            setup_differences(sheet.system, three[0].system) for sheet in three
        ):
            rows.append([name, *_cells(three)])
    if rows:
        title = "JointAVBench: both modalities against one"
        yield Table("jointavbench-modalities", title, _COLUMNS, rows, notes=[_NOTE], headline=True)


def _cells(three: Sequence[TaskResults]) -> list[Cell]:
    common = set.intersection(*({row.subject for row in sheet.rows} for sheet in three))
    scored = common.intersection(
        *({row.subject for row in sheet.rows if "correct" in row.card.scores} for sheet in three)
    )

    def correct(row: Row) -> float | None:
        return row.card.scores.get("correct") if row.subject in scored else None

    figures = [
        mean_figure((row for row in sheet.rows if row.subject in common), correct, "percent")
        for sheet in three
    ]
    tasks = [found for task in three[0].tasks if (found := _means(three, task, scored))]
    if not tasks:
        return [*figures, 0, None, None]
    over = sum(both > max(alone) for both, *alone in tasks)
    under = sum(both < min(alone) for both, *alone in tasks)
    return [*figures, len(tasks), over, under]


def _means(three: Sequence[TaskResults], task: JointTask, subjects: set[int]) -> list[float]:
    """Return the task's accuracy under each condition, or nothing if one has none."""
    means = []
    for sheet in three:
        rows = (row for row in sheet.tasks.get(task, ()) if row.subject in subjects)
        if (mean := accuracy(rows).estimate.mean) is None:
            return []
        means.append(round(mean, _DIGITS))
    return means


UNCOUNTED = "Not counted"
# The paper's bins, by their last count. It does not say to which side an edge belongs.
_BINS = {"1-20": 20, "21-40": 40, "41-60": 60, "Over 60": float("inf")}


def scene_tables(sheets: Sequence[TaskResults]) -> Iterator[Table]:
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
        [sheet.system.label, *(accuracy(r for r in rows if _bin(r) == name) for name in bins)]
        for sheet, rows in zip(sheets, asked, strict=True)
    ]
    yield Table(
        "jointavbench-scenes",
        "JointAVBench by scenes in the segment",
        ["Model", *bins],
        [] if used == {UNCOUNTED} else cells,
        notes=list(_scene_notes(questions)),
        plot=_plot_scenes,
    )


def _count(row: Row, tag: str) -> float | None:
    return finite(row.item.tags.get(tag))


def _bin(row: Row) -> str:
    count = _count(row, SCENES_TAG) or _count(row, DETECTED_SCENES_TAG)
    return next(name for name, last in _BINS.items() if count <= last) if count else UNCOUNTED


def _scene_notes(questions: Sequence[Row]) -> Iterator[str]:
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


class _Brief(EstimateCell):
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
    sheets = [sheet_of(e) for e in results.systems if e.info.protocol == "jointavbench"]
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


def _paper(name: str, title: str, sheets: Sequence[TaskResults], notes: Iterable[str]) -> Table:
    # The average comes first, where no narrow screen hides it.
    rows: list[list[Cell]] = []
    for sheet in sheets:
        parts = (sheet.rows, *(sheet.tasks.get(task, ()) for task in JOINT_TASKS))
        figures = (_Brief(accuracy(part).estimate, "percent") for part in parts)
        rows.append([sheet.system.label, *figures])
    columns = ["Model", "Average", *(task.code for task in JOINT_TASKS)]
    failed = any(row.card.lost for sheet in sheets for row in sheet.rows)
    marks = (
        ["* Some of these replies failed or were cut off, and are in no figure."] if failed else []
    )
    return Table(name, title, columns, rows, notes=[*marks, *notes])


def _notes(sheets: Sequence[TaskResults]) -> Iterator[str]:
    yield (
        "Accuracy in per cent on all replies: one with no readable choice is wrong. The average is "
        "over questions, as in the paper. Intervals and counts are in "
        '"JointAVBench averages" and "JointAVBench by task".'
    )
    systems = [sheet.system for sheet in sheets]
    if reading := [e.label for e in systems if e.sound in ("transcript", "subtitles")]:
        yield f"Given text in place of sound: {', '.join(reading)}."
    if any(system.arm.circular for system in systems):
        yield "Under --circular, a question scores its mean over the rotations."
    if any(e.arm.setup and not (e.arm.shuffled or e.arm.circular) for e in systems):
        yield "Some options were not shuffled. The first release puts the right one last."
    for sheet in sheets:
        yield from _left_out(sheet)
    rows = [row for sheet in sheets for row in sheet.rows]
    if marked := {row.subject for row in rows if row.item.tags.get(DEPRECATED_TAG)}:
        yield (
            f"With {plural(len(marked), 'question')} reported to be deprecated. "
            f'"By {DEPRECATED_TAG}" gives the accuracy without them.'
        )


def _left_out(sheet: TaskResults) -> Iterator[str]:
    system = sheet.system
    reasons = {
        "without the sound or subtitles that the condition is about": system.apart,
        "without an answer or a known `task` tag": system.rows,
    }
    counted = {row.subject for row in sheet.rows}
    for reason, rows in reasons.items():
        if count := len({row.subject for row in rows} - counted):
            yield f"Left out of {system.label}: {plural(count, 'question')} {reason}."


def _parsed(sheets: Sequence[TaskResults]) -> Iterator[Table]:
    if any(row.card.unparsed for sheet in sheets for row in sheet.rows):
        note = (
            "Replies with no readable choice are left out, as the authors' scorer leaves them out. "
            "This flatters a model that declines hard questions."
        )
        parsed = [sheet.parsed for sheet in sheets]
        yield _paper("jointavbench-parsed", "JointAVBench, on parsed replies", parsed, [note])


def _averages(sheets: Sequence[TaskResults]) -> Table:
    rows: list[list[Cell]] = [
        [
            sheet.system.label,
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


def _tasks(sheets: Sequence[TaskResults]) -> Table:
    rows: list[list[Cell]] = [
        [task.code, task.name, *(accuracy(sheet.tasks.get(task, ())) for sheet in sheets)]
        for task in JOINT_TASKS
        if any(task in sheet.tasks for sheet in sheets)
    ]
    columns = ["Task", "Name", *(sheet.system.label for sheet in sheets)]
    return Table(
        "jointavbench-tasks", "JointAVBench by task", columns, rows, labels=2, plot=_plot_tasks
    )


def _classed(
    sheets: Sequence[TaskResults],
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
            sheet.system.label,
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
    return Table(
        f"jointavbench-{name}",
        f"JointAVBench by {title}",
        columns,
        rows,
        notes=[note],
        plot=partial(_plot_classes, title),
    )


_GUESSING = 0.25


def _plot(
    classes: Sequence[str], series: Mapping[str, Sequence[Cell]], about: str, joined: bool = False
) -> Canvas:
    canvas, axes = points(classes, series, joined=joined)
    axes.axhline(_GUESSING, color="#646d7a", linewidth=0.8, linestyle="--", zorder=1)
    axes.set_ylabel("Accuracy")
    axes.set_xlabel(f"{about} (whiskers: 95% intervals; dashed: chance with four options)")
    return canvas


def _plot_tasks(table: Table) -> Canvas:
    models = list(enumerate(table.columns))[table.labels :]
    series = {label: [row[index] for row in table.rows] for index, label in models}
    return _plot([str(row[0]) for row in table.rows], series, "Task")


def _plot_scenes(table: Table) -> Canvas:
    bins = [column for column in table.columns[1:] if column != UNCOUNTED]
    return _plot(bins, by_model(table, len(bins)), "Scenes in the segment", joined=True)


def _plot_classes(about: str, table: Table) -> Canvas:
    return _plot(table.columns[1:], by_model(table), about.capitalize())
