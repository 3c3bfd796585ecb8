"""A sheet: one frame's annotation in the form in which people edit it.

An element's rank is its place in the list, and flags name elements by key, so that neither can
fall out of step when elements are moved or deleted.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from anchor_av.core.geometry import Size
from anchor_av.core.items import Labeller, Record
from anchor_av.driving.data.annotation_files import MASK_EXTRA
from anchor_av.driving.elements import by_rank
from anchor_av.driving.records import Annotation, Element, Flag, Mask, Sample, Xywh
from anchor_av.driving.refining.packing import pack, unpack

_TEXTS = ("location", "intention", "state", "content", "description", "implication")
_UNORDERED = Flag(tool="ranks", reason="The file's ranks are not 1, 2, 3. Check this order.")

_Side = Annotated[float, Field(ge=0)]


class Outline(Record):
    """A mask. It holds only while its element has the box that it was made for."""

    box: Xywh
    runs: str
    # Here and below, the source's unused fields, as JSON text: a browser rounds long integers.
    extra: str = ""


class Pick(Record):
    """An element. One that was only clicked has a box of no size at that pixel."""

    key: str
    category: str = ""
    type: str = ""
    box: tuple[float, float, _Side, _Side]
    mask: Outline | None = None
    location: str = ""
    intention: str = ""
    state: str = ""
    content: str = ""
    description: str = ""
    implication: str = ""
    extra: str = ""

    def element(self, size: Size, rank: int | None = None) -> Element:
        """Raises `ValueError` if its mask or its unused fields are damaged."""
        extra = _read(self.extra)
        mask: Mask | None = None
        if self.mask and self.mask.box == self.box:
            mask = unpack(self.mask.runs, size)
            extra |= {MASK_EXTRA: _read(self.mask.extra)}
        texts: dict[str, Any] = {name: getattr(self, name).strip() or None for name in _TEXTS}
        known = {"category": self.category, "type": self.type, "box": self.box, **texts}
        return Element(mask=mask, rank=rank, extra=extra, **known)


class Doubt(Record):
    """A tool's flag. `element` is a key."""

    tool: str
    reason: str
    element: str | None = None
    settled: bool = False


class Origin(Record):
    """What no edit changes."""

    # The frame's folder within its data set.
    place: tuple[str, ...]
    size: Size
    annotated: bool
    labelled_by: Labeller | None
    # The plan, if it was rewritten to fit the trajectory.
    repaired_plan: str | None
    extra: str


class Sheet(Record):
    version: Literal[1] = 1
    origin: Origin
    context: dict[str, str]
    events: tuple[str, ...]
    elements: tuple[Pick, ...]
    reason: str
    plan: str
    flags: tuple[Doubt, ...]

    def annotation(self) -> Annotation:
        """Of a sheet that a person finished, which has no flag left."""
        plan = self.plan.strip() or None
        return Annotation(
            context={name: text for name, value in self.context.items() if (text := value.strip())},
            events=self.events,
            elements=tuple(
                pick.element(self.origin.size, rank) for rank, pick in enumerate(self.elements, 1)
            ),
            reason=self.reason.strip() or None,
            plan=plan,
            plan_repaired=plan is not None and plan == self.origin.repaired_plan,
            labelled_by="human",
            extra=_read(self.origin.extra),
        )


def sheet_of(sample: Sample, place: tuple[str, ...]) -> Sheet:
    annotation = sample.annotation or Annotation()
    elements, flags = annotation.elements, annotation.flags
    order = by_rank(elements)
    ranks = [elements[index].rank for index in order]
    if len(ranks) > 1 and (None in ranks or len(set(ranks)) < len(ranks)):
        flags += (_UNORDERED,)
    extra = dict(annotation.extra)
    if MASK_EXTRA in extra:
        # A mask that fits no element now might be joined, unseen, to one that a person adds.
        extra[MASK_EXTRA] = {k: v for k, v in extra[MASK_EXTRA].items() if k != "annotations"}
    keys: dict[int | None, str] = {index: str(index) for index in order}
    return Sheet(
        origin=Origin(
            place=place,
            size=sample.size,
            annotated=sample.annotation is not None,
            labelled_by=annotation.labelled_by,
            repaired_plan=annotation.plan if annotation.plan_repaired else None,
            extra=_written(extra),
        ),
        context=annotation.context,
        events=annotation.events,
        elements=tuple(_pick(elements[index], keys[index]) for index in order),
        reason=annotation.reason or "",
        plan=annotation.plan or "",
        flags=tuple(
            Doubt(tool=f.tool, reason=f.reason, element=keys.get(f.element)) for f in flags
        ),
    )


def _pick(element: Element, key: str) -> Pick:
    extra = dict(element.extra)
    of_mask = _written(extra.pop(MASK_EXTRA, {}))
    return Pick(
        key=key,
        category=element.category,
        type=element.type,
        box=element.box,
        mask=element.mask and Outline(box=element.box, runs=pack(element.mask), extra=of_mask),
        extra=_written(extra),
        **{name: getattr(element, name) or "" for name in _TEXTS},
    )


def _written(extra: dict[str, Any]) -> str:
    return json.dumps(extra) if extra else ""


def _read(text: str) -> dict[str, Any]:
    if not isinstance(fields := json.loads(text or "{}"), dict):
        raise ValueError("These are not fields.")
    return fields
