"""Starting and stopping a studio."""

import getpass
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from anchor_av.annotating.items.source import ItemSource, default_workspace
from anchor_av.annotating.people import Roster, person_name
from anchor_av.annotating.workspace import is_workspace
from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.extras import require
from anchor_av.running.database import FILE_NAME
from anchor_av.studio.addresses import Address

if TYPE_CHECKING:
    from starlette.types import ASGIApp

# A browser keeps a video's connection open for as long as it likes.
_GRACE_SECONDS = 1


class Studio:
    """A running studio. `url` is its address, and `folder` holds the work done in it."""

    def __init__(self, url: str, folder: Path, thread: threading.Thread, held: ExitStack) -> None:
        self.url = url
        self.folder = folder
        self._thread = thread
        self._held = held

    def wait(self) -> None:
        """Block until it is closed, or until Ctrl+C."""
        while self._thread.is_alive():
            # In short waits, since Windows cannot interrupt a long one.
            threading.Event().wait(0.2)

    def close(self) -> None:
        """Let the saves under way finish, and free the port and the workspace."""
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Studio at {self.url}>"


def serve_studio(
    data: str | Path,
    *,
    port: int = 0,
    host: str = "127.0.0.1",
    user: str | None = None,
    workspace: str | Path | None = None,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    blind: bool = False,
    tokens: bool = False,
    public_url: str | None = None,
    browser: bool = False,
) -> Studio:
    """Start the studio in the background, and return once it answers. Close it when done.

    Args:
        data: Items in any supported format, a video or a folder of them, a folder of driving
            frames, a workspace, or a run.
        port: By default any that is free.
        host: Any address but loopback needs a personal token for each person.
        user: Whose work it is, where there are no tokens. By default the login name.
        workspace: The folder for the edits. By default `DATA.studio`, beside the source.
        blind: For a run: serve only the rating, with no model or score.
        tokens: Demand tokens on loopback too.
        public_url: What people open, if a reverse proxy serves it. It demands tokens.
        browser: Open the page.

    Raises:
        AnchorError: The data cannot be read, or the port or the workspace is in use.
    """
    require("The studio", "studio", "fastapi", "uvicorn")
    from anchor_av.studio.app import create_app
    from anchor_av.studio.guards import Names
    from anchor_av.studio.people import Door
    from anchor_av.studio.sites import open_site

    address, folder = Address(host, port, public_url), folder_for(data, workspace)
    roster = Roster(folder) if tokens or not address.is_private else None
    if roster and not roster.names():
        raise SetupError(
            "A studio that others can reach needs a personal token for each person, and nobody "
            "has one yet. Give the same command with --invite NAME first."
        )
    door = Door(
        roster,
        person_name(_login() if user is None else user),
        cookie=f"anchor-{'token' if roster else 'name'}-{digest(str(folder.resolve()))[:12]}",
        https=address.url.startswith("https:"),
    )
    source = ItemSource(str(data), None if media is None else Path(media), format, columns or {})
    with ExitStack() as stack:
        listener = stack.enter_context(address.listen())
        address = replace(address, port=listener.getsockname()[1])
        site = stack.enter_context(open_site(source, folder, blind=blind))
        app = create_app(site, door, Names(address.host_names, address.public_origin))
        studio = Studio(address.url, folder, _start(app, listener, stack), stack.pop_all())
    if browser and roster is None:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[studio.url], daemon=True).start()
    return studio


def folder_for(data: str | Path, workspace: str | Path | None) -> Path:
    """Where the studio on `data` keeps its work and its people."""
    if not (is_workspace(data) or Path(data, FILE_NAME).is_file()):
        return default_workspace(str(data)) if workspace is None else Path(workspace).absolute()
    if workspace is not None:
        raise SetupError(f"{data} keeps its own work. Leave --workspace out.")
    return Path(data).absolute()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "annotator"


def _start(app: "ASGIApp", listener: socket.socket, stack: ExitStack) -> threading.Thread:
    """In a thread with its own event loop, which leaves a notebook's loop and signals alone."""
    import uvicorn

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="studio", daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    while not server.started:
        thread.join(0.005)
        if not thread.is_alive():
            raise SetupError("The studio's server did not start. See the messages above.")
    return thread
