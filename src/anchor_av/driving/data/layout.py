"""Find the frame folders under a root, and read files that list frames by name."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.core.errors import Problem, SetupError
from anchor_av.driving.data.documents import as_list, read_document
from anchor_av.formats.files.text import unusable
from anchor_av.formats.values import as_text, shown
from anchor_av.running.config import read_text

PICTURE_FILE = "panorama_geo.png"
FRAME_FILE = "frame.json"
ANNOTATION_FILE = "panorama_geo.json"
MASK_FILE = "panorama_geo_sam2_coco.json"
RATED_FOLDER = "rater_feedback_frames"
RATED_INDEX = "rfs_index.json"
SCENES_PER_PARTITION = 100
PARTITION = re.compile(r"p(\d+)(--.*)?")

_FRAME_FILES = {PICTURE_FILE, FRAME_FILE, ANNOTATION_FILE}
_SKIPPED = (".", "DONE", "__MACOSX")
# A split, a partition, a scene and a frame, with two to spare.
_MAX_DEPTH = 6
_DIGITS = re.compile(r"(\d{1,18})", re.ASCII)
_FRAME_NAME = re.compile(r".+-\d+")

_FORMS = (
    'Give one name a line, a JSON list of names, {"SCENE": FRAME_NUMBER, ...} or an rfs_index.json.'
)


def find_frames(root: Path, problems: list[Problem] | None = None) -> list[Path]:
    """Return every frame folder under `root`, once: scenes in order, and their frames numerically.

    Of a frame and its flat copy, the annotated one is taken. What is passed over is added to
    `problems`.

    Raises:
        DataError: `root` is not a folder, or has no frames.
    """
    problems = [] if problems is None else problems
    if not root.is_dir():
        fault = "this is a file" if root.exists() else "there is no such folder"
        raise unusable(root, f"{fault}. Name a folder of frames.")
    scenes: dict[str, dict[str, Path]] = {}
    for folder in _walk(root, problems, _MAX_DEPTH):
        frames = scenes.setdefault(folder.name.rpartition("-")[0], {})
        duplicate = frames.get(folder.name)
        frames[folder.name] = (
            _choose_duplicate(duplicate, folder, problems) if duplicate else folder
        )
    if not scenes:
        raise unusable(
            root,
            f"no folder in it has a {FRAME_FILE}. Make frames with `anchor drive import` or "
            "`anchor drive synth`.",
        )
    return [frames[name] for frames in scenes.values() for name in sorted(frames, key=natural)]


def root_of(folder: Path) -> Path:
    """Return the data set that a frame folder belongs to."""
    scene = Path(os.path.abspath(folder)).parent  # noqa: PTH100 (`resolve` would follow links)
    if scene.name == RATED_FOLDER:
        return scene.parent
    if scene.name != folder.name.rpartition("-")[0]:
        return scene
    return scene.parent.parent if PARTITION.fullmatch(scene.parent.name) else scene.parent


def natural(name: str) -> list[str | int]:
    """Return akey that puts p2 before p10, and frame 99 before frame 100."""
    return [int(part) if i % 2 else part for i, part in enumerate(_DIGITS.split(name))]


def read_frame_names(file: Path) -> list[str]:
    """Read the frame names in a file, each once and in order. Raises `SetupError`."""
    text = read_text(file).strip()
    entries: Any = text.splitlines()
    if text.startswith(("[", "{")):
        try:
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{file} is not valid JSON: {error}. {_FORMS}") from None
    if isinstance(entries, dict):
        entries = as_list(entries["frames"]) if "frames" in entries else _by_scene(entries, file)
    names: list[Any] = [one.get("frame_name") if isinstance(one, dict) else one for one in entries]
    if not all(isinstance(name, str) for name in names) or not any(map(str.strip, names)):
        raise SetupError(f"{file} is not a list of frames. {_FORMS}")
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _walk(folder: Path, problems: list[Problem], depth: int) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(_SKIPPED)]
        if any(entry.name in _FRAME_FILES for entry in entries):
            yield folder
            return
        inner = sorted((entry.name for entry in entries if entry.is_dir()), key=natural)
    except OSError as error:
        problems.append(Problem(str(folder), None, f"cannot be listed ({error.strerror})."))
        return
    for entry in entries:
        if entry.is_symlink() and not Path(entry.path).exists():
            problems.append(
                Problem(entry.path, None, "this link leads nowhere. Mend or remove it.")
            )
    if not inner and _FRAME_NAME.fullmatch(folder.name):
        problems.append(Problem(str(folder), None, f"has no {FRAME_FILE}.", "warning"))
    if inner and not depth:
        problems.append(Problem(str(folder), None, "lies too deep to be searched.", "warning"))
    elif folder.name == RATED_FOLDER:
        yield from _rated_folders(folder, inner, problems)
    else:
        for name in inner:
            yield from _walk(folder / name, problems, depth - 1)


def _rated_folders(folder: Path, names: list[str], problems: list[Problem]) -> Iterator[Path]:
    """Yield the flat copies of rated frames.

    For one absent or not annotated, yield its original.
    """
    index = folder / RATED_INDEX
    entries = as_list(read_document(index, problems).get("frames")) if index.is_file() else []
    sources = {
        str(entry.get("frame_name")): str(entry.get("source_path"))
        for entry in entries
        if isinstance(entry, dict)
    }
    for name in sorted({*names, *sources}, key=natural):
        copy = folder / name
        # The path may have been written on another machine.
        source = folder.parent.joinpath(*re.split(r"[/\\]+", sources.get(name, ""))[-3:])
        has_source = source.name == name and os.path.isdir(source)  # noqa: PTH112 (never raises)
        if has_source and (name not in names or (_annotated(source) and not _annotated(copy))):
            yield source
        elif name in names:
            yield from _walk(copy, problems, 0)
        else:
            problems.append(Problem(str(index), None, f"lists {name}, which has no folder."))


def _annotated(folder: Path) -> bool:
    return (folder / ANNOTATION_FILE).is_file()


def _choose_duplicate(first: Path, second: Path, problems: list[Problem]) -> Path:
    """Choose between two folders of one frame, preferring the annotated one, then the original."""
    if first == second:
        return first
    kept, other = sorted(
        (first, second), key=lambda one: (not _annotated(one), one.parent.name == RATED_FOLDER)
    )
    is_copy = RATED_FOLDER in (first.parent.name, second.parent.name)
    if not is_copy or (_annotated(other) and _differ(kept, other)):
        message = f"this frame is also in {kept}, which is read instead. Keep one of them."
        problems.append(Problem(str(other), None, message, "warning"))
    return kept


def _differ(first: Path, second: Path) -> bool:
    try:
        return (first / ANNOTATION_FILE).read_bytes() != (second / ANNOTATION_FILE).read_bytes()
    except OSError:
        return True


def _by_scene(scenes: dict[str, Any], file: Path) -> Iterator[str]:
    for scene, value in scenes.items():
        for entry in as_list(value) or [value]:
            number = str(as_text(entry)).strip().removeprefix(f"{scene}-")
            if not number.isdecimal():
                raise SetupError(f"{file}: {shown(scene)} has {shown(entry)}. {_FORMS}")
            yield f"{scene.strip()}-{number}"
