"""Entries joined to their media: paths made absolute, pixels scaled, loose ends cut."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from anchor_av.core.errors import Problem
from anchor_av.core.geometry import Size
from anchor_av.formats.completing import Completer
from anchor_av.formats.fitting import TIME_SLACK_SECONDS, inspect, scale_boxes, stray_box
from anchor_av.formats.locate import Finder, file_name
from anchor_av.formats.pending import pending_of
from anchor_av.formats.reader import Entry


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
        completer = Completer(finder)
        by_file = defaultdict(list)
        for index, entry in enumerate(entries):
            location = found[entry.item.media]
            if pending := pending_of(entry.item):
                item, location, doubts = completer.complete(entry.item, pending, location)
                entries[index] = entry = replace(entry, item=item)
                for doubt in doubts:
                    self._report(entry, doubt, "warning")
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

    def _needs_facts(self, entry: Entry) -> bool:
        unscaled = entry.item.pixel_boxes and not entry.size
        return bool(unscaled or (self._cut_segments and entry.item.segment))

    def _fit(self, entries: list[Entry], path: str | None) -> Iterator[Entry]:
        """The entries of one media file, which is opened only if they need it."""
        size, duration = None, None
        if path and any(self._needs_facts(entry) for entry in entries):
            info = inspect(path)
            if isinstance(info, str):
                for entry in entries:
                    self._report(entry, info, "media")
            else:
                size, duration = info.size, info.duration
        misfit = _misfit(entries, size)
        for entry in entries:
            changes: dict[str, Any] = {"media": path} if path else {}
            if self._cut_segments and duration:
                changes |= self._cut(entry, duration)
            if entry.item.pixel_boxes and (drawn_on := entry.size or size):
                changes |= self._scale(entry, drawn_on, misfit)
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

    def _scale(self, entry: Entry, size: Size, misfit: str | None) -> dict[str, Any]:
        if misfit:
            self._report(entry, misfit, "warning")
            return {}
        item = entry.item
        boxes = tuple(scale_boxes(item.pixel_boxes, size))
        if lost := len(item.pixel_boxes) - len(boxes):
            message = (
                f"{lost} of {len(item.pixel_boxes)} boxes lie just outside the picture and were "
                "left out. Move them into it."
            )
            self._report(entry, message, "warning")
        return {"boxes": item.boxes + boxes, "pixel_boxes": ()}


def _misfit(entries: list[Entry], probed: Size | None) -> str | None:
    """Why a file's pixel boxes cannot be scaled. If the size is wrong for one, it is for all."""
    for entry in entries:
        size = entry.size or probed
        if size and (box := stray_box(entry.item.pixel_boxes, size)):
            corners = ", ".join(f"{corner:g}" for corner in box.xyxy)
            return (
                f"a box at {box.seconds:g} s has corners [{corners}], but "
                f"{file_name(entry.item.media)} is {size[0]}x{size[1]}, so it is probably not at "
                "its native size. Its boxes stay in `pixel_boxes` and are not scored. "
                "Use the original file."
            )
    return None
