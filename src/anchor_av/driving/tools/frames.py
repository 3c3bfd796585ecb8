"""The frames that the tools work on: read a few scenes at a time, and written back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from anchor_av.core.errors import Problem
from anchor_av.core.geometry import Size
from anchor_av.driving.data.annotation_files import annotation_from
from anchor_av.driving.data.documents import read_document
from anchor_av.driving.data.folders import read_sample, stream_samples, write_annotation
from anchor_av.driving.data.layout import ANNOTATION_FILE, RATED_FOLDER, root_of
from anchor_av.driving.records import Annotation, Frame
from anchor_av.formats.files.text import unusable

# Frames in memory at a time. A local model is loaded, and a batch awaited, once for so many.
_AT_ONCE = 2000


@dataclass(eq=False)
class Sheet:
    """One annotated frame, as the tools have left it so far."""

    picture: Path
    size: Size
    frame: Frame
    # As it was read, with any repair of its plan.
    read: Annotation
    # With the plan of its own file, so that writing never puts a repair in that plan's place.
    annotation: Annotation
    # The plan that `plan_repair.json` has in its place.
    repair: str | None = None
    changed: bool = False

    @property
    def folder(self) -> Path:
        return self.picture.parent


def in_scenes(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Batches that split no scene, since context is steadied over one."""
    batch: list[Path] = []
    for _, scene in groupby(folders, lambda folder: folder.name.rpartition("-")[0]):
        batch += scene
        if len(batch) >= _AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def read_sheets(folders: Sequence[Path], problems: list[Problem]) -> Iterator[Sheet | None]:
    """None stands for a frame without an annotation. One that cannot be read is a problem."""
    for sample in stream_samples(folders, problems):
        if (read := sample.annotation) is None:
            yield None
            continue
        sheet = Sheet(sample.picture, sample.size, sample.frame, read, read)
        if read.plan_repaired:
            own = annotation_from(read_document(sheet.folder / ANNOTATION_FILE, []), lambda _: None)
            sheet.annotation = read.model_copy(
                update={"plan": own.plan, "plan_repaired": own.plan_repaired}
            )
            sheet.repair = read.plan
        yield sheet


def write_sheet(sheet: Sheet) -> None:
    """A flat copy that was the same stays the same. Raises `DataError`."""
    if read_sample(sheet.folder).annotation != sheet.read:
        message = "was edited while the tools ran, and is left as it is. Run the command again."
        raise unusable(sheet.folder / ANNOTATION_FILE, message)
    copy = root_of(sheet.folder) / RATED_FOLDER / sheet.folder.name
    has_twin = (
        (copy / ANNOTATION_FILE).is_file()
        and not copy.samefile(sheet.folder)
        and any(twin.annotation == sheet.read for twin in stream_samples([copy], []))
    )
    for folder in (sheet.folder, copy) if has_twin else (sheet.folder,):
        write_annotation(folder, sheet.annotation, sheet.size)
