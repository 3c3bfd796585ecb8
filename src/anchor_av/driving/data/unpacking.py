"""The jobs of an import's worker processes: unpack a shard, or finish a scene.

Intents are smoothed from later frames, so they are labels and never inputs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from anchor_av.core.errors import DataError, Problem
from anchor_av.driving.data.documents import (
    FieldError,
    Fields,
    read_document,
    write_document,
)
from anchor_av.driving.data.folders import drafting, read_frame, write_new_frame
from anchor_av.driving.data.layout import (
    FRAME_FILE,
    PICTURE_FILE,
    RATED_FOLDER,
    find_frames,
)
from anchor_av.driving.data.waymo import decode_record, panorama_of, problem_at_byte, read_records
from anchor_av.driving.motion import UNDER_WAY, speeds
from anchor_av.driving.records import DrivingFrame, Intent
from anchor_av.files import replacing

_ANCHOR_FRAMES = 5

_DECODED_FILES = (PICTURE_FILE, FRAME_FILE)


def smoothed_intents(frames: Sequence[DrivingFrame]) -> list[Intent]:
    """Smooth a scene's intents: a slow frame takes the intent of the next anchor.

    Failing that, it takes the previous anchor's. An anchor is five or more consecutive frames
    under way with one intent. A gap in the frames' numbers breaks one.
    """
    fast = [speeds(frame).v0 >= UNDER_WAY for frame in frames]

    def run(index: int) -> tuple[bool, Intent, int]:
        number = frames[index].frame_id
        return fast[index], frames[index].intent, int(number) - index if number.isdecimal() else 0

    runs = [(key, list(members)) for key, members in groupby(range(len(frames)), run)]
    anchors = [
        (members[0], intent)
        for (under_way, intent, _), members in runs
        if under_way and len(members) >= _ANCHOR_FRAMES
    ]
    return [
        frame.intent
        if fast[index] or not anchors
        else next((intent for start, intent in anchors if start > index), anchors[-1][1])
        for index, frame in enumerate(frames)
    ]


@dataclass
class Unpacked:
    # The frames of the shard, in its order.
    names: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def unpack(shard: Path, staging: Path, scene_folders: Mapping[str, str]) -> Unpacked:
    """Write into `staging` each frame that is neither there nor in its scene's folder yet."""
    unpacked = Unpacked()
    for offset, payload in read_records(shard, unpacked.problems):
        try:
            frame, images = decode_record(payload)
            scene_folder = scene_folders.get(frame.scene_id)
            if not (
                _is_decoded(staging / frame.name)
                or (scene_folder and _is_decoded(Path(scene_folder, frame.name)))
            ):
                panorama = panorama_of(frame, images)
                with drafting(staging / frame.name) as draft:
                    write_new_frame(draft, frame, panorama)
            unpacked.names.append(frame.name)
        except FieldError as error:
            unpacked.problems.append(problem_at_byte(shard, offset, str(error)))
    return unpacked


def _is_decoded(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _DECODED_FILES)


def finish_scene(scene: Path, root: Path) -> tuple[list[Fields], list[Problem]]:
    """Smooth the scene's intents, copy its rated frames, and return their index entries."""
    frames: dict[Path, DrivingFrame] = {}
    problems: list[Problem] = []
    for folder in filter(_is_decoded, find_frames(scene)):
        try:
            frames[folder] = read_frame(folder)
        except DataError as error:
            problems += error.problems
    intents = smoothed_intents(list(frames.values()))
    for (folder, frame), intent in zip(frames.items(), intents, strict=True):
        if intent != (frame.intent_corrected or frame.intent):
            path = folder / FRAME_FILE
            write_document(path, read_document(path, []) | {"intent_corrected": intent})
    return [_copy_rated(folder, f, root) for folder, f in frames.items() if f.rated], problems


def _copy_rated(folder: Path, frame: DrivingFrame, root: Path) -> Fields:
    copy = root / RATED_FOLDER / frame.name
    for name in _DECODED_FILES:
        if not (copy / name).exists():
            with replacing(copy / name) as file:
                file.write((folder / name).read_bytes())
    return {
        "scene_id": frame.scene_id,
        "frame_id": frame.frame_id,
        "frame_name": frame.name,
        "intent": frame.intent,
        "num_preference_trajectories": len(frame.rated),
        "preference_scores": [rated.score for rated in frame.rated],
        "source_path": folder.relative_to(root).as_posix(),
        "extracted_path": copy.relative_to(root).as_posix(),
    }
