"""Where sheets come from: a folder of frames, annotated or bare."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from anchor_av.annotating.kind import Contents, Draft
from anchor_av.core.errors import DataError, Problem
from anchor_av.driving.data.folders import find_frames, stream_samples
from anchor_av.driving.data.layout import (
    ANNOTATION_FILE,
    FRAME_FILE,
    MASK_FILE,
    PARTITION,
    PICTURE_FILE,
    root_of,
)
from anchor_av.driving.data.overlays import REPAIR_FILE
from anchor_av.driving.data.workers import in_order, process_count
from anchor_av.driving.refining.sheets import sheet_of
from anchor_av.running.progress import log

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
        """With the data set around a partition, in which a copy of a frame would be a rival."""
        return sorted({self._top, *self._partitioned})

    def stamp(self) -> str:
        """No file is opened. A folder's own time would miss a file that was edited in place."""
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
        drafts: list[Draft] = []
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


def _drafts(folders: Sequence[Path], top: Path) -> tuple[list[Draft], list[Problem]]:
    problems: list[Problem] = []
    drafts = []
    for sample in stream_samples(folders, problems):
        folder = sample.picture.parent
        # From the higher of the two, so that an export keeps both partitions and splits.
        base = min(top, root_of(folder), key=lambda path: len(path.parts))
        document = sheet_of(sample, folder.relative_to(base).parts).model_dump(mode="json")
        drafts.append(Draft(folder.name, document, str(sample.picture)))
    return drafts, problems
