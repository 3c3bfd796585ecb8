"""`anchor export` of a studio's workspace."""

from pathlib import Path
from typing import Literal

from anchor_av.annotating import exporting
from anchor_av.annotating.items.kind import ITEMS
from anchor_av.annotating.workspace import open_workspace
from anchor_av.workflows.reports import Exported, write_output


def export_refined(
    workspace: str | Path, out: str | Path, format: Literal["native", "anchor"] = "native"
) -> Exported:
    """Write the items that a person has finished and nobody has discarded.

    The studio may be running meanwhile. Media paths lead from `out`.

    Raises:
        AnchorError: Nothing is finished, or `out` is part of the source or the workspace.
    """
    out = Path(out)
    with open_workspace(Path(workspace), ITEMS, "read") as opened:
        exporting.refuse_overwriting(opened, out)
        rendered = exporting.render(opened, format, out.parent.resolve())
    write_output(out, rendered.pieces)
    return Exported((out,), tuple(rendered.notes), rendered.complete)
