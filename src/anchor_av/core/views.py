"""The view: what of a media file a model is to be shown, and how it is altered first."""

from anchor_av.core.geometry import WHOLE_FRAME, boxes_at
from anchor_av.core.items import Box, Record, Xyxy
from anchor_av.core.spans import Span


class Region(Record):
    """A part of the picture over time.

    With `spans`, it is the `boxes` as key frames during them, or the whole frame if there are none.
    Without, each box holds for `reach` seconds on either side of its own moment.
    """

    spans: tuple[Span, ...] = ()
    boxes: tuple[Box, ...] = ()
    reach: float = 0.0

    def at(self, seconds: float) -> list[Xyxy]:
        # The frame at a span's very end is often the first of the next shot.
        if self.spans and not any(start <= seconds < end for start, end in self.spans):
            return []
        return (
            boxes_at(self.boxes, self.spans, seconds, self.reach) if self.boxes else [WHOLE_FRAME]
        )


class Mask(Record):
    """Regions to paint grey and sound to silence; with `keep`, all but those."""

    regions: tuple[Region, ...] = ()
    sound: tuple[Span, ...] = ()
    keep: bool = False


class Paint(Record):
    """What is done to one frame."""

    outlined: tuple[Xyxy, ...] = ()
    hidden: tuple[Xyxy, ...] = ()
    # All that stays visible; None leaves the frame as it is.
    kept: tuple[Xyxy, ...] | None = None


class Soundtrack(Record):
    """Other sound for a view: the `window` of the file with this digest, looped from `offset`."""

    digest: str
    window: Span
    offset: float = 0.0


class Example(Record):
    """A solved item to present first: the `window` of the file with this digest."""

    digest: str
    window: Span
    # None if it is spoken.
    question: str | None
    options: tuple[str, ...]
    answer: str


class View(Record):
    """A recipe that is complete before anything is decoded, so it can serve as a key."""

    window: Span
    pictures: bool
    sound: bool
    outlines: tuple[Region, ...] = ()
    # Moves each outline elsewhere in the frame, by this seed.
    scatter_seed: int | None = None
    mask: Mask | None = None
    shuffle_seed: int | None = None
    soundtrack: Soundtrack | None = None
    example: Example | None = None
    # The key of the user's function that then changes the frames and the sound.
    change: str | None = None
