"""Bringing a workspace up to date with its source, which is only ever read.

A document that nobody has worked on follows the source. Any other stays as people left it, and
the source's new version goes into its history.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from sqlite3 import Connection, Row

from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.running.database import is_workspace
from anchor_av.running.progress import log
from anchor_av.studio.workspace.entries import describe, update
from anchor_av.studio.workspace.history import Copy, Revision, Version
from anchor_av.studio.workspace.kind import Contents, DocumentSource, Kind, SourceDocument
from anchor_av.studio.workspace.store import SHARED, Workspace, open_workspace, recalled, remember

_CHANGED = "The source has changed since work on this began: its new version is in the history"
_DROPPED = "The source no longer has this"
_COUNTED = {
    "new": "new",
    "followed": "updated",
    "hidden": "no longer in it",
    "kept": "changed or gone, but kept as people left them",
}


@contextmanager
def open_indexed(folder: Path, kind: Kind, source: DocumentSource) -> Iterator[Workspace]:
    """Yield the workspace of a source, made if need be. An unchanged source is not read again."""
    stamp = source.stamp()
    # Read first, so that a file which cannot be used leaves no folder behind.
    contents = None if is_workspace(folder) else source.read()
    with open_workspace(folder, kind, "create") as workspace:
        with workspace.transaction() as db:
            if contents or not _is_current(db, workspace, stamp):
                with collector_paused():
                    _index(db, workspace, contents or source.read())
                files = json.dumps([str(file.resolve()) for file in source.files()])
                remember(db, stamp=stamp, files=files, folder=str(workspace.folder))
            for note in json.loads(recalled(db, "notes") or "[]"):
                log.warning("%s", note)
        yield workspace


def _is_current(db: Connection, workspace: Workspace, stamp: str) -> bool:
    # While any of the source's media is missing, it is looked for at every start.
    if (recalled(db, "stamp"), recalled(db, "folder")) != (stamp, str(workspace.folder)):
        return False
    paths: list[str] = json.loads(recalled(db, "media") or "[]")
    return all(path and os.path.isfile(path) for path in paths)  # noqa: PTH113


def _index(db: Connection, workspace: Workspace, contents: Contents) -> None:
    known = {row["id"]: row for row in db.execute("SELECT * FROM entries").fetchall()}
    again, worked_on = bool(known), _worked_on(db)
    counts: Counter[str] = Counter()
    wanted: dict[str | None, str | None] = {}
    for draft in contents.drafts:
        if draft.media not in wanted:
            wanted[draft.media] = draft.media and _key(draft.media)
        if (row := known.pop(draft.id, None)) is None:
            counts[_add(db, workspace.kind, draft, wanted[draft.media])] += 1
        else:
            # A file that was found before is better than none.
            update(db, row["number"], listed=1, media=wanted[draft.media] or row["media"])
            counts[_renew(db, workspace.kind, row, draft, row["number"] in worked_on)] += 1
    for row in known.values():
        if row["source"] and row["listed"] and row["notice"] != _DROPPED:
            kept = row["number"] in worked_on
            update(db, row["number"], listed=kept, notice=_DROPPED if kept else None)
            counts["kept" if kept else "hidden"] += 1
    _list_media(db, workspace, [*filter(None, wanted), *contents.library])
    remember(db, notes=json.dumps(contents.notes), media=json.dumps(list(wanted)))
    if again and (told := [f"{counts[n]} {words}" for n, words in _COUNTED.items() if counts[n]]):
        log.warning("The source has changed: %s.", "; ".join(told))


def _worked_on(db: Connection) -> set[int]:
    query = "SELECT entry FROM revisions WHERE person IS NOT NULL UNION SELECT entry FROM marks"
    return {row["entry"] for row in db.execute(query)}


def _key(path: str) -> str:
    return digest(path)


def _add(db: Connection, kind: Kind, draft: SourceDocument, media: str | None) -> str:
    version = Version.of(draft.document)
    (number,) = db.execute("SELECT coalesce(max(number), 0) + 1 FROM entries").fetchone()
    db.execute(
        "INSERT INTO entries (number, id, media, source) VALUES (?, ?, ?, ?)",
        (number, draft.id, media, digest(version.text)),
    )
    summary = kind.summarise(version.document)
    Copy(db, number, SHARED).advance(None, version, summary, Revision("imported"))
    describe(db, number, draft.id, summary)
    return "new"


def _renew(db: Connection, kind: Kind, row: Row, draft: SourceDocument, worked_on: bool) -> str:
    version, number = Version.of(draft.document), row["number"]
    if row["notice"] == _DROPPED:
        update(db, number, notice=None)
    if (source := digest(version.text)) == row["source"]:
        return "same" if row["listed"] else "new"
    copy = Copy(db, number, SHARED)
    update(db, number, source=source, notice=_CHANGED if worked_on else None)
    if worked_on:
        copy.keep(copy.head(), version, Revision("source changed"))
        return "kept"
    summary = kind.summarise(version.document)
    copy.advance(copy.head(), version, summary, Revision("imported"))
    describe(db, number, draft.id, summary)
    return "followed"


def _list_media(db: Connection, workspace: Workspace, paths: Iterable[str]) -> None:
    """Return the source's files, and those of the documents that it does not have."""
    listed = {_key(path): path for path in paths}
    names: dict[str, list[str]] = {}
    for path in listed.values():
        names.setdefault(Path(path).name, []).append(path)
    used = db.execute("SELECT DISTINCT media FROM entries WHERE listed AND media NOT NULL")
    for key in {row["media"] for row in used} - listed.keys():
        if found := workspace.media_path(db, key):
            # A file that has gone is taken to be the source's only one of that name.
            namesakes = [] if found.is_file() else names.get(found.name, [])
            path = namesakes[0] if len(namesakes) == 1 else str(found)
            db.execute("UPDATE entries SET media = ? WHERE media = ?", (_key(path), key))
            listed[_key(path)] = path
    db.execute("DELETE FROM media")
    shown = dict(zip(listed, _short_names(list(listed.values())), strict=True))
    db.executemany(
        "INSERT INTO media VALUES (?, ?, ?, ?)",
        [(key, path, shown[key], shown[key].casefold()) for key, path in listed.items()],
    )


def _short_names(paths: list[str]) -> list[str]:
    # Without the folders that they all share.
    levels = zip(*(Path(path).parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(Path(path).parts[shared:]) for path in paths]
