"""Convert a frame's annotation to and from a sheet, the form in which people edit it.

An element's rank is its place in the list, and flags name elements by key, so that neither can
fall out of step when elements are moved or deleted.
"""

import json
import zlib
from base64 import b64decode, b64encode
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from anchor_av.core.geometry import Size
from anchor_av.core.items import Labeller, Record
from anchor_av.driving.data.annotations import MASK_EXTRA
from anchor_av.driving.data.masks import by_rank
from anchor_av.driving.records import Annotation, Element, ElementMask, Flag, Sample, Xywh

# A mask as a short text, since every save of a document sends all of it. The text is the run
# lengths, each less the one two before it, as little-endian 32-bit integers, compressed by zlib and
# written in base64. A browser can undo each step by itself.

_INTEGER = np.dtype("<i4")


def pack(mask: ElementMask) -> str:
    counts = np.array(mask.counts, _INTEGER)
    # Neighbouring columns are much alike, which leaves small numbers that repeat.
    counts[2:] -= counts[:-2].copy()
    return b64encode(zlib.compress(counts.tobytes())).decode()


def unpack(text: str, size: Size) -> ElementMask:
    """Raise `ValueError` unless it is a mask of this size."""
    pixels = size[0] * size[1]
    try:
        raw = zlib.decompressobj().decompress(b64decode(text), (pixels + 1) * _INTEGER.itemsize)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    counts = np.frombuffer(raw, _INTEGER).astype(np.int64)
    counts[::2], counts[1::2] = counts[::2].cumsum(), counts[1::2].cumsum()
    if counts.sum() != pixels or counts.min() < 0 or not counts[1::2].any():
        raise ValueError("The runs do not fill the picture.")
    return ElementMask(size=size, counts=tuple(counts.tolist()))


_TEXTS = ("location", "intention", "state", "content", "description", "implication")
_UNORDERED = Flag(tool="ranks", reason="The file's ranks are not 1, 2, 3. Check this order.")

_Side = Annotated[float, Field(ge=0)]


class SheetMask(Record):
    """A mask. It holds only while its element has the box that it was made for."""

    box: Xywh
    runs: str
    # Here and below, the source's unused fields, as JSON text: a browser rounds long integers.
    extra: str = ""


class SheetElement(Record):
    """An element. One that was only clicked has a box of no size at that pixel."""

    key: str
    category: str = ""
    type: str = ""
    box: tuple[float, float, _Side, _Side]
    mask: SheetMask | None = None
    location: str = ""
    intention: str = ""
    state: str = ""
    content: str = ""
    description: str = ""
    implication: str = ""
    extra: str = ""

    def element(self, size: Size, rank: int | None = None) -> Element:
        """Raise `ValueError` if its mask or its unused fields are damaged."""
        extra = _read(self.extra)
        mask: ElementMask | None = None
        if self.mask and self.mask.box == self.box:
            mask = unpack(self.mask.runs, size)
            extra |= {MASK_EXTRA: _read(self.mask.extra)}
        texts: dict[str, Any] = {name: getattr(self, name).strip() or None for name in _TEXTS}
        known = {"category": self.category, "type": self.type, "box": self.box, **texts}
        return Element(mask=mask, rank=rank, extra=extra, **known)


class SheetFlag(Record):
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
    elements: tuple[SheetElement, ...]
    reason: str
    plan: str
    flags: tuple[SheetFlag, ...]

    def annotation(self) -> Annotation:
        # Of a sheet that a person finished, which has no flag left.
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
            SheetFlag(tool=f.tool, reason=f.reason, element=keys.get(f.element)) for f in flags
        ),
    )


def _pick(element: Element, key: str) -> SheetElement:
    extra = dict(element.extra)
    of_mask = _written(extra.pop(MASK_EXTRA, {}))
    return SheetElement(
        key=key,
        category=element.category,
        type=element.type,
        box=element.box,
        mask=element.mask and SheetMask(box=element.box, runs=pack(element.mask), extra=of_mask),
        extra=_written(extra),
        **{name: getattr(element, name) or "" for name in _TEXTS},
    )


def _written(extra: dict[str, Any]) -> str:
    return json.dumps(extra) if extra else ""


def _read(text: str) -> dict[str, Any]:
    if not isinstance(fields := json.loads(text or "{}"), dict):
        raise ValueError("These are not fields.")
    return fields
