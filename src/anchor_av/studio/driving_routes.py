"""The routes that only driving frames have."""

from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Body
from starlette.responses import FileResponse

from anchor_av.media.reader import LocalMediaReader
from anchor_av.studio.assistant import Assistant
from anchor_av.studio.driving import aids
from anchor_av.studio.driving.sheets import SheetElement
from anchor_av.studio.people import User
from anchor_av.studio.workspace.editing import Editor
from anchor_av.studio.workspace.store import Workspace

_MAX_PLAN = 2000


def router(workspace: Workspace) -> APIRouter:
    routes = APIRouter(prefix="/driving")
    _add_frames(routes, workspace)
    _add_aids(routes, workspace)
    return routes


def _add_frames(routes: APIRouter, workspace: Workspace) -> None:
    @routes.get("/picture")
    def picture(id: str) -> FileResponse:
        # Whole, since a distant light is a few pixels. Kept, so that it can be fetched ahead.
        headers = {"Cache-Control": "private, max-age=300"}
        return FileResponse(aids.picture_of(workspace, id), 200, headers, "image/png")

    @routes.get("/scene")
    def scene(id: str, user: User, review: bool = False) -> dict[str, Any]:
        return aids.neighbours(Editor(workspace, user, review), id)

    @routes.get("/glance")
    def glance(id: str, user: User, review: bool = False) -> dict[str, Any]:
        return aids.glance(Editor(workspace, user, review), id)

    @routes.get("/drive")
    def drive(id: str, user: User) -> dict[str, Any]:
        return aids.drive(Editor(workspace, user), id)

    @routes.post("/plan")
    def plan(id: str, plan: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
        return aids.plan_check(workspace, id, plan[:_MAX_PLAN])


def _add_aids(routes: APIRouter, workspace: Workspace) -> None:
    assistant = Assistant(LocalMediaReader())
    # Clicks that wait for the model must not take the threads that other requests need.
    in_turn = ThreadPoolExecutor(1, "masks")

    @routes.get("/words")
    def words() -> dict[str, Any]:
        return aids.words()

    @routes.post("/suggestions")
    def suggestions(id: str, pick: SheetElement) -> dict[str, str | None]:
        return aids.suggestions(aids.picture_of(workspace, id), pick)

    @routes.post("/outline")
    async def outline(id: str, pick: SheetElement) -> aids.Proposal:
        def propose() -> aids.Proposal:
            return aids.propose(assistant, aids.picture_of(workspace, id), pick)

        return await wrap_future(in_turn.submit(propose))
