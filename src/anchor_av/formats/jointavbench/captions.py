"""`video_annotations.json`: each film's scenes, with a caption for each kind of sound in them.

The file is undocumented. This reads the table that the authors' code makes, and guesses no other.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Line
from anchor_av.core.joint_tasks import AudioType
from anchor_av.core.spans import Span
from anchor_av.formats.files.records import read_records
from anchor_av.formats.fitting import TIME_SLACK_SECONDS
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
        """The captions of these kinds, each lasting as long as its scene."""
        for scene in self._within(film, segment):
            for kind in kinds:
                if text := scene.captions.get(kind):
                    yield Line(start=scene.start, end=scene.end, text=f"({kind}: {text})")

    def scene_count(self, film: str, segment: Span) -> int | None:
        """None unless the segment starts and ends with a scene: else these are not its scenes."""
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
        """Rounding must not bring in the scene next door."""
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
