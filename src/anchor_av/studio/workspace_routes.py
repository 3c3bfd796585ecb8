"""The routes of a workspace: saving, history, review, the queue and export."""

from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Body, HTTPException, Query, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from anchor_av.core.verification import VerificationMarks
from anchor_av.studio.people import User
from anchor_av.studio.workspace import editing, exporting, queue, reviewing
from anchor_av.studio.workspace.editing import Editor
from anchor_av.studio.workspace.store import Workspace

_MAX_REVISION = 2**53
_Revision = Annotated[int, Field(ge=0, le=_MAX_REVISION)]


class _Save(BaseModel):
    base: _Revision
    change: str = Field(min_length=1, max_length=200)
    document: dict[str, Any]
    finish: bool = False


class _Revert(BaseModel):
    base: _Revision
    revision: _Revision


class _Settle(BaseModel):
    base: _Revision
    keep: Literal["first", "second"]
    seen: _Revision | None = None


def _json(content: object) -> Response:
    # FastAPI's own encoder would take longer over thousands of boxes than the save does.
    return Response(to_json(content), media_type="application/json")


def document_router(workspace: Workspace) -> APIRouter:
    routes = APIRouter()
    _add_editing(routes, workspace)
    _add_reviewing(routes, workspace)
    if workspace.kind.verified:
        _add_verifying(routes, workspace)
    return routes


def _add_editing(routes: APIRouter, workspace: Workspace) -> None:
    # Saves go one at a time anyway. Threads that fight over the lock are slower, and not fair.
    in_turn = ThreadPoolExecutor(1, "saves")

    @routes.get("/document")
    def document(id: str, user: User, review: bool = False) -> Response:
        return _json(Editor(workspace, user, review).open(id))

    @routes.put("/document")
    async def save(id: str, sent: _Save, user: User, review: bool = False) -> Response:
        def store() -> Response:
            editor = Editor(workspace, user, review)
            return _json(editor.save(id, sent.base, sent.document, sent.change, finish=sent.finish))

        # Finishing may open the media, which nobody else should wait for.
        return (
            await run_in_threadpool(store)
            if sent.finish
            else await wrap_future(in_turn.submit(store))
        )

    @routes.post("/documents")
    def create(media: Annotated[str, Body(embed=True, max_length=200)], user: User) -> Response:
        return _json(Editor(workspace, user).create(media))

    @routes.get("/history")
    def history(id: str, user: User, review: bool = False) -> Response:
        return _json(Editor(workspace, user, review).history(id))

    @routes.get("/revision")
    def revision(
        id: str,
        revision: Annotated[int, Query(ge=0, le=_MAX_REVISION)],
        user: User,
        review: bool = False,
    ) -> Response:
        return _json({"document": Editor(workspace, user, review).revision(id, revision)})

    @routes.post("/reopen")
    def reopen(
        id: str, base: Annotated[_Revision, Body(embed=True)], user: User, review: bool = False
    ) -> Response:
        return _json(Editor(workspace, user, review).reopen(id, base))

    @routes.post("/revert")
    def revert(id: str, sent: _Revert, user: User, review: bool = False) -> Response:
        return _json(Editor(workspace, user, review).revert(id, sent.base, sent.revision))


def _add_verifying(routes: APIRouter, workspace: Workspace) -> None:
    @routes.get("/verification")
    def verification(id: str, user: User) -> Response:
        return _json(editing.verification(workspace, id, user))

    @routes.put("/verification")
    def verify(
        id: str, marks: VerificationMarks, user: User, subject: str | None = None
    ) -> Response:
        editing.mark(workspace, id, user, marks, subject)
        return verification(id, user)


def _add_reviewing(routes: APIRouter, workspace: Workspace) -> None:
    @routes.get("/agreement")
    def agreement(user: User, id: str | None = None) -> Response:
        if id is None:
            return _json({"tables": reviewing.team_agreement(workspace)})
        return _json(reviewing.comparison(workspace, id, user))

    @routes.post("/settle")
    def settle(id: str, sent: _Settle, user: User) -> Response:
        return _json(reviewing.settle(workspace, id, user, sent.base, sent.keep, sent.seen))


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


def team_router(workspace: Workspace) -> APIRouter:
    routes = APIRouter()

    @routes.get("/queue")
    def page(asked: Annotated[_Page, Query()], user: User) -> dict[str, Any]:
        return queue.page(workspace, asked, asked.order, asked.offset, asked.limit, user)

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

    @routes.delete("/document")
    def delete(id: str, user: User) -> None:
        Editor(workspace, user).delete(id)

    @routes.get("/library")
    def library(asked: Annotated[_Search, Query()]) -> dict[str, Any]:
        return queue.library(workspace, asked.search, asked.offset, asked.limit)

    @routes.get("/export")
    def export(format: str = "native", verdicts: str = "") -> Response:
        rendered = exporting.render(workspace, format, None, verdicts.split())
        name = "refined.jsonl" if format == "native" else f"refined-{format}.jsonl"
        headers = {
            "Content-Disposition": f'attachment; filename="{name}"',
            # What the format left out or changed. Proxies refuse long headers.
            "X-Notes": urlencode({"note": rendered.notes[1:]}, doseq=True)[:_MAX_NOTES],
        }
        return Response("".join(rendered.pieces), headers=headers, media_type="application/jsonl")

    return routes
