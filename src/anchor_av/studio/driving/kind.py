"""Check, summarise and compare driving frames as documents of a workspace."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import NoReturn

from pydantic import ValidationError

from anchor_av.core.errors import DataError
from anchor_av.core.geometry import box_iou, centre, pixel_distance
from anchor_av.core.items import Xyxy
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.records import MAX_ELEMENTS, PANORAMA
from anchor_av.formats.keys import explain
from anchor_av.formats.values import shown
from anchor_av.studio.driving.folder import KIND
from anchor_av.studio.driving.sheets import Origin, Sheet, SheetElement
from anchor_av.studio.workspace.kind import Document, Finished, Flaw, RefusedError, Summary

# How far two people's versions of a frame agree. Each measure is the same either way round.

MEASURES = {
    "elements_matched": "Elements matched",
    "same_type": "Same type",
    "same_rank": "Same rank",
    "same_attributes": "Same attributes",
    "same_context": "Same context",
    "same_events": "Same events",
}
_LEAST_IOU = 0.5
# In pixels of a full panorama: the scorer's least and greatest distance for a point that is near.
_CLICK_TO_BOX, _CLICK_TO_CLICK = 15, 60
_CLASSES: dict[str, Callable[[str], object]] = {
    "location": lambda text: (
        (lane := vocabulary.lane_of(text)) and (vocabulary.direction_of(text), lane)
    ),
    "intention": vocabulary.behaviour_label,
    "state": vocabulary.behaviour_label,
    "content": vocabulary.content_label,
}


def compare(first: Sheet, second: Sheet) -> dict[str, float | None]:
    places = _paired(first, second)
    pairs = [(first.elements[a], second.elements[b]) for a, b in places]
    contexts = [
        [vocabulary.words(sheet.context.get(name, "")) for sheet in (first, second)]
        for name in vocabulary.CONTEXT
    ]
    attributes = [
        [_meaning(name, getattr(pick, name)) for pick in pair]
        for pair in pairs
        for name in vocabulary.ATTRIBUTES
    ]
    events = [set(sheet.events) for sheet in (first, second)]
    return {
        "elements_matched": _dice(len(pairs), len(first.elements) + len(second.elements)),
        "same_type": _share(len({vocabulary.fine_type(p.type) for p in two}) == 1 for two in pairs),
        "same_rank": _share(a == b for a, b in places),
        "same_attributes": _share(a == b for a, b in attributes if a or b),
        "same_context": _share(a == b for a, b in contexts if a or b),
        "same_events": _dice(len(events[0] & events[1]), sum(map(len, events))),
    }


def _paired(first: Sheet, second: Sheet) -> list[tuple[int, int]]:
    # By position alone: as many pairs as can be made, and of those the closest.
    from scipy.optimize import linear_sum_assignment

    if not (first.elements and second.elements):
        return []
    # Equally good pairings must not be chosen by who came first.
    if _boxes(first) > _boxes(second):
        return [(a, b) for b, a in _paired(second, first)]
    scale = first.origin.size[0] / PANORAMA[0]
    found = [[_closeness(a, b, scale) for b in _boxes(second)] for a in _boxes(first)]
    worth = [[0 if value is None else len(found) + value for value in row] for row in found]
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return [(int(a), int(b)) for a, b in zip(rows, columns, strict=True) if worth[a][b]]


def _boxes(sheet: Sheet) -> list[Xyxy]:
    return [_corners(pick) for pick in sheet.elements]


def _corners(pick: SheetElement) -> Xyxy:
    x, y, width, height = pick.box
    return x, y, x + width, y + height


def _closeness(one: Xyxy, other: Xyxy, scale: float) -> float | None:
    # From 0 to 1. None if they are not the same element.
    clicks = [box for box in (one, other) if box[:2] == box[2:]]
    if one == other:
        return 1.0
    if not clicks:
        return overlap if (overlap := box_iou(one, other)) >= _LEAST_IOU else None
    reach = scale * (_CLICK_TO_CLICK if len(clicks) == 2 else _CLICK_TO_BOX)
    if pixel_distance(clicks[0][:2], other if clicks[0] == one else one, (1, 1)) > reach:
        return None
    return 1 / (1 + math.dist(centre(one), centre(other)))


def _meaning(attribute: str, text: str) -> object:
    """Return its class, as the scorer reads it.

    Two texts that fit no class are not thereby the same.
    """
    found = _CLASSES[attribute](text)
    return vocabulary.words(text) if found in (None, "other") else found


def _dice(shared: int, total: int) -> float | None:
    return 2 * shared / total if total else None


def _share(agreements: Iterable[bool]) -> float | None:
    return fmean(found) if (found := list(agreements)) else None


_MAX_TITLE = 300
_MAX_PROBLEMS = 100
# Only their order matters: a frame's need is that of its gravest finding.
_FLAGGED, _FAULTY, _BARE, _BY_MODEL = 0.9, 0.6, 0.3, 0.1
_HAS_PROBLEMS = "It has problems that keep it from being finished"


def summarise(document: Document) -> Summary:
    try:
        sheet = Sheet.model_validate(document)
    except ValidationError as error:
        flaws = [Flaw(field="", message=message) for message in explain(error)[:_MAX_PROBLEMS]]
        return Summary("A damaged frame", "", (), _FAULTY, [_HAS_PROBLEMS], flaws, "")
    problems = list(_problems(sheet))[:_MAX_PROBLEMS]
    flags = [flag for flag in sheet.flags if not flag.settled]
    findings = [(_FLAGGED, f"Flagged: {flag.reason}") for flag in flags]
    findings += [(_FAULTY, problem["message"]) for problem in problems]
    if not sheet.origin.annotated:
        findings.append((_BARE, "It came without an annotation"))
    if sheet.origin.labelled_by == "model":
        findings.append((_BY_MODEL, "It has a model's labels"))
    if flags:
        problems.append(Flaw(field="flags", message="Settle each flag."))
    types = [pick.type for pick in sheet.elements if pick.type]
    texts = [
        getattr(pick, name)
        for pick in sheet.elements
        for name in ("type", *vocabulary.ATTRIBUTES, "implication")
    ]
    texts += [*sheet.context.values(), *sheet.events, sheet.reason, sheet.plan]
    title = " · ".join(filter(None, [", ".join(types) or "No elements", sheet.plan.strip()]))
    return Summary(
        title=title[:_MAX_TITLE],
        words="\n".join([*filter(None, texts), *(flag.reason for flag in flags)]),
        tags=[*(("flag", flag.tool) for flag in flags), *(("type", name) for name in types)],
        need=max((need for need, _ in findings), default=0.0),
        reasons=[reason for _, reason in findings],
        problems=problems,
        subject="",
    )


def _problems(sheet: Sheet) -> Iterator[Flaw]:
    if (over := len(sheet.elements) - MAX_ELEMENTS) > 0:
        message = f"A frame has at most {MAX_ELEMENTS} elements. Delete {over}."
        yield Flaw(field="elements", message=message)
    for index, pick in enumerate(sheet.elements):
        field = f"elements[{index}]"
        if not (pick.type.strip() and pick.category.strip()):
            yield Flaw(field=field, message=f"Element {index + 1} needs a type.")
        try:
            pick.element(sheet.origin.size)
        except ValueError:
            yield Flaw(field=field, message=f"Element {index + 1} is damaged. Delete it.")
    for name in sheet.context.keys() - vocabulary.CONTEXT.keys():
        yield Flaw(field="context", message=f"{shown(name)} is no part of the context.")
    for name in set(sheet.events) - set(vocabulary.EVENTS):
        yield Flaw(field="events", message=f"{shown(name)} is not one of the events.")


_NOT_WRITTEN_HERE = "Frames are not made in the studio. Add them with `anchor drive import`."


class FrameKind:
    name = KIND
    fixed: tuple[str, ...] = ("version", "origin")
    measures: Mapping[str, str] = MEASURES
    formats: tuple[str, ...] = ("native",)
    verified = False

    def summarise(self, document: Document) -> Summary:
        return summarise(document)

    def misfits(self, document: Document, media: str) -> list[Flaw]:
        try:
            drawn_on = Origin.model_validate(document.get("origin")).size
            size = read_sample(Path(media).parent).size
        except (DataError, ValueError):
            # The work is good all the same, and an export says what it cannot read.
            return []
        message = f"Its panorama is no longer {drawn_on[0]} x {drawn_on[1]}. Put that one back."
        return [] if size == drawn_on else [Flaw(field="", message=message)]

    def blank(self, id: str, media: str) -> NoReturn:
        raise RefusedError(_NOT_WRITTEN_HERE)

    def unanswered(self, document: Document) -> NoReturn:
        raise RefusedError(_NOT_WRITTEN_HERE)

    def compare(self, first: Document, second: Document) -> dict[str, float | None]:
        return compare(Sheet.model_validate(first), Sheet.model_validate(second))

    def render(self, finished: Iterable[Finished], format: str, folder: Path | None) -> NoReturn:
        raise RefusedError("Frames are folders, not a file. Use `anchor export WORKSPACE -o DIR`.")


FRAMES = FrameKind()
