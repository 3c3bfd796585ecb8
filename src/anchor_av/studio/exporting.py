"""Export what people have finished in a studio's workspace."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from anchor_av.core.errors import SetupError
from anchor_av.core.settings import as_list
from anchor_av.reporting.outputs import Exported, write_output
from anchor_av.studio.driving.folder import holds_frames
from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.workspace import exporting
from anchor_av.studio.workspace.store import open_workspace


def export_refined(
    workspace: str | Path,
    out: str | Path,
    format: Literal["native", "anchor"] = "native",
    *,
    verdicts: Sequence[str] = (),
) -> Exported:
    """Write what a person has finished in the studio, and nobody has discarded.

    The studio may be running meanwhile. Items go to the file `out`, and their media paths lead
    from it. Driving frames go to `out` as frame folders; it must be new or empty.

    Args:
        verdicts: Write only items that are `accepted`, `pending` or `unverified`; by default all.

    Raises:
        AnchorError: Nothing is finished, or `out` is part of the source or the workspace.
    """
    if not holds_frames(workspace):
        return _export_items(Path(workspace), Path(out), format, as_list(verdicts))
    if format != "native" or verdicts:
        raise SetupError(
            "Driving frames are all exported, as frame folders. Leave out --format and --verdict."
        )
    from anchor_av.studio.driving.source import export_frames

    return export_frames(Path(workspace), Path(out))


def _export_items(workspace: Path, out: Path, format: str, verdicts: Sequence[str]) -> Exported:
    with open_workspace(workspace, ITEMS, "read") as opened:
        exporting.refuse_overwriting(opened, out)
        rendered = exporting.render(opened, format, out.parent.resolve(), verdicts)
    write_output(out, rendered.pieces)
    return Exported((out,), tuple(rendered.notes), rendered.complete)
