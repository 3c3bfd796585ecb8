"""Build the web application: a site's routes and scripts, behind the guards."""

import ipaddress
import mimetypes
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import FileResponse, JSONResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anchor_av.core.errors import AnchorError, StoreError
from anchor_av.core.settings import Rules
from anchor_av.running.config import read_config
from anchor_av.running.progress import log
from anchor_av.studio import media_routes, people
from anchor_av.studio.assistant import has_local_models
from anchor_av.studio.people import NO_TOKEN, Door
from anchor_av.studio.workspace.kind import ConflictError, NotYoursError, RefusedError, UnknownError

MAX_BODY_BYTES = 32 * 2**20
_JOIN = "/api/join"
_MAX_JOIN_BYTES = 4096
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; media-src 'self' blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@dataclass(frozen=True)
class Names:
    """What the studio may be called. A site can point any name of its own at this machine."""

    hosts: frozenset[str]
    # The origin that a reverse proxy serves it under.
    public_origin: str | None

    def allow(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.hosts or ipaddress.ip_address(name) is not None
        except ValueError:
            return False


class Guards:
    def __init__(self, app: ASGIApp, door: Door, names: Names) -> None:
        self._app, self._door, self._names = app, door, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store" if is_api else "no-cache")
            await send(message)

        limit = _MAX_JOIN_BYTES if scope["path"] == _JOIN else MAX_BODY_BYTES
        connection = HTTPConnection(scope)
        try:
            self._check_address(connection.headers)
            if is_api:
                self._check_origin(connection.headers)
                self._admit(connection)
            _check_size(int(connection.headers.get("content-length", 0)), limit)
        except HTTPException as refusal:
            response = JSONResponse({"error": refusal.detail}, refusal.status_code)
            return await response(scope, receive, with_headers)
        return await self._app(scope, _limited(receive, limit), with_headers)

    def _check_address(self, headers: Headers) -> None:
        if not self._names.allow(headers.get("host", "")):
            raise HTTPException(
                400, "The studio does not go by this name. Start it with --public-url for that."
            )
        if self._door.roster is None and any(name in headers for name in _FORWARDED):
            raise HTTPException(
                403, "Behind a proxy everybody needs a token. Start the studio with --public-url."
            )

    def _check_origin(self, headers: Headers) -> None:
        # Cookies do not tell ports apart, and on this machine none is needed.
        own = (None, f"http://{headers['host']}", self._names.public_origin)
        site = headers.get("sec-fetch-site", "none")
        if headers.get("origin") not in own or site not in ("same-origin", "none"):
            raise HTTPException(403, "Another site made this request. Use the studio's own page.")

    def _admit(self, connection: HTTPConnection) -> None:
        if connection.scope["path"] == _JOIN:
            return
        try:
            user = self._door.caller(connection)
        except StoreError:
            message = "The list of people cannot be read. Tell whoever runs the studio."
            raise HTTPException(503, message) from None
        if user is None:
            raise HTTPException(401, NO_TOKEN)
        connection.state.user = user


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The request is larger than {limit:,} bytes. Send less.")


def _limited(receive: Receive, limit: int) -> Receive:
    # A body that comes in chunks states no length.
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, limit)
        return message

    return counted


_STATIC = Path(__file__).with_name("static")
_STATUSES = {UnknownError: 404, NotYoursError: 403, ConflictError: 409, StoreError: 503}


@dataclass(frozen=True)
class Site:
    """What one studio shows."""

    mode: Literal["items", "run", "rating", "driving"]
    title: str
    routers: Sequence[APIRouter]
    # The media file with a key, if it is the site's own.
    find: Callable[[str], Path | None]
    # Everybody who has worked here.
    people: Callable[[], list[str]]
    # Those that boxes are drawn by. Without any, they are those that a new run would get.
    rules: Rules | None = None


def create_app(site: Site, door: people.Door, names: Names) -> Guards:
    # The pages of API docs would load their scripts from the network.
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    facts = {
        "mode": site.mode,
        "title": site.title,
        "can_propose": has_local_models(),
        "box_seconds": (site.rules or read_config().rules or Rules()).box_seconds,
    }
    media = media_routes.router(site.find)
    for router in (people.router(door, facts, site.people), media, *site.routers):
        app.include_router(router, prefix="/api")
    # Windows takes these from its registry, where they are often wrong.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.add_api_route("/", lambda: FileResponse(_STATIC / "index.html"))
    app.add_api_route("/join", lambda: FileResponse(_STATIC / "join.html"))
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (AnchorError, HTTPException, RequestValidationError, sqlite3.Error):
        app.add_exception_handler(kind, _explain)
    return Guards(app, door, names)


async def _explain(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        place = ".".join(map(ascii, fault["loc"][1:] or fault["loc"])).replace("'", "")
        return JSONResponse({"error": f"`{place}` cannot be used. {fault['msg']}."}, 400)
    if isinstance(error, sqlite3.Error):
        message = f"The workspace cannot be used: {error}. Check that its disk has room."
        log.error("%s", message)
        return JSONResponse({"error": message}, 503)
    details = error.details if isinstance(error, RefusedError) else {}
    return JSONResponse({"error": str(error), **details}, _STATUSES.get(type(error), 422))
