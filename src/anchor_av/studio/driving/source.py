"""Read sheets from a folder of frames, and export the finished ones."""

import os
import shutil
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from anchor_av.core.errors import DataError, Problem
from anchor_av.driving.data.folders import (
    REPAIR_FILE,
    drafting,
    read_sample,
    stream_samples,
    write_annotation,
    write_frame,
    writing_into,
)
from anchor_av.driving.data.layout import (
    ANNOTATION_FILE,
    FRAME_FILE,
    MASK_FILE,
    PARTITION,
    PICTURE_FILE,
    find_frames,
    root_of,
)
from anchor_av.driving.data.workers import in_order
from anchor_av.formats.files.text import unusable
from anchor_av.parallel import process_count
from anchor_av.reporting.outputs import Exported
from anchor_av.running.progress import log, progress
from anchor_av.studio.driving.kind import FRAMES
from anchor_av.studio.driving.sheets import Sheet, sheet_of
from anchor_av.studio.workspace import exporting
from anchor_av.studio.workspace.kind import Contents, Finished, RefusedError, SourceDocument
from anchor_av.studio.workspace.store import open_workspace

_FILES = (FRAME_FILE, PICTURE_FILE, ANNOTATION_FILE, MASK_FILE)
_FRAMES_A_JOB = 500
_FRAMES_A_PROCESS = 3000
# Every start looks at each frame's files, and every page of the queue at each frame's row.
_MOST_AT_EASE = 50_000
_PROBLEMS_SHOWN = 5


class FrameSource:
    def __init__(self, data: Path) -> None:
        self._top = data.resolve()
        self._problems: list[Problem] = []
        self._folders = find_frames(self._top, self._problems)
        # One frame of each scene tells where its data set begins.
        scenes = {folder.parent: folder for folder in self._folders}.values()
        self._roots = sorted({root_of(folder) for folder in scenes})
        self._partitioned = {
            root_of(f) for f in scenes if PARTITION.fullmatch(f.parent.parent.name)
        }
        if len(self._folders) > _MOST_AT_EASE:
            log.warning(
                "%s has %d frames. Above %d a studio is slow: start one on each partition.",
                *(data, len(self._folders), _MOST_AT_EASE),
            )

    def files(self) -> list[Path]:
        # With the data set around a partition, in which a copy of a frame would be a rival.
        return sorted({self._top, *self._partitioned})

    def stamp(self) -> str:
        # No file is opened. A folder's own time would miss a file that was edited in place.
        seen = sha256()
        for folder in self._folders:
            facts = [_edition(f"{folder}{os.sep}{name}") for name in _FILES]
            seen.update(ascii((str(folder), facts)).encode())
        seen.update(ascii([_edition(str(root / REPAIR_FILE)) for root in self._roots]).encode())
        return seen.hexdigest()

    def read(self) -> Contents:
        folders, problems = self._folders, list(self._problems)
        starts = range(0, len(folders), _FRAMES_A_JOB)
        jobs = [(folders[at : at + _FRAMES_A_JOB], self._top) for at in starts]
        processes = process_count(None, len(folders) // _FRAMES_A_PROCESS)
        drafts: list[SourceDocument] = []
        title = f"Reading frames, {_FRAMES_A_JOB} at a time"
        for read, found in in_order(title, _drafts, jobs, processes):
            drafts += read
            problems += found
        errors = [problem for problem in problems if problem.severity != "warning"]
        if not drafts:
            raise DataError(errors)
        notes = [str(problem) for problem in errors[:_PROBLEMS_SHOWN]]
        if problems:
            notes.append(
                f"Frames that cannot be read: {len(folders) - len(drafts)}. "
                f"Warnings: {len(problems) - len(errors)}. See `anchor drive check`."
            )
        return Contents(drafts, notes=notes)


def _edition(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a `Path` costs more than the call)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _drafts(folders: Sequence[Path], top: Path) -> tuple[list[SourceDocument], list[Problem]]:
    problems: list[Problem] = []
    drafts = []
    for sample in stream_samples(folders, problems):
        folder = sample.picture.parent
        # From the higher of the two, so that an export keeps both partitions and splits.
        base = min(top, root_of(folder), key=lambda path: len(path.parts))
        document = sheet_of(sample, folder.relative_to(base).parts).model_dump(mode="json")
        drafts.append(SourceDocument(folder.name, document, str(sample.picture)))
    return drafts, problems


_FAULTS_SHOWN = 5


def export_frames(workspace: Path, out: Path) -> Exported:
    """Export the finished frames. `out` is written whole or not at all."""
    with open_workspace(workspace, FRAMES, "read") as opened:
        exporting.refuse_overwriting(opened, out)
        # An earlier export may hold frames that have been reopened since, or that tools added to.
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise RefusedError(f"{out} is in use. Give -o a new or empty folder.")
        finished, counts = exporting.refined(opened)
    faults: list[str] = []
    target = out.resolve()
    with (
        writing_into(target.parent),
        drafting(target) as root,
        progress("Writing frames", len(finished)) as advance,
    ):
        for each in finished:
            if fault := _write(each, root):
                faults.append(fault)
            advance()
        if len(faults) == len(finished):
            raise RefusedError(f"No finished frame can be read from the source. {faults[0]}")
        files = sorted(out / file.relative_to(root) for file in root.rglob("*") if file.is_file())
        if target.exists():
            target.rmdir()
    notes = [counts, *faults[:_FAULTS_SHOWN]]
    if faults:
        notes.append(f"Left out, because the source's files cannot be used: {len(faults)}.")
    return Exported(tuple(files), tuple(notes), complete=not faults)


def _write(finished: Finished, root: Path) -> str | None:
    """Write the frame, and return the reason if it is left out."""
    sheet, picture = Sheet.model_validate(finished.document), Path(finished.media or "")
    size = sheet.origin.size
    try:
        sample = read_sample(picture.parent)
        if sample.size != size:
            raise unusable(picture, f"was {size[0]} x {size[1]} when annotated. Put that back.")
    except DataError as error:
        return str(error.problems[0])
    folder = root.joinpath(*sheet.origin.place)
    write_frame(folder, sample.frame)
    shutil.copyfile(picture, folder / PICTURE_FILE)
    write_annotation(folder, sheet.annotation(), size)
    return None
