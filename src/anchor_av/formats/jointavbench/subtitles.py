"""The films' subtitles: one JSON file a film, in `subtitle.zip` or unpacked from it."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from anchor_av.core.items import Line
from anchor_av.formats.locate import file_name
from anchor_av.formats.values import as_seconds, finite

_PLACES = ("subtitle", "subtitles", "subtitle.zip", "subtitles.zip")
_MOST_MEGABYTES = 32
# Whisper fills music and silence with one line over and over.
_MOST_REPEATS = 2
# RuntimeError is an encrypted member, an unknown compression, or nesting without end.
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Script:
    """A film's lines on its own clock, and what is wrong with their file."""

    lines: tuple[Line, ...] = ()
    fault: str = ""


class Subtitles:
    """Those in a data file's folder. `fault` says why there are none, if some were meant."""

    def __init__(self, folder: Path) -> None:
        self.fault = ""
        self._files: dict[str, tuple[str, Callable[[], bytes]]] = {}
        self._scripts: dict[str, Script] = {}
        # Last to first, so that an unpacked file, which may have been corrected, wins.
        for place in (folder / name for name in reversed(_PLACES)):
            if place.is_dir():
                for path in sorted(place.rglob("*.json")):
                    self._add(str(path), partial(_read_file, path))
            elif place.is_file():
                self._add_archive(place)

    def of(self, film: str) -> Script:
        if film not in self._scripts:
            self._scripts[film] = _script(*self._files[film]) if film in self._files else Script()
        return self._scripts[film]

    def _add(self, name: str, read: Callable[[], bytes]) -> None:
        # Up to the first dot, for `ID.mp4.json`. That leaves no name to macOS's `._ID.json`.
        self._files[file_name(name).partition(".")[0]] = name, read

    def _add_archive(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [name for name in archive.namelist() if name.endswith(".json")]
        except _UNREADABLE:
            self.fault = f"{path} is not a whole zip file, so it was not read. Download it again."
            return
        if not members:
            self.fault = f"{path} holds no .json file, so it was not read. Name each FILM_ID.json."
        for member in members:
            self._add(f"{path}/{member}", partial(_read_member, path, member))


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return _bounded(file)


def _read_member(path: Path, member: str) -> bytes:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return _bounded(file)


def _bounded(file: IO[bytes]) -> bytes:
    content = file.read(_MOST_MEGABYTES << 20)
    if file.read(1):
        raise ValueError(f"it is over the limit of {_MOST_MEGABYTES} MB")
    return content


def _script(name: str, read: Callable[[], bytes]) -> Script:
    fix = 'Write {"segments": [{"start": 1.5, "end": 3, "text": "..."}]} in UTF-8.'
    try:
        content = json.loads(read())
    except _UNREADABLE as error:
        return Script(fault=f"{name} cannot be read ({error}), so there are no subtitles. {fix}")
    segments = content.get("segments") if isinstance(content, dict) else content
    if not isinstance(segments, list):
        return Script(fault=f"{name} has no `segments`, so there are no subtitles. {fix}")
    lines = [line for segment in segments if (line := _line(segment))]
    fault = ""
    if lost := len(segments) - len(lines):
        fault = f"{lost} of the {len(segments)} lines of {name} lack times or text. {fix}"
    return Script(_without_loops(line for line in lines if line.text), fault)


def _line(segment: Any) -> Line | None:
    if not isinstance(segment, dict) or not isinstance(text := segment.get("text"), str):
        return None
    start, end = (finite(as_seconds(segment.get(key))) for key in ("start", "end"))
    if start is None or end is None or not 0 <= start <= end:
        return None
    # No request could hold half of a character.
    return Line(start=start, end=end, text=" ".join(text.encode(errors="replace").decode().split()))


def _without_loops(lines: Iterable[Line]) -> tuple[Line, ...]:
    runs = (list(run) for _, run in groupby(lines, key=lambda line: line.text))
    return tuple(line for run in runs if len(run) <= _MOST_REPEATS for line in run)
