"""Read JointAVBench's scene captions and subtitles.

The file is undocumented. This reads the table that the authors' code makes, and guesses no other.
"""

import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from anchor_av.benchmarks.jointavbench.tasks import AudioType
from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Line
from anchor_av.core.spans import Span
from anchor_av.formats.attaching import TIME_SLACK_SECONDS
from anchor_av.formats.files.records import read_records
from anchor_av.formats.locate import file_name
from anchor_av.formats.values import as_seconds, finite

_FILE_NAME = "video_annotations.json"
_KEYS: dict[AudioType, str] = {
    "vocal traits": "speech_emotion",
    "sound event": "sound_event",
    "music": "music",
}


@dataclass(frozen=True)
class _Scene:
    number: float | None
    start: float
    end: float
    captions: Mapping[AudioType, str]


class Captions:
    """Those in a data file's folder. `fault` says what could not be read of them."""

    def __init__(self, folder: Path) -> None:
        self.fault = ""
        self._scenes: dict[str, list[_Scene]] = defaultdict(list)
        if (path := folder / _FILE_NAME).is_file():
            self._read(path)

    def lines(self, film: str, segment: Span, kinds: Sequence[AudioType]) -> Iterator[Line]:
        """Yield the captions of these kinds, each lasting as long as its scene."""
        for scene in self._within(film, segment):
            for kind in kinds:
                if text := scene.captions.get(kind):
                    yield Line(start=scene.start, end=scene.end, text=f"({kind}: {text})")

    def scene_count(self, film: str, segment: Span) -> int | None:
        """Return None unless the segment starts and ends with a scene: else these are not its
        scenes.
        """
        scenes = self._within(film, segment)
        if not scenes:
            return None
        first, last = scenes[0], scenes[-1]
        misfit = max(abs(first.start - segment[0]), abs(last.end - segment[1]))
        if misfit > TIME_SLACK_SECONDS or first.number is None or last.number is None:
            return None
        # By their numbers, since a scene between them may have no captions.
        return max(len(scenes), round(last.number - first.number) + 1)

    def _within(self, film: str, segment: Span) -> list[_Scene]:
        # Rounding must not bring in the scene next door.
        return [
            scene
            for scene in self._scenes.get(film, ())
            if min(scene.end, segment[1]) - max(scene.start, segment[0]) > TIME_SLACK_SECONDS
        ]

    def _read(self, path: Path) -> None:
        problems: list[Problem] = []
        try:
            for source in read_records(path, problems):
                film, scene = source.fields.get("video_name"), _scene(source.fields)
                if isinstance(film, str) and scene and not source.refused:
                    self._scenes[film.strip()].append(scene)
                else:
                    problems.append(Problem(source.file, source.line, "no scene"))
        except DataError as error:
            problems += error.problems
        for scenes in self._scenes.values():
            scenes.sort(key=lambda scene: scene.start)
        if lines := [problem.line or 1 for problem in problems if problem.severity == "error"]:
            self.fault = (
                f"{path} has records that are not scenes ({len(lines)}, the first on line "
                f"{min(lines)}), so `vt` lacks their captions. A scene has `video_name`, "
                f"`start_time`, `end_time` and, as text, any of {', '.join(_KEYS.values())}."
            )


def _scene(fields: dict[str, Any]) -> _Scene | None:
    start, end = (finite(as_seconds(fields.get(key))) for key in ("start_time", "end_time"))
    texts = {kind: fields.get(key) or "" for kind, key in _KEYS.items()}
    if start is None or end is None or not 0 <= start <= end:
        return None
    if not all(isinstance(text, str) for text in texts.values()):
        return None
    captions = {kind: " ".join(text.split()) for kind, text in texts.items()}
    return _Scene(finite(fields.get("segment_id")), start, end, captions)


_PLACES = ("subtitle", "subtitles", "subtitle.zip", "subtitles.zip")
_MOST_MEGABYTES = 32
# Whisper fills music and silence with one line over and over.
_MOST_REPEATS = 2
# RuntimeError is an encrypted member, an unknown compression, or nesting without end.
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class FilmSubtitles:
    """A film's lines on its own clock, and what is wrong with their file."""

    lines: tuple[Line, ...] = ()
    fault: str = ""


class Subtitles:
    """Those in a data file's folder. `fault` says why there are none, if some were meant."""

    def __init__(self, folder: Path) -> None:
        self.fault = ""
        self._files: dict[str, tuple[str, Callable[[], bytes]]] = {}
        self._scripts: dict[str, FilmSubtitles] = {}
        # Last to first, so that an unpacked file, which may have been corrected, wins.
        for place in (folder / name for name in reversed(_PLACES)):
            if place.is_dir():
                for path in sorted(place.rglob("*.json")):
                    self._add(str(path), partial(_read_file, path))
            elif place.is_file():
                self._add_archive(place)

    def of(self, film: str) -> FilmSubtitles:
        if film not in self._scripts:
            self._scripts[film] = (
                _script(*self._files[film]) if film in self._files else FilmSubtitles()
            )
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


def _script(name: str, read: Callable[[], bytes]) -> FilmSubtitles:
    fix = 'Write {"segments": [{"start": 1.5, "end": 3, "text": "..."}]} in UTF-8.'
    try:
        content = json.loads(read())
    except _UNREADABLE as error:
        return FilmSubtitles(
            fault=f"{name} cannot be read ({error}), so there are no subtitles. {fix}"
        )
    segments = content.get("segments") if isinstance(content, dict) else content
    if not isinstance(segments, list):
        return FilmSubtitles(fault=f"{name} has no `segments`, so there are no subtitles. {fix}")
    lines = [line for segment in segments if (line := _line(segment))]
    fault = ""
    if lost := len(segments) - len(lines):
        fault = f"{lost} of the {len(segments)} lines of {name} lack times or text. {fix}"
    return FilmSubtitles(_without_loops(line for line in lines if line.text), fault)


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
