"""The web application: a site's routes and the scripts, behind the guards."""

import mimetypes
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse
from starlette.staticfiles import StaticFiles

from anchor_av.annotating.assistant import has_local_models
from anchor_av.annotating.errors import ConflictError, NotYoursError, RefusedError, UnknownError
from anchor_av.core.errors import AnchorError, StoreError
from anchor_av.core.settings import Rules
from anchor_av.running.config import read_config
from anchor_av.running.progress import log
from anchor_av.studio import media_routes, people
from anchor_av.studio.guards import Guards, Names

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
