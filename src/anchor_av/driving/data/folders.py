"""Frame folders: reading and writing samples."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.geometry import Size
from anchor_av.driving.data import overlays
from anchor_av.driving.data.annotation_files import annotation_document, annotation_from
from anchor_av.driving.data.documents import FieldError, read_document, write_document
from anchor_av.driving.data.frame_files import frame_document, frame_from
from anchor_av.driving.data.layout import (
    ANNOTATION_FILE,
    FRAME_FILE,
    MASK_FILE,
    PICTURE_FILE,
    find_frames,
    root_of,
)
from anchor_av.driving.data.mask_files import mask_document, with_masks
from anchor_av.driving.records import Annotation, Frame, Sample
from anchor_av.formats.files.text import unusable

__all__ = [
    "find_frames",
    "read_frame",
    "read_sample",
    "read_samples",
    "stream_samples",
    "write_annotation",
    "write_frame",
]


def read_frame(folder: Path, problems: list[Problem] | None = None) -> Frame:
    """What the vehicle logged, with its scene's cluster. Raises `DataError`."""
    path, problems = folder / FRAME_FILE, [] if problems is None else problems
    with _reading(path, problems) as warn:
        frame = frame_from(read_document(path, problems))
        if frame.name != folder.absolute().name:
            warn(f"this is frame {frame.name}, but its folder has another name.")
    cluster = overlays.clusters(root_of(folder)).get(frame.scene_id)
    return frame.model_copy(update={"cluster": cluster}) if cluster else frame


def read_sample(folder: Path, problems: list[Problem] | None = None) -> Sample:
    """One frame folder. Warnings are added to `problems`. Raises `DataError`."""
    problems = [] if problems is None else problems
    frame = read_frame(folder, problems)
    size = _picture_size(folder / PICTURE_FILE)
    annotation = _read_annotation(folder, frame, size, problems)
    return Sample(frame, annotation, folder / PICTURE_FILE, size)


def stream_samples(folders: Iterable[Path], problems: list[Problem]) -> Iterator[Sample]:
    """Each folder that can be read, one at a time. The others are added to `problems`.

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
    """Every frame under `root`, in memory. For a large data set, use `stream_samples`."""
    problems: list[Problem] = []
    return list(stream_samples(find_frames(root, problems), problems)), problems


def write_frame(folder: Path, frame: Frame) -> None:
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


def _read_annotation(
    folder: Path, frame: Frame, size: Size, problems: list[Problem]
) -> Annotation | None:
    path, masks = folder / ANNOTATION_FILE, folder / MASK_FILE
    if not path.exists():
        if masks.exists():
            message = f"there is no {ANNOTATION_FILE} beside it, so the frame is not annotated."
            problems.append(Problem(str(masks), None, message, "warning"))
        return None
    with _reading(path, problems) as warn:
        annotation = annotation_from(read_document(path, problems), warn)
        annotation = overlays.repaired(annotation, root_of(folder), frame.name, warn)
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
    """Gives a fault its file, and yields the way to warn of that file."""
    try:
        yield lambda message: problems.append(Problem(str(path), None, message, "warning"))
    except FieldError as error:
        raise unusable(path, str(error)) from error
