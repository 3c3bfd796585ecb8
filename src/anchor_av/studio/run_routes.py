"""Routes for a run: its replies, their evidence, and blind rating."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, StrictInt

from anchor_av.core.results import Facet
from anchor_av.reporting.browsing import Classes
from anchor_av.running.store import open_store
from anchor_av.studio.app import Site
from anchor_av.studio.people import User
from anchor_av.studio.runs import RunViewer, rubrics

_Text = Annotated[str, Field(max_length=1000)]
_Count = Annotated[int, Query(ge=0, le=2**31)]


class _Filters(BaseModel):
    search: _Text = ""
    model: _Text = ""
    condition: _Text = ""
    gap: _Text = ""
    outcome: _Text = ""
    finding: _Text = ""
    audit: _Text = ""
    cue: _Text = ""

    @property
    def wanted(self) -> dict[str, str]:
        return self.model_dump(include=set(Classes._fields), exclude_defaults=True)


class _Page(_Filters):
    offset: int = Field(default=0, ge=0, le=2**31)
    limit: int = Field(default=50, ge=0, le=1000)


class _Item(_Filters):
    item: str


class _Rating(BaseModel):
    id: _Text
    facet: Facet
    value: StrictInt | None


@contextmanager
def open_run_site(run: Path, media: Path | None, *, blind: bool) -> Iterator[Site]:
    """Yield the run as it is now. Its store is only read. `blind` serves nothing but the rating."""
    with open_store(run) as store:
        viewer = RunViewer(store, run, media)
        rating, people, rules = _rating(viewer), viewer.rating.raters, viewer.info.rules
        if blind:
            # Not the folder's name, which is often the model's.
            yield Site("rating", "Replies to rate", [rating], lambda _: None, people, rules)
        else:
            routers = [_browsing(viewer), rating]
            yield Site("run", run.resolve().name, routers, viewer.find, people, rules)


def _browsing(viewer: RunViewer) -> APIRouter:
    """Return all that tells whose a reply is."""
    routes = APIRouter(prefix="/run")

    @routes.get("/replies")
    def replies(asked: Annotated[_Page, Query()]) -> dict[str, Any]:
        return viewer.browser.page(asked.search, asked.wanted, asked.offset, asked.limit)

    @routes.get("/item")
    def item(asked: Annotated[_Item, Query()]) -> dict[str, Any]:
        return viewer.item(asked.item, asked.search, asked.wanted)

    @routes.get("/reply")
    def reply(item: str, place: _Count) -> dict[str, Any]:
        return viewer.reply(item, place)

    @routes.get("/ratings")
    def count() -> dict[str, int]:
        return {"count": viewer.rating.count()}

    @routes.get("/ratings.jsonl")
    def download() -> Response:
        headers = {"Content-Disposition": 'attachment; filename="ratings.jsonl"'}
        text = "".join(viewer.rating.lines())
        return Response(text, headers=headers, media_type="application/jsonl")

    return routes


def _rating(viewer: RunViewer) -> APIRouter:
    routes = APIRouter(prefix="/run")

    @routes.get("/rubrics")
    def scales() -> dict[str, Any]:
        return {"rubrics": rubrics(), "replaced": bool(viewer.info.replaced_rubrics)}

    @routes.get("/sheet")
    def sheet(user: User, position: _Count = 0, unrated: bool = False) -> dict[str, Any]:
        return viewer.rating.sheet(user, position, unrated=unrated)

    @routes.put("/rating")
    def rate(sent: _Rating, user: User) -> None:
        viewer.rating.rate(user, sent.id, sent.facet, sent.value)

    return routes
