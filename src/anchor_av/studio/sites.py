"""Opening what a studio is to show."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from anchor_av.annotating import queue
from anchor_av.annotating.indexing import open_indexed
from anchor_av.annotating.items.kind import ITEMS
from anchor_av.annotating.items.source import ItemSource
from anchor_av.annotating.workspace import Workspace, is_workspace, open_workspace
from anchor_av.running.database import FILE_NAME
from anchor_av.studio import document_routes, team_routes
from anchor_av.studio.app import Site


@contextmanager
def open_site(source: ItemSource, folder: Path) -> Iterator[Site]:
    """`folder` is where its work is kept. A workspace that is named itself needs no source."""
    if Path(source.data, FILE_NAME).is_file():
        from anchor_av.studio.run_routes import open_run_site  # Loads the statistics.

        with open_run_site(folder, source.media) as site:
            yield site
        return
    opening: AbstractContextManager[Workspace]
    if is_workspace(source.data):
        opening = open_workspace(folder, ITEMS, "write")
    else:
        opening = open_indexed(folder, ITEMS, source)
    with opening as workspace:
        yield Site(
            mode="items",
            title=Path(source.data).absolute().name,
            routers=[document_routes.router(workspace), team_routes.router(workspace)],
            find=workspace.find,
            people=lambda: queue.workers(workspace),
        )
