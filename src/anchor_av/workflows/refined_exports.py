"""`anchor export` of a studio's workspace of items."""

from pathlib import Path

from anchor_av.annotating import exporting
from anchor_av.annotating.items.kind import ITEMS
from anchor_av.annotating.workspace import open_workspace
from anchor_av.workflows.reports import Exported, write_output


def export_finished(workspace: Path, out: Path, format: str) -> Exported:
    with open_workspace(workspace, ITEMS, "read") as opened:
        exporting.refuse_overwriting(opened, out)
        rendered = exporting.render(opened, format, out.parent.resolve())
    write_output(out, rendered.pieces)
    return Exported((out,), tuple(rendered.notes), rendered.complete)
