"""Routes for the whole data set: the queue, assignment, progress, the library and export."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from anchor_av.annotating import exporting, queue
from anchor_av.annotating.workspace import Workspace
from anchor_av.studio.people import User

_MAX_NOTES = 3000


class _Window(BaseModel):
    offset: int = Field(default=0, ge=0, le=2**31)
    limit: int = Field(default=50, ge=0, le=1000)


class _Page(queue.Filter, _Window):
    order: queue.Order = "need"


class _Next(queue.Filter):
    after: str | None = None


class _Search(_Window):
    search: str = ""


class _Assignment(BaseModel):
    ids: list[Annotated[str, Field(min_length=1)]] | None = None
    filter: queue.Filter | None = None
    people: list[str] = Field(default=[], max_length=1000)


def router(workspace: Workspace) -> APIRouter:
    routes = APIRouter()

    @routes.get("/queue")
    def page(asked: Annotated[_Page, Query()]) -> dict[str, Any]:
        return queue.page(workspace, asked, asked.order, asked.offset, asked.limit)

    @routes.get("/queue/next")
    def following(asked: Annotated[_Next, Query()], user: User) -> dict[str, Any]:
        return {"id": queue.next_for(workspace, user, asked, asked.after)}

    @routes.get("/progress")
    def progress() -> dict[str, Any]:
        return queue.progress(workspace)

    @routes.post("/assign")
    def assign(sent: _Assignment) -> dict[str, Any]:
        if (chosen := sent.filter if sent.ids is None else sent.ids) is None:
            raise HTTPException(400, "Say what to assign: give `ids` or `filter`.")
        return {"assigned": queue.assign(workspace, chosen, sent.people)}

    @routes.get("/library")
    def library(asked: Annotated[_Search, Query()]) -> dict[str, Any]:
        return queue.library(workspace, asked.search, asked.offset, asked.limit)

    @routes.get("/export")
    def export(format: str = "native") -> Response:
        rendered = exporting.render(workspace, format, None)
        name = "refined.jsonl" if format == "native" else f"refined-{format}.jsonl"
        headers = {
            "Content-Disposition": f'attachment; filename="{name}"',
            # What the format left out or changed. Proxies refuse long headers.
            "X-Notes": urlencode({"note": rendered.notes[1:]}, doseq=True)[:_MAX_NOTES],
        }
        return Response("".join(rendered.pieces), headers=headers, media_type="application/jsonl")

    return routes
