"""Start and stop a studio, and work out its addresses."""

import errno
import getpass
import ipaddress
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.extras import require
from anchor_av.running.database import FILE_NAME, is_workspace
from anchor_av.running.progress import log
from anchor_av.studio.items.source import ItemSource, default_workspace
from anchor_av.studio.workspace.roster import Roster, person_name

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    public_url: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise SetupError(f"There is no port {self.port}. Choose 1 to 65535, or 0 for any.")
        if self.public_url is not None:
            _origin(self.public_url)

    @property
    def is_private(self) -> bool:
        """Whether only this machine can reach it."""
        ip = self._ip()
        return self.public_url is None and (ip.is_loopback if ip else self.host == "localhost")

    @property
    def public_origin(self) -> str | None:
        return None if self.public_url is None else _origin(self.public_url)

    @property
    def url(self) -> str:
        """What people open."""
        ip = self._ip()
        host = socket.gethostname() if not self.host or (ip and ip.is_unspecified) else self.host
        return self.public_origin or f"http://{_bracketed(host)}:{self.port}"

    @property
    def host_names(self) -> frozenset[str]:
        return frozenset({"localhost", self.host.lower(), urlsplit(self.url).hostname or ""} - {""})

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            raise SetupError(self._why_not(error)) from None
        # Connections inherit it. Without it, each answer waits 40 ms between headers and body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _why_not(self, error: Exception) -> str:
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE:
            return f"Port {self.port} is in use. Stop what uses it, or give --port another number."
        if code == errno.EACCES:
            return f"You may not listen on port {self.port}. Give --port a number above 1023."
        return f"Cannot listen on {self.host}. Give --host an address of this machine."

    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _origin(url: str) -> str:
    # As a browser writes it.
    try:
        parts = urlsplit(url.strip())
        port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
        if parts.hostname and not (parts.path.strip("/") or parts.query or parts.username):
            host = parts.hostname.encode("idna").decode()
            return f"{parts.scheme}://{_bracketed(host)}{port}"
    except (ValueError, KeyError):
        pass
    raise SetupError(
        "--public-url is the address that people open, with no path, such as "
        "https://studio.example.org."
    )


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
        tokens: Refuse to start on loopback unless people have been invited.
        public_url: What people open, if a reverse proxy serves it. It demands tokens.
        browser: Open the page.

    Raises:
        AnchorError: The data cannot be read, or the port or the workspace is in use.
    """
    require("The studio", "studio", "fastapi", "uvicorn")
    from anchor_av.studio.app import Names, create_app
    from anchor_av.studio.people import Door
    from anchor_av.studio.sites import open_site

    address, folder = Address(host, port, public_url), folder_for(data, workspace)
    roster, guarded = Roster(folder), tokens or not address.is_private
    if guarded and not roster.names():
        raise SetupError(
            "A studio that others can reach needs a personal token for each person, and nobody "
            "has one yet. Give the same command with --invite NAME first."
        )
    door = Door(
        roster,
        person_name(_login() if user is None else user),
        name=digest(str(folder.resolve()))[:12],
        always=guarded,
        https=address.url.startswith("https:"),
    )
    source = ItemSource(str(data), None if media is None else Path(media), format, columns or {})
    with ExitStack() as stack:
        listener = stack.enter_context(address.listen())
        address = replace(address, port=listener.getsockname()[1])
        site = stack.enter_context(open_site(source, folder, blind=blind))
        app = create_app(site, door, Names(address.host_names, address.public_origin))
        studio = Studio(address.url, folder, _start(app, listener, stack), stack.pop_all())
    if door.roster:
        log.info("Everybody needs their personal link. For one of your own, give --invite NAME.")
    elif browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[studio.url], daemon=True).start()
    return studio


def folder_for(data: str | Path, workspace: str | Path | None) -> Path:
    """Return where the studio on `data` keeps its work and its people."""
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
    # In a thread with its own event loop, which leaves a notebook's loop and signals alone.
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
