"""Read and write frame folders, and the clusters and repaired plans at a data set's root."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.geometry import Size
from anchor_av.driving.data.annotations import annotation_document, annotation_from
from anchor_av.driving.data.documents import (
    FieldError,
    Fields,
    encode,
    read_document,
    text_value,
    with_known_keys,
    write_document,
)
from anchor_av.driving.data.frames import frame_document, frame_from
from anchor_av.driving.data.layout import (
    ANNOTATION_FILE,
    FRAME_FILE,
    MASK_FILE,
    PICTURE_FILE,
    find_frames,
    root_of,
)
from anchor_av.driving.data.mask_files import mask_document, with_masks
from anchor_av.driving.data.panorama import Picture
from anchor_av.driving.records import Annotation, DrivingFrame, Sample
from anchor_av.formats.files.text import unusable

CLUSTER_FILE = "val_sequence_name_to_scenario_cluster.json"
REPAIR_FILE = "plan_repair.json"


def read_clusters(folder: Path) -> Mapping[str, str]:
    """Return each scene's cluster, by the cluster file in a folder. Empty if it has none."""
    return _entries(folder / CLUSTER_FILE, _cluster)


def add_clusters(folder: Path, more: Mapping[str, str]) -> None:
    """Add scenes to a folder's cluster file. A scene that it has already is left as it is."""
    path = folder / CLUSTER_FILE
    known = read_document(path, []) if path.exists() else {}
    if new := {scene: {"scenario_cluster": c} for scene, c in more.items() if scene not in known}:
        write_document(path, known | new)


def add_repairs(root: Path, more: Mapping[str, Fields]) -> None:
    """Add entries, by frame name, to a data set's repairs. Each replaces that frame's last."""
    path = root / REPAIR_FILE
    known = read_document(path, []) if path.exists() else {}
    write_document(path, {k: v for k, v in known.items() if _last_part(k) not in more} | dict(more))


def _with_repaired_plan(
    annotation: Annotation, root: Path, name: str, warn: Callable[[str], None]
) -> Annotation:
    """Return the annotation with the plan that the overlay has for the frame, if it has one."""
    plan, original = _entries(root / REPAIR_FILE, _repair).get(name, (None, None))
    if plan is None:
        return annotation
    if original is not None and annotation.plan not in (original, plan):
        warn(f"the plan was edited after {REPAIR_FILE} was made, so its repair is not applied.")
        return annotation
    return annotation.model_copy(update={"plan": plan, "plan_repaired": True})


def read_frame(folder: Path, problems: list[Problem] | None = None) -> DrivingFrame:
    """Read what the vehicle logged, with its scene's cluster. Raises `DataError`."""
    path, problems = folder / FRAME_FILE, [] if problems is None else problems
    with _reading(path, problems) as warn:
        frame = frame_from(read_document(path, problems))
        if frame.name != folder.absolute().name:
            warn(f"this is frame {frame.name}, but its folder has another name.")
    cluster = read_clusters(root_of(folder)).get(frame.scene_id)
    return frame.model_copy(update={"cluster": cluster}) if cluster else frame


def read_sample(folder: Path, problems: list[Problem] | None = None) -> Sample:
    """Read one frame folder. Warnings are added to `problems`. Raises `DataError`."""
    problems = [] if problems is None else problems
    frame = read_frame(folder, problems)
    size = _picture_size(folder / PICTURE_FILE)
    annotation = _read_annotation(folder, frame, size, problems)
    return Sample(frame, annotation, folder / PICTURE_FILE, size)


def stream_samples(folders: Iterable[Path], problems: list[Problem]) -> Iterator[Sample]:
    """Yield each folder that can be read, one at a time. The others are added to `problems`.

    Raises:
        DataError: A file that serves all the frames of a data set cannot be read.
    """
    for folder in folders:
        try:
            yield read_sample(folder, problems)
        except DataError as error:
            if Path(error.problems[0].file).parent != folder:
                raise
            problems += error.problems


def read_samples(root: Path) -> tuple[list[Sample], list[Problem]]:
    """Read every frame under `root` into memory. For a large data set, use `stream_samples`."""
    problems: list[Problem] = []
    return list(stream_samples(find_frames(root, problems), problems)), problems


def write_frame(folder: Path, frame: DrivingFrame) -> None:
    write_document(folder / FRAME_FILE, frame_document(frame))


def write_annotation(folder: Path, annotation: Annotation, size: Size) -> None:
    """Write the masks, then the annotation, each whole or not at all. Raises `DataError`."""
    for element in annotation.elements:
        if element.mask and element.mask.size != size:
            message = f"a mask of size {element.mask.size} does not fit a panorama of size {size}."
            raise unusable(folder / MASK_FILE, message)
    masks = mask_document(annotation)
    if masks["annotations"] or (folder / MASK_FILE).exists():
        write_document(folder / MASK_FILE, masks)
    write_document(folder / ANNOTATION_FILE, annotation_document(annotation))


@contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    """Create the folder, and turn a failure to write into a `DataError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"frames cannot be written here ({reason}). Choose another folder."
        raise unusable(folder, message) from error


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder that becomes `folder` on success, so it is whole or absent."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    hidden = Path(tempfile.mkdtemp(prefix=".anchor-", dir=folder.parent))
    try:
        # The temporary folder itself is private to its owner.
        (hidden / folder.name).mkdir()
        yield hidden / folder.name
        (hidden / folder.name).rename(folder)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def write_new_frame(
    draft: Path, frame: DrivingFrame, panorama: Picture, annotation: Annotation | None = None
) -> None:
    """Write a new frame's files into a draft folder."""
    import cv2

    draft.mkdir(exist_ok=True)
    _, png = cv2.imencode(".png", cv2.cvtColor(panorama, cv2.COLOR_RGB2BGR))
    (draft / PICTURE_FILE).write_bytes(png.tobytes())
    (draft / FRAME_FILE).write_bytes(encode(frame_document(frame)))
    if annotation:
        (draft / ANNOTATION_FILE).write_bytes(encode(annotation_document(annotation)))
        if annotation.elements:
            (draft / MASK_FILE).write_bytes(encode(mask_document(annotation)))


def _cluster(value: Any, scene: str) -> str | None:
    if isinstance(value, dict):
        value = with_known_keys(value, scene, ["scenario_cluster"]).get("scenario_cluster")
    if (name := text_value(value, scene)) is None:
        raise FieldError(f'`{scene}` has no cluster. Write {{"scenario_cluster": "NAME"}}.')
    return name


def _repair(value: Any, folder: str) -> tuple[str, str | None]:
    fields = with_known_keys(value, folder, ("final_plan", "orig_plan"))
    if (plan := text_value(fields.get("final_plan"), f"{folder}.final_plan")) is None:
        raise FieldError(f"`{folder}` has no `final_plan`. Add one, or remove the entry.")
    return plan, text_value(fields.get("orig_plan"), f"{folder}.orig_plan")


def _last_part(key: str) -> str:
    return re.split(r"[/\\]", key.strip().rstrip("/\\"))[-1]


def _entries(path: Path, read: Callable[[Any, str], Any]) -> Fields:
    """Read a file at the root, from the cache unless it has changed. Empty if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return {}
    return _read_cached(path, (status.st_ino, status.st_mtime_ns, status.st_size), read)


@lru_cache(maxsize=8)
def _read_cached(path: Path, _file_version: object, read: Callable[[Any, str], Any]) -> Fields:
    """Read entries by the last part of each key, which may be a path on another machine."""
    try:
        return {_last_part(key): read(value, key) for key, value in read_document(path, []).items()}
    except FieldError as error:
        raise unusable(path, str(error)) from error


def _read_annotation(
    folder: Path, frame: DrivingFrame, size: Size, problems: list[Problem]
) -> Annotation | None:
    path, masks = folder / ANNOTATION_FILE, folder / MASK_FILE
    if not path.exists():
        if masks.exists():
            message = f"there is no {ANNOTATION_FILE} beside it, so the frame is not annotated."
            problems.append(Problem(str(masks), None, message, "warning"))
        return None
    with _reading(path, problems) as warn:
        annotation = annotation_from(read_document(path, problems), warn)
        annotation = _with_repaired_plan(annotation, root_of(folder), frame.name, warn)
    if not masks.exists():
        return annotation
    with _reading(masks, problems) as warn:
        return with_masks(annotation, read_document(masks, problems), size, warn)


def _picture_size(path: Path) -> Size:
    try:
        with Image.open(path, formats=["PNG", "JPEG", "WEBP"]) as picture:
            return picture.size
    except FileNotFoundError as error:
        message = "is missing. Make the panoramas with `anchor drive import`, into this data set."
        raise unusable(path, message) from error
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        message = "cannot be read as a picture. Remove it, and import the frame again."
        raise unusable(path, message) from error


@contextmanager
def _reading(path: Path, problems: list[Problem]) -> Iterator[Callable[[str], None]]:
    """Name the file in any `FieldError`, and yield a function that warns about that file."""
    try:
        yield lambda message: problems.append(Problem(str(path), None, message, "warning"))
    except FieldError as error:
        raise unusable(path, str(error)) from error
