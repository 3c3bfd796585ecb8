"""Joining items to their media, and checking them against its length, picture and sound.

Joining makes paths absolute, resolves what is pending, scales pixel boxes, and cuts segments that
run past the end of the file.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from anchor_av.core.errors import DataError, MediaError, Problem
from anchor_av.core.geometry import Size
from anchor_av.core.items import Box, Item, Line, PixelBox
from anchor_av.core.references import variants_of
from anchor_av.core.spans import Span
from anchor_av.formats.locate import Finder, Location, file_name
from anchor_av.formats.pending import Pending, in_uncut, pending_of, settled
from anchor_av.formats.reader import Entry
from anchor_av.formats.subtitles import SUFFIXES, read_subtitles

if TYPE_CHECKING:
    from anchor_av.media.probe import MediaInfo


# Subtitles are looked for here, from the data file's folder and from the video's.
_SUBTITLE_FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")

# Containers, tracks and labellers disagree about the last frame or two.
TIME_SLACK_SECONDS = 0.1
# How far rounding can take a box out of the picture: whichever is larger.
_SLACK_SHARE = 0.02
_SLACK_PIXELS = 2


class _PendingResolver:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._frame_rate = cache(_frame_rate)
        self._subtitles: dict[str, tuple[Line, ...] | None] = {}

    def resolve(
        self, item: Item, pending: Pending, location: Location
    ) -> tuple[Item, Location, list[str]]:
        """Return the item, its media's location and warnings. What is not found stays pending."""
        warnings: list[str] = []
        if pending.uncut and location.path:
            item = settled(item, "uncut")
        elif pending.uncut and (whole := self._finder.find(pending.uncut.media)).path:
            item, location = in_uncut(item, pending.uncut), whole
        if pending.lead_up and location.path:
            try:
                segment = pending.lead_up.segment(self._frame_rate(location.path))
                item = settled(item, "lead_up", segment=segment)
            except MediaError as error:
                location = Location(None, str(error))
        if name := pending.subtitles:
            if name not in self._subtitles:
                self._subtitles[name] = self._read(name, location.path, warnings)
            if (lines := self._subtitles[name]) is not None:
                item = settled(item, "subtitles", subtitles=_from(lines, pending.subtitles_from))
        return item, location, warnings

    def _read(self, name: str, video: str | None, warnings: list[str]) -> tuple[Line, ...] | None:
        starts = [Path(), *([Path(video).parent] if video else [])]
        near = (start / folder for start in starts for folder in _SUBTITLE_FOLDERS)
        places = [str(folder / f"{name}{suffix}") for folder in near for suffix in SUFFIXES]
        found = (self._finder.find(place).path for place in places)
        if (path := next(filter(None, found), None)) is None:
            return None
        problems: list[Problem] = []
        try:
            lines = read_subtitles(Path(path), problems)
        except DataError as error:
            lines, problems = None, list(error.problems)
        warnings += (f"in its subtitles, {problem}" for problem in problems)
        return lines


def _from(lines: tuple[Line, ...], start: float) -> tuple[Line, ...]:
    """Return the lines on a clock that begins at `start`."""
    later = (line for line in lines if line.end >= start)
    moved = (Line(start=max(0, a.start - start), end=a.end - start, text=a.text) for a in later)
    return tuple(moved) if start else lines


def inspect(path: str) -> "MediaInfo | str":
    """Probe a media file, or return why it cannot be read."""
    from anchor_av.media.probe import probe  # Loads the decoder, which most reading never needs.

    try:
        return probe(Path(path))
    except MediaError as error:
        return str(error)


def late_start(item: Item, info: "MediaInfo") -> str | None:
    """Return an error message if the item's segment starts after the end of its media."""
    if info.kind == "image" or item.segment is None or item.segment[0] < info.duration:
        return None
    return (
        f"the segment starts at {item.segment[0]:g} s, but {_lasts(item, info)}. "
        "Fix the segment or the media path."
    )


def doubts(item: Item, info: "MediaInfo") -> Iterator[str]:
    """Yield a warning for each way in which an item disagrees with its media, but can be asked."""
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
        yield from _time_warnings(item, info, spans + [(box.seconds, box.seconds) for box in boxes])


class Attacher:
    """Joins the entries of one data file to their media, adding to `problems` as it goes."""

    def __init__(self, path: Path, problems: list[Problem], *, cut_segments: bool) -> None:
        self._path = path
        self._problems = problems
        self._cut_segments = cut_segments
        # Item id to the reason why its media cannot be read.
        self.unavailable: dict[str, str] = {}

    def attach(self, entries: list[Entry], media: Path | None) -> None:
        """Replace each entry in place, so that its pixel boxes are freed as they are scaled."""
        folder = self._path if self._path.is_dir() else self._path.parent
        # A benchmark's folder is searched whole, as nothing says where in it the videos lie.
        finder = Finder(folder, media or (folder if folder == self._path else None))
        found = finder.locate(entry.item.media for entry in entries)
        resolver = _PendingResolver(finder)
        by_file = defaultdict(list)
        for index, entry in enumerate(entries):
            location = found[entry.item.media]
            if pending := pending_of(entry.item):
                item, location, warnings = resolver.resolve(entry.item, pending, location)
                entries[index] = entry = replace(entry, item=item)
                for warning in warnings:
                    self._report(entry, warning, "warning")
            if location.note:
                self._report(entry, location.note, "warning" if location.path else "media")
            by_file[location.path, location.path or entry.item.media].append(index)
        for (path, _), indices in by_file.items():
            fitted = self._fit([entries[index] for index in indices], path)
            for index, entry in zip(indices, fitted, strict=True):
                entries[index] = entry

    def _report(self, entry: Entry, message: str, severity: Literal["media", "warning"]) -> None:
        self._problems.append(Problem(entry.file or str(self._path), entry.line, message, severity))
        if severity == "media":
            self.unavailable[entry.item.id] = message

    def _needs_probe(self, entry: Entry) -> bool:
        unscaled = entry.item.pixel_boxes and not entry.size
        return bool(unscaled or (self._cut_segments and entry.item.segment))

    def _fit(self, entries: list[Entry], path: str | None) -> Iterator[Entry]:
        """Yield the entries of one media file fitted to it. It is opened only if they need it."""
        size, duration = None, None
        if path and any(self._needs_probe(entry) for entry in entries):
            info = inspect(path)
            if isinstance(info, str):
                for entry in entries:
                    self._report(entry, info, "media")
            else:
                size, duration = info.size, info.duration
        mismatch = _size_mismatch(entries, size)
        for entry in entries:
            changes: dict[str, Any] = {"media": path} if path else {}
            if self._cut_segments and duration:
                changes |= self._cut(entry, duration)
            if entry.item.pixel_boxes and (drawn_on := entry.size or size):
                changes |= self._scale(entry, drawn_on, mismatch)
            yield replace(entry, item=entry.item.model_copy(update=changes)) if changes else entry

    def _cut(self, entry: Entry, duration: float) -> dict[str, Any]:
        segment = entry.item.segment
        if segment is None or not segment[0] < duration < segment[1]:
            return {}
        if segment[1] > duration + TIME_SLACK_SECONDS:
            message = (
                f"the segment ends at {segment[1]:g} s, but {file_name(entry.item.media)} lasts "
                f"{round(duration, 2):g} s, so it was cut there. Check that the file is complete."
            )
            self._report(entry, message, "warning")
        return {"segment": (segment[0], duration)}

    def _scale(self, entry: Entry, size: Size, mismatch: str | None) -> dict[str, Any]:
        if mismatch:
            self._report(entry, mismatch, "warning")
            return {}
        item = entry.item
        boxes = tuple(_scale_boxes(item.pixel_boxes, size))
        if lost := len(item.pixel_boxes) - len(boxes):
            message = (
                f"{lost} of {len(item.pixel_boxes)} boxes lie just outside the picture and were "
                "left out. Move them into it."
            )
            self._report(entry, message, "warning")
        return {"boxes": item.boxes + boxes, "pixel_boxes": ()}


def _frame_rate(path: str) -> float:
    from anchor_av.media.source import open_source  # Loads the decoder.

    with open_source(Path(path)) as source:
        rate = source.video.average_rate if source.video else None
    if not rate:
        raise MediaError(f"{path} has no frame rate to number its frames by. Use the original.")
    return float(rate)


def _box_outside(boxes: Sequence[PixelBox], size: Size) -> PixelBox | None:
    """Return a box that lies further outside a picture of this size than rounding explains."""
    slack_x, slack_y = (max(_SLACK_PIXELS, side * _SLACK_SHARE) for side in size)
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        if x1 < -slack_x or y1 < -slack_y or x2 > size[0] + slack_x or y2 > size[1] + slack_y:
            return box
    return None


def _scale_boxes(boxes: Sequence[PixelBox], size: Size) -> Iterator[Box]:
    """Yield the boxes in 0..1, clipped to the picture. One with no area left is dropped."""
    width, height = size
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        x1, x2 = max(0.0, x1 / width), min(1.0, x2 / width)
        y1, y2 = max(0.0, y1 / height), min(1.0, y2 / height)
        if x2 > x1 and y2 > y1:
            yield Box(seconds=box.seconds, xyxy=(x1, y1, x2, y2), label=box.label, track=box.track)


def _time_warnings(item: Item, info: "MediaInfo", evidence: list[Span]) -> Iterator[str]:
    if item.segment and item.segment[1] > info.duration + TIME_SLACK_SECONDS:
        yield (
            f"the segment ends at {item.segment[1]:g} s, but {_lasts(item, info)}, so it is shown "
            "to its end. Fix the segment or the media path."
        )
    if late := [span for span in evidence if _exceeds(span, (0, info.duration))]:
        yield (
            f"evidence ends at {max(end for _, end in late):g} s, but {_lasts(item, info)}. "
            "Fix the time or the media path."
        )
    if item.segment and (outside := [span for span in evidence if _exceeds(span, item.segment)]):
        start, end = outside[0]
        when = f"{start:g} s" if start == end else f"{start:g}-{end:g} s"
        yield (
            f"evidence at {when} goes outside the segment, {item.segment[0]:g}-"
            f"{item.segment[1]:g} s, which is all that a model sees. Count times from the start "
            "of the file, or widen the segment."
        )


def _exceeds(span: Span, bounds: Span) -> bool:
    """Return whether a span goes past the bounds, unless by rounding to a whole second."""
    early = span[0] < bounds[0] - TIME_SLACK_SECONDS and span[0] != math.floor(bounds[0])
    late = span[1] > bounds[1] + TIME_SLACK_SECONDS and span[1] != math.ceil(bounds[1])
    return early or late


def _lasts(item: Item, info: "MediaInfo") -> str:
    return f"{file_name(item.media)} lasts {round(info.duration, 2):g} s"


def _size_mismatch(entries: list[Entry], probed: Size | None) -> str | None:
    """Return why a file's pixel boxes cannot be scaled. A wrong size for one is so for all."""
    for entry in entries:
        size = entry.size or probed
        if size and (box := _box_outside(entry.item.pixel_boxes, size)):
            corners = ", ".join(f"{corner:g}" for corner in box.xyxy)
            return (
                f"a box at {box.seconds:g} s has corners [{corners}], but "
                f"{file_name(entry.item.media)} is {size[0]}x{size[1]}, so it is probably not at "
                "its native size. Its boxes stay in `pixel_boxes` and are not scored. "
                "Use the original file."
            )
    return None
