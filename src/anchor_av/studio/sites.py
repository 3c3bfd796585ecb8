"""Opening what a studio is to show."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from fastapi import APIRouter

from anchor_av.core.errors import SetupError
from anchor_av.running.database import FILE_NAME, is_workspace
from anchor_av.studio import workspace_routes
from anchor_av.studio.app import Site
from anchor_av.studio.driving.folder import holds_frames
from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.items.source import ItemSource
from anchor_av.studio.workspace import queue
from anchor_av.studio.workspace.indexing import open_indexed
from anchor_av.studio.workspace.kind import DocumentSource, Kind
from anchor_av.studio.workspace.store import Workspace, open_workspace


@contextmanager
def open_site(source: ItemSource, folder: Path, *, blind: bool = False) -> Iterator[Site]:
    # `folder` is where its work is kept. A workspace that is named itself needs no source.
    if Path(source.data, FILE_NAME).is_file():
        from anchor_av.studio.run_routes import open_run_site  # Loads the statistics.

        with open_run_site(folder, source.media, blind=blind) as site:
            yield site
        return
    if blind:
        raise SetupError(f"{source.data} is not a run, so it has no replies. Leave --blind out.")
    # Naming a format says that it is items, whatever else lies in the folder.
    if not source.format and holds_frames(source.data):
        from anchor_av.studio import driving_routes
        from anchor_av.studio.driving.kind import FRAMES
        from anchor_av.studio.driving.source import FrameSource

        if source.media or source.columns:
            raise SetupError(f"{source.data} holds driving frames. Leave --media and --map out.")
        frames = partial(FrameSource, Path(source.data))
        with _opening(source.data, folder, FRAMES, frames) as opened:
            yield _site("driving", source.data, opened, driving_routes.router(opened))
        return
    with _opening(source.data, folder, ITEMS, lambda: source) as opened:
        yield _site("items", source.data, opened)


def _opening(
    data: str, folder: Path, kind: Kind, source: Callable[[], DocumentSource]
) -> AbstractContextManager[Workspace]:
    if is_workspace(data):
        return open_workspace(folder, kind, "write")
    return open_indexed(folder, kind, source())


def _site(
    mode: Literal["items", "driving"], data: str, workspace: Workspace, *more: APIRouter
) -> Site:
    return Site(
        mode=mode,
        title=Path(data).absolute().name,
        routers=[
            workspace_routes.document_router(workspace),
            workspace_routes.team_router(workspace),
            *more,
        ],
        find=workspace.find,
        people=lambda: queue.workers(workspace),
    )
