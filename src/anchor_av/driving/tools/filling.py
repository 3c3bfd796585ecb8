"""Run the tools on frames, and write their results into the annotations.

Notes record which tool wrote each field and what it flagged. A note is stored in the frame or
element that it is about, so it follows an element that is moved.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from anchor_av.building.pipeline import Pipeline
from anchor_av.core.digests import digest
from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Record
from anchor_av.driving.data.documents import Fields
from anchor_av.driving.data.folders import add_repairs
from anchor_av.driving.data.layout import ANNOTATION_FILE, root_of
from anchor_av.driving.motion import motion_of
from anchor_av.driving.records import Annotation, Element, Flag
from anchor_av.driving.tools.base import (
    FieldFilter,
    OpenFrame,
    Tool,
    ToolResult,
    ToolTask,
    value_of,
    write_back,
)
from anchor_av.driving.tools.vision import Implication, Rationale
from anchor_av.driving.vocabulary import CONTEXT
from anchor_av.formats.files.text import unusable
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.tables import Table

NOTES = "anchor_av_tools"
_OUTCOMES = ("Done", "Flagged", "Settled", "Waiting", "Failed")
_REPAIRED_REASON_WEIGHT = 0.5

Holder = TypeVar("Holder", Annotation, Element)


class Authorship(Record):
    # The model's name, or the tool's if it needs no model.
    by: str
    # A hash of the value, to tell whether somebody has changed it since.
    digest: str
    reviewed: bool = False


class Notes(Record):
    version: Literal[1] = 1
    # By field.
    written: dict[str, Authorship] = Field(default_factory=dict)
    # The reason of each tool's latest flag. If that flag is gone, a person has settled it.
    flagged: dict[str, str] = Field(default_factory=dict)


class Filling:
    """Fills in batches of frames, and counts the outcomes."""

    def __init__(self, tools: Sequence[Tool], pipeline: Pipeline, wants: FieldFilter) -> None:
        self._tools, self._pipeline, self._wants = tools, pipeline, wants
        self._counts: dict[str, Counter[str]] = {tool.name: Counter() for tool in tools}
        self._totals: Counter[str] = Counter()
        self._repairs: dict[Path, dict[str, Fields]] = {}

    def add(self, samples: Sequence[OpenFrame], problems: list[Problem]) -> None:
        """Run every tool, then write the frames. Calls are stored as they finish."""
        failed: set[tuple[OpenFrame, int | None]] = set()
        for tool in self._tools:
            self._run(tool, samples, failed)
        for sample in samples:
            try:
                if sample.changed:
                    write_back(sample)
            except DataError as error:
                problems += error.problems
            else:
                self._totals.update(written=sample.changed, flags=len(sample.annotation.flags))
        while self._repairs:
            add_repairs(*self._repairs.popitem())

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = [
            [name, counts.total(), *(counts[outcome] for outcome in _OUTCOMES)]
            for name, counts in self._counts.items()
        ]
        notes = [
            f"Frames written: {self._totals['written']}. Open flags: {self._totals['flags']}."
            + (f" Plans repaired: {count}." if (count := self._totals["repairs"]) else ""),
            "Flagged is left to a person, and settled is what one has dealt with. What is waiting "
            "lacks a box or an implication, or has an open flag or a failure before it.",
        ]
        yield Table("tools", "Tools", ["Tool", "To do", *_OUTCOMES], rows, 1, notes, headline=True)

    def _run(
        self, tool: Tool, samples: Sequence[OpenFrame], failed: set[tuple[OpenFrame, int | None]]
    ) -> None:
        counts = self._counts[tool.name]
        wanted = [task for sample in samples for task in tool.tasks(sample, self._wants)]
        # Texts wait after a failure: one written without a fact would never be rewritten with it.
        blocked = failed if isinstance(tool, Implication | Rationale) else set()
        tasks = [t for t in wanted if tool.ready(t) and (t.sheet, t.index) not in blocked]
        found = dict(tool.run(tasks, samples, self._pipeline))
        counts.update(Waiting=len(wanted) - len(tasks), Failed=len(tasks) - len(found))
        failed.update((task.sheet, task.index) for task in tasks if task not in found)
        for task, result in found.items():
            self._record(tool, task, result)
            still_open = is_open(task.sheet.annotation, tool.name, task.index)
            counts["Flagged" if still_open else "Settled" if result.flag else "Done"] += 1

    def _record(self, tool: Tool, task: ToolTask, result: ToolResult) -> None:
        sample, model = task.sheet, tool.model_for(task)
        annotation = _with_result(task, result, tool.name, model.name if model else tool.name)
        if annotation.plan != sample.annotation.plan:
            sample.repair = None
        sample.changed |= annotation != sample.annotation
        sample.annotation = annotation
        if result.repair and (motion := motion_of(sample.frame)):
            self._totals["repairs"] += 1
            root = root_of(sample.folder)
            self._repairs.setdefault(root, {})[sample.frame.name] = {
                "final_plan": result.repair,
                "reason_weight": _REPAIRED_REASON_WEIGHT,
                "orig_plan": annotation.plan,
                "motion_lon": motion.lon,
            }


def to_fill(*, redo: bool) -> FieldFilter:
    def wants(sample: OpenFrame, index: int | None, name: str, labelled: bool) -> bool:
        return not labelled or (redo and _is_unedited(sample.annotation, index, name))

    return wants


def require_notes(sample: OpenFrame) -> None:
    """Raise `DataError` unless every note of the frame can be read."""
    try:
        for index in (None, *range(len(sample.annotation.elements))):
            _notes(sample.annotation, index)
    except ValidationError as error:
        message = f"`{NOTES}` cannot be read. Upgrade anchor-av, or remove that key."
        raise unusable(sample.folder / ANNOTATION_FILE, message) from error


def _is_unedited(annotation: Annotation, index: int | None, name: str) -> bool:
    """Return whether a tool wrote the field, and nobody has changed or reviewed it."""
    written = _notes(annotation, index).written.get(name)
    return (
        annotation.labelled_by == "model"
        and written is not None
        and not written.reviewed
        and written.digest == digest(value_of(annotation, index, name))
    )


def is_open(annotation: Annotation, tool: str, index: int | None) -> bool:
    return any((flag.tool, flag.element) == (tool, index) for flag in annotation.flags)


def is_settled(annotation: Annotation, tool: str, index: int | None, reason: str | None) -> bool:
    """Return whether the tool raised this flag before, and a person has removed it."""
    raised = reason is not None and _notes(annotation, index).flagged.get(tool) == reason
    return raised and not is_open(annotation, tool, index)


def _with_result(task: ToolTask, result: ToolResult, tool: str, by: str) -> Annotation:
    """Return the annotation with the result in it.

    The result's flag replaces the tool's earlier one, unless a person has settled it.
    """
    annotation, index = task.sheet.annotation, task.index
    values = {k: v for k, v in result.values.items() if v != value_of(annotation, index, k)}
    if values:
        annotation = _with_values(_as_model_labelled(annotation), index, values)
    notes = _notes(annotation, index)
    written = notes.written | {k: Authorship(by=by, digest=digest(v)) for k, v in values.items()}
    flags, flagged = annotation.flags, notes.flagged
    if not is_settled(annotation, tool, index, result.flag):
        flag = Flag(tool=tool, reason=result.flag, element=index) if result.flag else None
        flags = tuple(f for f in flags if f == flag or (f.tool, f.element) != (tool, index))
        flags += (flag,) if flag and flag not in flags else ()
        flagged = {name: reason for name, reason in flagged.items() if name != tool}
        flagged |= {tool: flag.reason} if flag else {}
    annotation = annotation.model_copy(update={"flags": flags})
    return _with_notes(annotation, index, Notes(written=written, flagged=flagged))


def _as_model_labelled(annotation: Annotation) -> Annotation:
    """Mark the frame as model-labelled. Fields that people had approved are noted as reviewed."""
    if annotation.labelled_by == "human":
        for index in (None, *range(len(annotation.elements))):
            notes = _notes(annotation, index)
            reviewed = {
                k: v.model_copy(update={"reviewed": True}) for k, v in notes.written.items()
            }
            annotation = _with_notes(
                annotation, index, notes.model_copy(update={"written": reviewed})
            )
    return annotation.model_copy(update={"labelled_by": "model"})


def _with_values(
    annotation: Annotation, index: int | None, values: Mapping[str, Any]
) -> Annotation:
    if index is not None:
        return _with_element(
            annotation, index, annotation.elements[index].model_copy(update=values)
        )
    context = annotation.context | {k: v for k, v in values.items() if k in CONTEXT}
    others = {k: v for k, v in values.items() if k not in CONTEXT}
    return annotation.model_copy(update={"context": context, **others})


def _notes(annotation: Annotation, index: int | None) -> Notes:
    holder = annotation if index is None else annotation.elements[index]
    return Notes.model_validate(holder.extra.get(NOTES, {}))


def _with_notes(annotation: Annotation, index: int | None, notes: Notes) -> Annotation:
    if index is None:
        return _noted(annotation, notes)
    return _with_element(annotation, index, _noted(annotation.elements[index], notes))


def _noted(holder: Holder, notes: Notes) -> Holder:
    extra = {key: value for key, value in holder.extra.items() if key != NOTES}
    if stored := notes.model_dump(exclude_defaults=True):
        extra[NOTES] = {"version": notes.version, **stored}
    return holder.model_copy(update={"extra": extra})


def _with_element(annotation: Annotation, index: int, element: Element) -> Annotation:
    before, after = annotation.elements[:index], annotation.elements[index + 1 :]
    return annotation.model_copy(update={"elements": (*before, element, *after)})
