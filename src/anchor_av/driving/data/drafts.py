"""Filling new frame folders out of sight, so that a folder is whole or absent."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anchor_av.driving.data.annotation_files import annotation_document
from anchor_av.driving.data.documents import encode
from anchor_av.driving.data.frame_files import frame_document
from anchor_av.driving.data.layout import ANNOTATION_FILE, FRAME_FILE, MASK_FILE, PICTURE_FILE
from anchor_av.driving.data.mask_files import mask_document
from anchor_av.driving.data.panorama import Picture
from anchor_av.driving.records import Annotation, Frame
from anchor_av.formats.files.text import unusable


@contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    """Creates the folder, and turns a failure to write into a `DataError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"frames cannot be written here ({reason}). Choose another folder."
        raise unusable(folder, message) from error


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder that becomes `folder` if the block ends well."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    hidden = Path(tempfile.mkdtemp(prefix=".anchor-", dir=folder.parent))
    try:
        # The temporary folder itself is private to its owner.
        (hidden / folder.name).mkdir()
        yield hidden / folder.name
        (hidden / folder.name).rename(folder)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def fill(
    draft: Path, frame: Frame, panorama: Picture, annotation: Annotation | None = None
) -> None:
    import cv2

    draft.mkdir(exist_ok=True)
    _, png = cv2.imencode(".png", cv2.cvtColor(panorama, cv2.COLOR_RGB2BGR))
    (draft / PICTURE_FILE).write_bytes(png.tobytes())
    (draft / FRAME_FILE).write_bytes(encode(frame_document(frame)))
    if annotation:
        (draft / ANNOTATION_FILE).write_bytes(encode(annotation_document(annotation)))
        if annotation.elements:
            (draft / MASK_FILE).write_bytes(encode(mask_document(annotation)))
