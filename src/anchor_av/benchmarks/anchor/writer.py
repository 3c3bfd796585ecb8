"""Items as ANCHOR's JSONL: a Vidat record for each media file."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.anchor.reader import (
    DEFAULT_RATE,
    INSTANCES_PER_QUESTION,
    QUESTION_KEYS,
    READER,
)
from anchor_av.benchmarks.anchor.texts import lettered, reference_text
from anchor_av.core.geometry import Size
from anchor_av.core.items import Item, PixelBox
from anchor_av.formats.attaching import TIME_SLACK_SECONDS, inspect
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.native import portable
from anchor_av.formats.writing import Losses, UnfitError, depends_on_clock, passed_on

_NO_PLACE = ("subtitles", "group", "tags")
# Where the reader keeps the source's own words, if it changed them.
_ORIGINALS = ("question", "answer", "gemini_analysis")
_ROUNDING = 1e-6


def anchor_text(items: Sequence[Item], folder: Path | None, losses: Losses) -> Iterator[str]:
    """Yield the lines of a file in `folder`."""
    by_media: dict[str, list[Item]] = {}
    for item in items:
        by_media.setdefault(item.media, []).append(item)
    for media, own in by_media.items():
        info = inspect(media)
        size = None if isinstance(info, str) else info.size
        written = list(losses.fitting(own, lambda item: (item, _entry(item, losses))))
        frames: dict[int, list[dict[str, Any]]] = {}
        for position, (item, _) in enumerate(written):
            for index, box in _boxes(item, position, size, losses):
                frames.setdefault(index, []).append(box)
        width, height = size or (0, 0)
        annotation = {
            "video": {"src": portable(media, folder), "width": width, "height": height},
            "keyframeList": sorted(frames),
            "objectAnnotationListMap": {str(index): frames[index] for index in sorted(frames)},
            "actionAnnotationList": [entry for _, entry in written],
        }
        if written:
            yield json.dumps({"version": "2.0.0", "annotation": annotation}) + "\n"


def _entry(item: Item, losses: Losses) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "question": lettered(item.question, item.options),
        "answer": item.answer,
    }
    if item.segment:
        entry["start"], entry["end"] = item.segment
    if item.trace or item.reference:
        entry["gemini_analysis"] = reference_text(item)
    originals = {key: item.extra[key] for key in _ORIGINALS if key in item.extra}
    if item.trace or item.reference:
        originals.pop("gemini_analysis", None)
    if not _read_back(entry | originals, item):
        originals = {}
    entry |= originals
    if not (read := _read_back(entry, item)):
        raise UnfitError("Options go in the question's text, and these would not read back.")
    entry["item_id"] = item.id
    if item.clock == "segment":
        entry["clock"] = "segment"
    if item.clock == "segment" and depends_on_clock(item):
        losses.note(item, "Its times count from the segment, which only our own key `clock` says.")
    _note(item, read, losses)
    return entry | passed_on(item, (*QUESTION_KEYS, "item_id"), originals, losses)


def _read_back(entry: dict[str, Any], item: Item) -> Item | None:
    """Return the entry as our reader takes it, if that is the item's question."""
    record = {"videoID": item.media, "QAs": [entry]}
    for found in READER.read(SourceRecord(record, "", 0)):
        read = found.item
        if (read.question, read.options, read.answer) == (item.question, item.options, item.answer):
            return read
    return None


def _note(item: Item, read: Item, losses: Losses) -> None:
    losses.drop(item, _NO_PLACE)
    if read.id != item.id:
        losses.note(item, "ANCHOR has no ids, so the id is kept as `item_id`.")
    labellers = {item.labelled_by, *(step.labelled_by for step in item.reference)}
    if labellers - {None, "model"}:
        losses.note(item, "`labelled_by` is not written, and reads back as `model`.")
    steps = [
        [
            step.model_dump(exclude={"boxes", "labelled_by", "alternatives"})
            for step in one.reference
        ]
        for one in (item, read)
    ]
    if steps[0] != steps[1]:
        losses.note(item, "The reference is written as a text, which reads back as other steps.")
    if any(step.alternatives for step in item.reference):
        losses.note(
            item, "A step's `alternatives` are not written: the format has no place for them."
        )
    if any(step.boxes for step in item.reference):
        losses.note(item, "Boxes belong to no step there, so each holds only around its moment.")


def _boxes(
    item: Item, position: int, size: Size | None, losses: Losses
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each box with its frame index. The thousands of `instance` name the question."""
    start, end = item.segment or (0.0, math.inf)
    changes: dict[str, None] = {}
    boxes = _in_pixels(item, size, losses)
    placed: dict[tuple[int, int], list[PixelBox]] = {}
    for box, number in zip(boxes, _numbers(boxes, position), strict=True):
        near = round(box.seconds * DEFAULT_RATE)
        indices = [n for n in (near, near + 1, near - 1) if start <= n / DEFAULT_RATE <= end]
        inside = start - TIME_SLACK_SECONDS <= box.seconds <= end
        if inside and indices and number < INSTANCES_PER_QUESTION:
            placed.setdefault((indices[0], number), []).append(box)
        else:
            changes["Boxes outside the segment, or past 1,000 tracks, are not written."] = None
    for index, number, box in _one_moment_each(placed, changes):
        corners = _whole(box, size)
        instance = position * INSTANCES_PER_QUESTION + number
        if abs(index / DEFAULT_RATE - box.seconds) > _ROUNDING:
            changes["Boxes are moved to the nearest tenth of a second in the segment."] = None
        if any(abs(a - b) > 0.01 for a, b in zip(corners, box.xyxy, strict=True)):
            changes["Boxes are rounded to whole pixels."] = None
        if box.track not in (None, instance):
            changes["Tracks are renumbered."] = None
        x1, y1, x2, y2 = corners
        place = {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1}
        yield index, place | {"labelId": box.label, "instance": instance, "score": None}
    for change in changes:
        losses.note(item, change)


def _one_moment_each(
    placed: dict[tuple[int, int], list[PixelBox]], changes: dict[str, None]
) -> Iterator[tuple[int, int, PixelBox]]:
    """Yield a track's boxes of one moment for each frame index.

    ANCHOR's own lie exactly on an index. One beside it is a later correction, and so it wins.
    """
    for (index, number), boxes in placed.items():
        distances = {box.seconds: abs(box.seconds - index / DEFAULT_RATE) for box in boxes}
        *_, kept = min((far <= _ROUNDING, far, seconds) for seconds, far in distances.items())
        if len(distances) > 1:
            changes["Of a track's key frames within a tenth of a second, one is written."] = None
        yield from ((index, number, box) for box in boxes if box.seconds == kept)


def _in_pixels(item: Item, size: Size | None, losses: Losses) -> list[PixelBox]:
    boxes = [*item.boxes, *(box for step in item.reference for box in step.boxes)]
    if size is None:
        if boxes:
            losses.note(
                item, "Boxes are not written: pixels need the picture's size. Give --media."
            )
        return list(item.pixel_boxes)
    (width, height), scaled = size, list(item.pixel_boxes)
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        xyxy = (x1 * width, y1 * height, x2 * width, y2 * height)
        scaled.append(PixelBox(box.seconds, xyxy, box.label, box.track))
    return scaled


def _numbers(boxes: Sequence[PixelBox], position: int) -> list[int]:
    """Return each box's track within its question.

    Without one, a label makes a track, as in scoring.
    """
    first = position * INSTANCES_PER_QUESTION
    own = [box.track - first for box in boxes if isinstance(box.track, int)]
    if len(own) == len(boxes) and all(0 <= number < INSTANCES_PER_QUESTION for number in own):
        return own
    tracks: dict[object, int] = {}
    alike: Counter[tuple[float, str]] = Counter()
    numbers = []
    for box in boxes:
        alike[box.seconds, box.label] += box.track is None
        name = (box.label, alike[box.seconds, box.label]) if box.track is None else box.track
        numbers.append(tracks.setdefault(name, len(tracks)))
    return numbers


def _whole(box: PixelBox, size: Size | None) -> tuple[int, int, int, int]:
    # At least a pixel each way, without leaving the picture for that.
    x1, y1, x2, y2 = (round(corner) for corner in box.xyxy)
    if size:
        x1, y1 = x1 - (x1 == x2 == size[0]), y1 - (y1 == y2 == size[1])
    return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)
