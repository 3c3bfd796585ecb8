"""The refined subset: what a person has finished, and nobody has discarded."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from sqlite3 import Row

from anchor_av.core.verification import ACCEPTED, DISCARDED, PENDING
from anchor_av.studio.workspace import roster
from anchor_av.studio.workspace.editing import marks_on
from anchor_av.studio.workspace.entries import DONE
from anchor_av.studio.workspace.history import Copy
from anchor_av.studio.workspace.kind import Finished, RefusedError, Rendered
from anchor_av.studio.workspace.store import SHARED, WORKSPACE, Workspace, recalled

VERDICTS = (ACCEPTED, PENDING, "unverified")


def render(
    workspace: Workspace, format: str, folder: Path | None, verdicts: Sequence[str] = ()
) -> Rendered:
    """Return the text of a file in `folder`. Without one, media paths are absolute."""
    if format not in workspace.kind.formats:
        choices = " or ".join(workspace.kind.formats)
        raise RefusedError(f"A workspace is not exported as {format!r}. Choose {choices}.")
    finished, counts = refined(workspace, verdicts)
    rendered = workspace.kind.render(finished, format, folder)
    if not rendered.pieces:
        raise RefusedError("\n".join([f"{format} can hold none of it.", *rendered.notes]))
    return replace(rendered, notes=[counts, *rendered.notes])


def refined(workspace: Workspace, verdicts: Sequence[str] = ()) -> tuple[list[Finished], str]:
    """Return what is finished with one of these verdicts, or any, and a note that counts it all."""
    if unknown := set(verdicts) - set(VERDICTS):
        raise RefusedError(
            f"There is no verdict {min(unknown)!r} to export. Choose: {', '.join(VERDICTS)}."
        )
    with workspace.transaction() as db:
        rows = db.execute(
            "SELECT entries.*, revision FROM entries JOIN copies ON entry = number "
            "WHERE listed AND owner = ? ORDER BY number",
            (SHARED,),
        ).fetchall()
    discarded = sum(row["verdict"] == DISCARDED for row in rows)
    done = [(row["verdict"] or VERDICTS[-1], row) for row in rows if _is_refined(row)]
    counts, chosen = Counter(verdict for verdict, _ in done), verdicts or VERDICTS
    finished = list(_finished(workspace, [row for verdict, row in done if verdict in chosen]))
    held, left_out = "", f"Not finished: {len(rows) - discarded - len(done)}."
    if workspace.kind.verified:
        held = f" Of those, {', '.join(f'{counts[v]} {v}' for v in VERDICTS if v in chosen)}."
        left_out += f" Discarded: {discarded}."
        left_out += "".join(f" Left out as {v}: {counts[v]}." for v in VERDICTS if v not in chosen)
    if not finished:
        raise RefusedError(f"There is nothing to export yet. {left_out} Finish an item first.")
    return finished, f"Finished: {len(finished)}.{held} {left_out}"


def refuse_overwriting(workspace: Workspace, out: Path) -> None:
    with workspace.transaction() as db:
        media = [row["path"] for row in db.execute("SELECT path FROM media")]
        sources = json.loads(recalled(db, "files") or "[]")
        before = Path(recalled(db, "folder") or workspace.folder)
    # A source that moved together with its workspace is still beside it.
    beside = [
        workspace.folder.parent / Path(p).name for p in sources if Path(p).parent == before.parent
    ]
    own = [workspace.folder / roster.FILE_NAME, *workspace.folder.glob(f"{WORKSPACE.file_name}*")]
    kept = map(Path, [*sources, *beside, *media, *own])
    # A source of frames is a folder, and nothing is written into it.
    within = any(out.resolve().is_relative_to(path) for path in (*sources, *beside))
    if within or (out.exists() and any(path.exists() and out.samefile(path) for path in kept)):
        raise RefusedError(f"{out} is part of the source or the workspace. Give -o another name.")


def _is_refined(row: Row) -> bool:
    return row["state"] in DONE and row["verdict"] != DISCARDED


def _finished(workspace: Workspace, rows: list[Row]) -> Iterator[Finished]:
    # A transaction for each, so that nobody's save waits for a whole export.
    for listed in rows:
        with workspace.transaction() as db:
            copy = Copy(db, listed["number"], SHARED)
            # Not the current one, which may by now be somebody's unfinished edit.
            revision = listed["revision"]
            path = workspace.media_path(db, listed["media"])
            found = Finished(
                document=copy.version(revision).document,
                draft=copy.version(copy.facts(revision)["draft"]).document,
                media=str(path) if path else None,
                by=listed["finished_by"],
                at=copy.facts(listed["finished_revision"])["at"],
                reviewed_by=listed["reviewed_by"],
                marks=marks_on(db, copy.entry, listed["subject"]),
            )
        yield found
