"""Settling what an item left pending, now that its files can be looked for."""

from functools import cache
from pathlib import Path

from anchor_av.core.errors import DataError, MediaError, Problem
from anchor_av.core.items import Item, Line
from anchor_av.formats.locate import Finder, Location
from anchor_av.formats.pending import Pending, in_uncut, settled
from anchor_av.formats.subtitles import SUFFIXES, read_subtitles

# From the data file's folder, and from the video's.
_SUBTITLE_FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")


class Completer:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._frame_rate = cache(_frame_rate)
        self._subtitles: dict[str, tuple[Line, ...] | None] = {}

    def complete(
        self, item: Item, pending: Pending, location: Location
    ) -> tuple[Item, Location, list[str]]:
        """The item, where its media is, and any warnings. What cannot be settled yet stays."""
        doubts: list[str] = []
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
                self._subtitles[name] = self._read(name, location.path, doubts)
            if (lines := self._subtitles[name]) is not None:
                item = settled(item, "subtitles", subtitles=lines)
        return item, location, doubts

    def _read(self, name: str, video: str | None, doubts: list[str]) -> tuple[Line, ...] | None:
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
        doubts += (f"in its subtitles, {problem}" for problem in problems)
        return lines


def _frame_rate(path: str) -> float:
    from anchor_av.media.source import open_source  # Loads the decoder.

    with open_source(Path(path)) as source:
        rate = source.video.average_rate if source.video else None
    if not rate:
        raise MediaError(f"{path} has no frame rate to number its frames by. Use the original.")
    return float(rate)
