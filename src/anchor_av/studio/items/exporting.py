"""anchor export of a studio's workspace of items."""

from pathlib import Path

from anchor_av.api.reports import Exported, write_output
from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.workspace import exporting
from anchor_av.studio.workspace.store import open_workspace


def export_finished(workspace: Path, out: Path, format: str) -> Exported:
    with open_workspace(workspace, ITEMS, "read") as opened:
        exporting.refuse_overwriting(opened, out)
        rendered = exporting.render(opened, format, out.parent.resolve())
    write_output(out, rendered.pieces)
    return Exported((out,), tuple(rendered.notes), rendered.complete)
