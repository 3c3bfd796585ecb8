"""Items against the facts of their media: its length, its picture and its sound."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from anchor_av.core.errors import MediaError
from anchor_av.core.geometry import Size
from anchor_av.core.items import Box, Item, PixelBox
from anchor_av.core.references import variants_of
from anchor_av.core.spans import Span
from anchor_av.formats.locate import file_name

if TYPE_CHECKING:
    from anchor_av.media.probe import MediaInfo

# Containers, tracks and labellers disagree about the last frame or two.
TIME_SLACK_SECONDS = 0.1
# How far rounding can take a box out of the picture: whichever is larger.
_SLACK_SHARE = 0.02
_SLACK_PIXELS = 2


def inspect(path: str) -> "MediaInfo | str":
    """The facts of a media file, or why it cannot be read."""
    from anchor_av.media.probe import probe  # Loads the decoder, which most reading never needs.

    try:
        return probe(Path(path))
    except MediaError as error:
        return str(error)


def stray_box(boxes: Sequence[PixelBox], size: Size) -> PixelBox | None:
    """A box that is further out of a picture of this size than rounding explains."""
    slack_x, slack_y = (max(_SLACK_PIXELS, side * _SLACK_SHARE) for side in size)
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        if x1 < -slack_x or y1 < -slack_y or x2 > size[0] + slack_x or y2 > size[1] + slack_y:
            return box
    return None


def scale_boxes(boxes: Sequence[PixelBox], size: Size) -> Iterator[Box]:
    """The boxes in 0..1, clipped to the picture. One that lies wholly on its edge is left out."""
    width, height = size
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        x1, x2 = max(0.0, x1 / width), min(1.0, x2 / width)
        y1, y2 = max(0.0, y1 / height), min(1.0, y2 / height)
        if x2 > x1 and y2 > y1:
            yield Box(seconds=box.seconds, xyxy=(x1, y1, x2, y2), label=box.label, track=box.track)


def late_start(item: Item, info: "MediaInfo") -> str | None:
    """Why nothing of the item's segment can be shown, if so."""
    if info.kind == "image" or item.segment is None or item.segment[0] < info.duration:
        return None
    return (
        f"the segment starts at {item.segment[0]:g} s, but {_lasts(item, info)}. "
        "Fix the segment or the media path."
    )


def doubts(item: Item, info: "MediaInfo") -> Iterator[str]:
    """What the item says that its media does not bear out, though it can still be asked."""
    name = file_name(item.media)
    steps = [variant for step in item.reference for variant in variants_of(step)]
    boxes = [*item.boxes, *(box for step in steps for box in step.boxes)]
    if info.size is None and (boxes or item.pixel_boxes):
        yield f"there are boxes, but {name} has no picture. Fix the boxes or the media path."
    heard = any(step.cue == "audio" and (step.spans or step.quote) for step in steps)
    if not info.has_sound and heard:
        yield (
            f"there is audio evidence, but {name} has no sound track. "
            "Fix the reference, or use a copy of the file with sound."
        )
    if not info.has_sound and item.question_in_media:
        yield (
            f"the question is said to be spoken, but {name} has no sound track. "
            "Remove `question_in_media`, or use a copy of the file with sound."
        )
    if info.kind != "image":
        spans = [span for step in steps for span in step.spans]
        yield from _time_doubts(item, info, spans + [(box.seconds, box.seconds) for box in boxes])


def _time_doubts(item: Item, info: "MediaInfo", evidence: list[Span]) -> Iterator[str]:
    if item.segment and item.segment[1] > info.duration + TIME_SLACK_SECONDS:
        yield (
            f"the segment ends at {item.segment[1]:g} s, but {_lasts(item, info)}, so it is shown "
            "to its end. Fix the segment or the media path."
        )
    if late := [span for span in evidence if _leaves(span, (0, info.duration))]:
        yield (
            f"evidence ends at {max(end for _, end in late):g} s, but {_lasts(item, info)}. "
            "Fix the time or the media path."
        )
    if item.segment and (outside := [span for span in evidence if _leaves(span, item.segment)]):
        start, end = outside[0]
        when = f"{start:g} s" if start == end else f"{start:g}-{end:g} s"
        yield (
            f"evidence at {when} goes outside the segment, {item.segment[0]:g}-"
            f"{item.segment[1]:g} s, which is all that a model sees. Count times from the start "
            "of the file, or widen the segment."
        )


def _leaves(span: Span, bounds: Span) -> bool:
    """A bound that was rounded outwards to a whole second is still that bound."""
    early = span[0] < bounds[0] - TIME_SLACK_SECONDS and span[0] != math.floor(bounds[0])
    late = span[1] > bounds[1] + TIME_SLACK_SECONDS and span[1] != math.ceil(bounds[1])
    return early or late


def _lasts(item: Item, info: "MediaInfo") -> str:
    return f"{file_name(item.media)} lasts {round(info.duration, 2):g} s"
