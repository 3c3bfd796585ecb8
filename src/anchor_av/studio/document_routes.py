"""Routes for one document: saving, its history, verification and second review."""

from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from anchor_av.annotating import reviewing, verifying
from anchor_av.annotating.editing import Editor
from anchor_av.annotating.workspace import Workspace
from anchor_av.core.verification import Marks
from anchor_av.studio.people import User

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


def _json(content: object) -> Response:
    """FastAPI's own encoder would take longer over thousands of boxes than the save does."""
    return Response(to_json(content), media_type="application/json")


def router(workspace: Workspace) -> APIRouter:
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

    @routes.post("/revert")
    def revert(id: str, sent: _Revert, user: User, review: bool = False) -> Response:
        return _json(Editor(workspace, user, review).revert(id, sent.base, sent.revision))


def _add_verifying(routes: APIRouter, workspace: Workspace) -> None:
    @routes.get("/verification")
    def verification(id: str, user: User) -> Response:
        return _json(verifying.verification(workspace, id, user))

    @routes.put("/verification")
    def verify(id: str, marks: Marks, user: User, subject: str | None = None) -> Response:
        verifying.mark(workspace, id, user, marks, subject)
        return verification(id, user)


def _add_reviewing(routes: APIRouter, workspace: Workspace) -> None:
    @routes.get("/agreement")
    def agreement(user: User, id: str | None = None) -> Response:
        if id is None:
            return _json({"tables": reviewing.team_agreement(workspace)})
        return _json(reviewing.comparison(workspace, id, user))

    @routes.post("/settle")
    def settle(id: str, sent: _Settle, user: User) -> Response:
        return _json(reviewing.settle(workspace, id, user, sent.base, sent.keep))
