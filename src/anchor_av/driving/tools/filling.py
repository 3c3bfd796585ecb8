"""Running the tools in turn on frames, and writing what they find."""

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
    OpenFrame,
    Tool,
    ToolResult,
    ToolTask,
    Wish,
    value_of,
    write_sheet,
)
from anchor_av.driving.tools.vision import Implication, Rationale
from anchor_av.driving.vocabulary import CONTEXT
from anchor_av.formats.files.text import unusable
from anchor_av.reporting.tables import Cell, Table

# MERGED Putting a finding into an annotation, with a note of who wrote what and what was flagged.
# MERGED
# MERGED A note lies in the frame or the element that it is about, so it follows an element that
# MERGED is moved.

NOTES = "anchor_av_tools"
Holder = TypeVar("Holder", Annotation, Element)


class Authorship(Record):
    # A model, or a tool that needs none.
    by: str
    # Of the value, which tells whether somebody has changed it since.
    digest: str
    reviewed: bool = False


class Notes(Record):
    version: Literal[1] = 1
    # By field.
    written: dict[str, Authorship] = Field(default_factory=dict)
    # The reason of each tool's latest flag. If that flag is gone, a person has settled it.
    flagged: dict[str, str] = Field(default_factory=dict)


def require_notes(sheet: OpenFrame) -> None:
    """Raises `DataError` unless every note of the frame can be read."""
    try:
        for place in (None, *range(len(sheet.annotation.elements))):
            _notes(sheet.annotation, place)
    except ValidationError as error:
        message = f"`{NOTES}` cannot be read. Upgrade anchor-av, or remove that key."
        raise unusable(sheet.folder / ANNOTATION_FILE, message) from error


def is_tools_own(annotation: Annotation, place: int | None, name: str) -> bool:
    """Whether a tool wrote the field, and nobody has changed or reviewed it."""
    written = _notes(annotation, place).written.get(name)
    return (
        annotation.labelled_by == "model"
        and written is not None
        and not written.reviewed
        and written.digest == digest(value_of(annotation, place, name))
    )


def is_open(annotation: Annotation, tool: str, place: int | None) -> bool:
    return any((flag.tool, flag.element) == (tool, place) for flag in annotation.flags)


def is_settled(annotation: Annotation, tool: str, place: int | None, reason: str | None) -> bool:
    raised = reason is not None and _notes(annotation, place).flagged.get(tool) == reason
    return raised and not is_open(annotation, tool, place)


def recorded(task: ToolTask, finding: ToolResult, tool: str, by: str) -> Annotation:
    """The frame with the finding. Its flag replaces the tool's earlier one, unless settled."""
    annotation, place = task.sheet.annotation, task.place
    values = {k: v for k, v in finding.values.items() if v != value_of(annotation, place, k)}
    if values:
        annotation = _with_values(_as_models(annotation), place, values)
    notes = _notes(annotation, place)
    written = notes.written | {k: Authorship(by=by, digest=digest(v)) for k, v in values.items()}
    flags, flagged = annotation.flags, notes.flagged
    if not is_settled(annotation, tool, place, finding.flag):
        flag = Flag(tool=tool, reason=finding.flag, element=place) if finding.flag else None
        flags = tuple(f for f in flags if f == flag or (f.tool, f.element) != (tool, place))
        flags += (flag,) if flag and flag not in flags else ()
        flagged = {name: reason for name, reason in flagged.items() if name != tool}
        flagged |= {tool: flag.reason} if flag else {}
    annotation = annotation.model_copy(update={"flags": flags})
    return _with_notes(annotation, place, Notes(written=written, flagged=flagged))


def _as_models(annotation: Annotation) -> Annotation:
    """The mark is for the whole frame, so what people had passed is first noted as reviewed."""
    if annotation.labelled_by == "human":
        for place in (None, *range(len(annotation.elements))):
            notes = _notes(annotation, place)
            passed = {k: v.model_copy(update={"reviewed": True}) for k, v in notes.written.items()}
            annotation = _with_notes(
                annotation, place, notes.model_copy(update={"written": passed})
            )
    return annotation.model_copy(update={"labelled_by": "model"})


def _with_values(
    annotation: Annotation, place: int | None, values: Mapping[str, Any]
) -> Annotation:
    if place is not None:
        return _with_element(
            annotation, place, annotation.elements[place].model_copy(update=values)
        )
    context = annotation.context | {k: v for k, v in values.items() if k in CONTEXT}
    others = {k: v for k, v in values.items() if k not in CONTEXT}
    return annotation.model_copy(update={"context": context, **others})


def _notes(annotation: Annotation, place: int | None) -> Notes:
    holder = annotation if place is None else annotation.elements[place]
    return Notes.model_validate(holder.extra.get(NOTES, {}))


def _with_notes(annotation: Annotation, place: int | None, notes: Notes) -> Annotation:
    if place is None:
        return _noted(annotation, notes)
    return _with_element(annotation, place, _noted(annotation.elements[place], notes))


def _noted(holder: Holder, notes: Notes) -> Holder:
    extra = {key: value for key, value in holder.extra.items() if key != NOTES}
    if said := notes.model_dump(exclude_defaults=True):
        extra[NOTES] = {"version": notes.version, **said}
    return holder.model_copy(update={"extra": extra})


def _with_element(annotation: Annotation, place: int, element: Element) -> Annotation:
    before, after = annotation.elements[:place], annotation.elements[place + 1 :]
    return annotation.model_copy(update={"elements": (*before, element, *after)})


_OUTCOMES = ("Done", "Flagged", "Settled", "Waiting", "Failed")
_REPAIRED_REASON_WEIGHT = 0.5


def to_fill(*, redo: bool) -> Wish:
    def wish(sheet: OpenFrame, place: int | None, name: str, labelled: bool) -> bool:
        return not labelled or (redo and is_tools_own(sheet.annotation, place, name))

    return wish


class Filling:
    def __init__(self, tools: Sequence[Tool], workshop: Pipeline, wish: Wish) -> None:
        self._tools, self._workshop, self._wish = tools, workshop, wish
        self._counts: dict[str, Counter[str]] = {tool.name: Counter() for tool in tools}
        self._totals: Counter[str] = Counter()
        self._repairs: dict[Path, dict[str, Fields]] = {}

    def add(self, sheets: Sequence[OpenFrame], problems: list[Problem]) -> None:
        """The calls are stored as they come, so little is lost by writing only at the end."""
        failed: set[tuple[OpenFrame, int | None]] = set()
        for tool in self._tools:
            self._run(tool, sheets, failed)
        for sheet in sheets:
            try:
                if sheet.changed:
                    write_sheet(sheet)
            except DataError as error:
                problems += error.problems
            else:
                self._totals.update(written=sheet.changed, flags=len(sheet.annotation.flags))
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
        self, tool: Tool, sheets: Sequence[OpenFrame], failed: set[tuple[OpenFrame, int | None]]
    ) -> None:
        counts = self._counts[tool.name]
        wanted = [task for sheet in sheets for task in tool.tasks(sheet, self._wish)]
        # A text that was written without a fact would not be written again with it.
        held = failed if isinstance(tool, Implication | Rationale) else set()
        tasks = [t for t in wanted if tool.ready(t) and (t.sheet, t.place) not in held]
        found = dict(tool.run(tasks, sheets, self._workshop))
        counts.update(Waiting=len(wanted) - len(tasks), Failed=len(tasks) - len(found))
        failed.update((task.sheet, task.place) for task in tasks if task not in found)
        for task, finding in found.items():
            self._record(tool, task, finding)
            still_open = is_open(task.sheet.annotation, tool.name, task.place)
            counts["Flagged" if still_open else "Settled" if finding.flag else "Done"] += 1

    def _record(self, tool: Tool, task: ToolTask, finding: ToolResult) -> None:
        sheet, model = task.sheet, tool.model_for(task)
        annotation = recorded(task, finding, tool.name, model.name if model else tool.name)
        if annotation.plan != sheet.annotation.plan:
            sheet.repair = None
        sheet.changed |= annotation != sheet.annotation
        sheet.annotation = annotation
        if finding.repair and (motion := motion_of(sheet.frame)):
            self._totals["repairs"] += 1
            root = root_of(sheet.folder)
            self._repairs.setdefault(root, {})[sheet.frame.name] = {
                "final_plan": finding.repair,
                "reason_weight": _REPAIRED_REASON_WEIGHT,
                "orig_plan": annotation.plan,
                "motion_lon": motion.lon,
            }
