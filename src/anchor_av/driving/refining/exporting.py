"""The frames that people have finished, as a data set of frame folders."""

import shutil
from pathlib import Path

from anchor_av.annotating import exporting
from anchor_av.annotating.errors import RefusedError
from anchor_av.annotating.kind import Finished
from anchor_av.annotating.workspace import open_workspace
from anchor_av.core.errors import DataError
from anchor_av.driving.data.drafts import drafting, writing_into
from anchor_av.driving.data.folders import read_sample, write_annotation, write_frame
from anchor_av.driving.data.layout import PICTURE_FILE
from anchor_av.driving.refining.kind import FRAMES
from anchor_av.driving.refining.sheets import Sheet
from anchor_av.formats.files.text import unusable
from anchor_av.running.progress import progress
from anchor_av.workflows.reports import Exported

_FAULTS_SHOWN = 5


def export_frames(workspace: Path, out: Path) -> Exported:
    """`out` is written whole or not at all."""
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
    """Gives the reason if the frame is left out."""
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
