"""Putting a finding into an annotation, with a note of who wrote what and what was flagged.

A note lies in the frame or the element that it is about, so it follows an element that is moved.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from anchor_av.core.digests import digest
from anchor_av.core.items import Record
from anchor_av.driving.data.layout import ANNOTATION_FILE
from anchor_av.driving.records import Annotation, Element, Flag
from anchor_av.driving.tools.frames import Sheet
from anchor_av.driving.tools.tasks import Finding, Task, value_of
from anchor_av.driving.vocabulary import CONTEXT
from anchor_av.formats.files.text import unusable

NOTES = "anchor_av_tools"
Holder = TypeVar("Holder", Annotation, Element)


class Written(Record):
    # A model, or a tool that needs none.
    by: str
    # Of the value, which tells whether somebody has changed it since.
    digest: str
    reviewed: bool = False


class Notes(Record):
    version: Literal[1] = 1
    # By field.
    written: dict[str, Written] = Field(default_factory=dict)
    # The reason of each tool's latest flag. If that flag is gone, a person has settled it.
    flagged: dict[str, str] = Field(default_factory=dict)


def require_notes(sheet: Sheet) -> None:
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


def recorded(task: Task, finding: Finding, tool: str, by: str) -> Annotation:
    """The frame with the finding. Its flag replaces the tool's earlier one, unless settled."""
    annotation, place = task.sheet.annotation, task.place
    values = {k: v for k, v in finding.values.items() if v != value_of(annotation, place, k)}
    if values:
        annotation = _with_values(_as_models(annotation), place, values)
    notes = _notes(annotation, place)
    written = notes.written | {k: Written(by=by, digest=digest(v)) for k, v in values.items()}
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
