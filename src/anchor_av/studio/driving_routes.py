"""The routes that only driving frames have."""

from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Body
from starlette.responses import FileResponse

from anchor_av.annotating.assistant import Assistant
from anchor_av.annotating.editing import Editor
from anchor_av.annotating.workspace import Workspace
from anchor_av.driving.refining import aids, scenes
from anchor_av.driving.refining.sheets import Pick
from anchor_av.media.footage import LocalFootage
from anchor_av.studio.people import User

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
        return FileResponse(scenes.picture_of(workspace, id), 200, headers, "image/png")

    @routes.get("/scene")
    def scene(id: str, user: User, review: bool = False) -> dict[str, Any]:
        return scenes.neighbours(Editor(workspace, user, review), id)

    @routes.get("/glance")
    def glance(id: str, user: User, review: bool = False) -> dict[str, Any]:
        return scenes.glance(Editor(workspace, user, review), id)

    @routes.get("/drive")
    def drive(id: str, user: User) -> dict[str, Any]:
        return scenes.drive(Editor(workspace, user), id)

    @routes.post("/plan")
    def plan(id: str, plan: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
        return scenes.plan_check(workspace, id, plan[:_MAX_PLAN])


def _add_aids(routes: APIRouter, workspace: Workspace) -> None:
    assistant = Assistant(LocalFootage())
    # Clicks that wait for the model must not take the threads that other requests need.
    in_turn = ThreadPoolExecutor(1, "masks")

    @routes.get("/words")
    def words() -> dict[str, Any]:
        return aids.words()

    @routes.post("/suggestions")
    def suggestions(id: str, pick: Pick) -> dict[str, str | None]:
        return aids.suggestions(scenes.picture_of(workspace, id), pick)

    @routes.post("/outline")
    async def outline(id: str, pick: Pick) -> aids.Proposal:
        def propose() -> aids.Proposal:
            return aids.propose(assistant, scenes.picture_of(workspace, id), pick)

        return await wrap_future(in_turn.submit(propose))
