"""Ego4D's annotation files, read a video at a time: NLQ, moments, speech and narrations."""

from collections.abc import Iterator
from pathlib import Path

from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.files.records import Source
from anchor_av.formats.files.text import unusable
from anchor_av.formats.reader import Reader
from anchor_av.formats.sources.ego4d_clips import KEYS, Clip, Video, moment_labels
from anchor_av.formats.sources.ego4d_narrations import narrated
from anchor_av.formats.sources.fields import Fields, Reading, reading
from anchor_av.formats.sources.folders import each_file
from anchor_av.formats.sources.nested import head_keys, members

# What a folder stands for: the two benchmarks whose answers are public and are not for training.
_VALIDATION = ("nlq_val.json", "moments_val.json")


def _files(folder: Path) -> list[Path]:
    for place in (folder, folder / "annotations", folder / "v2" / "annotations"):
        if files := [place / name for name in _VALIDATION if (place / name).is_file()]:
            return files
    return []


def _is_narration(file: Path) -> bool:
    return "narration_pass_1" in head_keys(file)


def _owns(path: Path) -> bool:
    if path.is_dir():
        return any(map(_owns, _files(path)))
    keys = head_keys(path)
    clipped = {"videos", "clips"} <= keys and keys & {"video_uid", "clip_uid", "annotation_uid"}
    return bool(clipped) or "narration_pass_1" in keys


def _sources(path: Path, problems: list[Problem]) -> Iterator[Source]:
    if not path.is_dir():
        return _videos(path, problems)
    if not (files := _files(path)):
        raise unusable(path, f"there is no {' or '.join(_VALIDATION)} here. Name the file itself.")
    return each_file(files, problems, _videos)


def _videos(file: Path, problems: list[Problem]) -> Iterator[Source]:
    """A video of clips comes with `pool`, every primary moment label in the file."""
    if _is_narration(file):
        yield from members(file, problems, None)
        return
    labels: set[str] = set()
    # The other files are the large ones, and are spared a second reading.
    if not head_keys(file) & {"language_queries", "transcriptions", "persons"}:
        for source in members(file, [], "videos"):
            labels |= moment_labels(source.fields["value"])[1]
    pool = sorted(labels)
    for source in members(file, problems, "videos"):
        source.fields["pool"] = pool
        yield source


def _items(record: Reading) -> Iterator[Item | None]:
    found = record.source.fields
    if "pool" not in found:
        yield from narrated(found["name"], found["value"], record)
        return
    fields = Fields(found["value"], KEYS)
    tags = {"benchmark": "Ego4D", **fields.tags("split")}
    video = Video(fields.text("video_uid"), tags, moment_labels(found["value"])[0], found["pool"])
    for number, value in enumerate(fields.members("clips"), 1):
        place = f"video {video.uid}, clip {number}"
        yield from record.attempt(place, lambda v: Clip(v, video, record).items(), value) or ()


READER = Reader("grounded", lambda _: False, reading(_items), owns=_owns, sources=_sources)
