"""The parts of an item that cannot be resolved without its media, kept in `extra["pending"]`.

They are stored in the item, as `pixel_boxes` are, so that an item imported without its media is
completed when it is read with it.
"""

from typing import Annotated, Any

from pydantic import Field, ValidationError

from anchor_av.core.items import Item, Record
from anchor_av.core.spans import Span

_KEY = "pending"
_Time = Annotated[float, Field(ge=0)]


class Uncut(Record):
    """The longer file that the item's clip was cut from, with the item's times on its clock."""

    media: str
    segment: tuple[_Time, _Time]
    # The spans of the item's one reference step.
    spans: tuple[tuple[_Time, _Time], ...] = ()


class LeadUp(Record):
    """A segment that ends with a numbered frame."""

    frame: _Time
    seconds: float = Field(gt=0)

    def segment(self, fps: float) -> Span:
        end = (self.frame + 1) / fps
        return round(max(0.0, end - self.seconds), 6), round(end, 6)


class Pending(Record):
    # The stem of a subtitle file, which need not exist.
    subtitles: str | None = None
    # The time in that file at which the media starts.
    subtitles_from: float = 0.0
    # Shown if the clip itself is not found.
    uncut: Uncut | None = None
    lead_up: LeadUp | None = None

    def added_to(self, extra: dict[str, Any]) -> dict[str, Any]:
        """Return `extra` with this as its `pending` entry, or with none if nothing is pending."""
        rest = {key: value for key, value in extra.items() if key != _KEY}
        waiting = self.model_dump(mode="json", exclude_defaults=True)
        return rest | {_KEY: waiting} if waiting else rest


def pending_of(item: Item) -> Pending | None:
    """Return what is pending, or None, also if `pending` is a field of someone else's data."""
    if not isinstance(item.extra.get(_KEY), dict):
        return None
    try:
        return Pending.model_validate(item.extra[_KEY])
    except ValidationError:
        return None


def settled(item: Item, part: str, **changes: Any) -> Item:
    """Return the item with these changes, and with `part` no longer pending."""
    pending = pending_of(item)
    assert pending is not None
    cleared = {part: None, **({"subtitles_from": 0.0} if part == "subtitles" else {})}
    extra = pending.model_copy(update=cleared).added_to(item.extra)
    return item.model_copy(update=changes | {"extra": extra})


def in_uncut(item: Item, uncut: Uncut) -> Item:
    """Return the item as a segment of the uncut file.

    The model's clock starts with the segment, so that it reads the same in either file.
    """
    steps = tuple(step.model_copy(update={"spans": uncut.spans}) for step in item.reference)
    return settled(
        item, "uncut", media=uncut.media, segment=uncut.segment, clock="segment", reference=steps
    )
