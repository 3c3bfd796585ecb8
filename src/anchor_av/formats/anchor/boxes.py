"""The boxes of a Vidat record, and the question that each belongs to."""

from collections.abc import Iterator, Sequence
from typing import Any

from anchor_av.core.items import PixelBox
from anchor_av.core.spans import Span
from anchor_av.formats.files.records import Source
from anchor_av.formats.keys import respell
from anchor_av.formats.values import as_text, finite, shown

# Frame indices count tenths of a second from the start of the video, whatever its own rate.
DEFAULT_RATE = 10.0
INSTANCES_PER_QUESTION = 1000
_BOX_KEYS = ("x", "y", "width", "height", "labelId", "instance")


def read_boxes(
    frames: Any, fps: Any, config: Any, segments: Sequence[Span | None], source: Source
) -> list[list[PixelBox]]:
    """The boxes of each question in time order. A segment of None is the whole video."""
    owned: list[list[PixelBox]] = [[] for _ in segments]
    if not frames or not segments:
        return owned
    if not isinstance(frames, dict):
        source.refuse(
            f"`objectAnnotationListMap` is {shown(frames)}. "
            "Write an object that maps each frame index to a list of boxes."
        )
        return owned
    rate = max(finite(fps) or 0.0, 0.0)
    boxes = _boxes(frames, rate or DEFAULT_RATE, _labels(config), source)
    numbered = _numbered_by_question(boxes, segments[0], from_editor=bool(rate or config))
    ownerless = 0
    for box in boxes:
        position = _position(box) if numbered else -1
        owners = [position] if 0 <= position < len(owned) else _showing(box.seconds, segments)
        ownerless += not owners
        for owner in owners:
            owned[owner].append(box)
    if ownerless:
        source.warn(
            f"{ownerless} of {len(boxes)} boxes lie outside every question's segment and were "
            "left out. Check `video.fps` and the questions' times."
        )
    return owned


def _labels(config: Any) -> dict[int, str]:
    listed = config.get("objectLabelData") if isinstance(config, dict) else None
    return {
        label["id"]: label["name"]
        for label in (listed if isinstance(listed, list) else ())
        if isinstance(label, dict)
        and isinstance(label.get("id"), int)
        and isinstance(label.get("name"), str)
    }


def _boxes(
    frames: dict[str, Any], rate: float, labels: dict[int, str], source: Source
) -> list[PixelBox]:
    boxes = []
    faulty = []
    for key, written in _take_each(frames):
        index = finite(key)
        box = None
        if index is not None and isinstance(written, dict):
            box = _box(respell(written, _BOX_KEYS, source), round(index / rate, 6), labels)
        if box:
            boxes.append(box)
        else:
            faulty.append(key)
    if faulty:
        source.warn(
            f"{len(faulty)} of {len(faulty) + len(boxes)} boxes were left out, the first at frame "
            f"{shown(faulty[0])}. Give each a frame index, and numbers for `x`, `y`, and a "
            "`width` and `height` above 0."
        )
    return sorted(boxes, key=lambda box: box.seconds)


def _take_each(frames: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Empties the map as it goes, so that a long video's boxes are not held twice."""
    for key in list(frames):
        listed = frames.pop(key) or []
        for written in listed if isinstance(listed, list) else [listed]:
            yield key, written


def _box(written: dict[str, Any], seconds: float, labels: dict[int, str]) -> PixelBox | None:
    x, y, width, height = (finite(written.get(key)) for key in _BOX_KEYS[:4])
    if x is None or y is None or width is None or height is None:
        return None
    label = written.get("labelId")
    label = as_text(labels.get(label, label) if isinstance(label, int) else label)
    instance = finite(written.get("instance"))
    try:
        return PixelBox(
            seconds,
            (x, y, x + width, y + height),
            label.strip() if isinstance(label, str) else "",
            None if instance is None else int(instance),
        )
    except ValueError:
        return None


def _position(box: PixelBox) -> int:
    return box.track // INSTANCES_PER_QUESTION if isinstance(box.track, int) else -1


def _numbered_by_question(boxes: list[PixelBox], first: Span | None, *, from_editor: bool) -> bool:
    """Whether the thousands of `instance` name the owning question, as they do in ANCHOR.

    Vidat itself numbers objects 0, 1, 2. So small numbers alone mean the first question only if the
    record has none of the editor's marks and all those boxes lie in that question's segment.
    """
    if any(_position(box) > 0 for box in boxes):
        return True
    return not from_editor and all(
        _showing(box.seconds, [first]) for box in boxes if _position(box) == 0
    )


def _showing(seconds: float, segments: Sequence[Span | None]) -> list[int]:
    """The questions that show a moment. A shared boundary goes to the one that starts there."""
    inside = [n for n, span in enumerate(segments) if not span or span[0] <= seconds < span[1]]
    return inside or [n for n, span in enumerate(segments) if span and span[1] == seconds]
