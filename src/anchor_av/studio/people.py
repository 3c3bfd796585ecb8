"""Who is calling: a name of one's own choice on this machine, or else the holder of a token."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from starlette.requests import HTTPConnection

from anchor_av.studio.workspace.kind import RefusedError
from anchor_av.studio.workspace.roster import Roster, person_name

_COOKIE_SECONDS = 90 * 24 * 3600
NO_TOKEN = "This studio needs a personal link. Open yours, or ask whoever runs it for a new one."


@dataclass(frozen=True)
class Door:
    """Once anyone has been invited, only those with a link come in.

    Until then a caller is `user`.
    """

    people: Roster
    user: str
    # Browsers share cookies between ports, so each studio's has a name of its own.
    name: str
    https: bool
    # Whether links are needed even if the list of people is deleted.
    always: bool

    @property
    def roster(self) -> Roster | None:
        return self.people if self.always or self.people.exists() else None

    @property
    def cookie(self) -> str:
        return f"anchor-{'token' if self.roster else 'name'}-{self.name}"

    def caller(self, connection: HTTPConnection) -> str | None:
        held = connection.cookies.get(self.cookie, "")
        if self.roster:
            return self.roster.holder_of(held)
        try:
            return person_name(unquote(held))
        except RefusedError:
            return self.user

    def remember(self, response: Response, value: str) -> None:
        response.set_cookie(
            self.cookie, value, _COOKIE_SECONDS, secure=self.https, httponly=True, samesite="strict"
        )


async def _caller(request: Request) -> str:
    return str(request.state.user)


User = Annotated[str, Depends(_caller)]
_Text = Annotated[str, Body(embed=True, max_length=1000)]


def router(door: Door, facts: dict[str, Any], names: Callable[[], list[str]]) -> APIRouter:
    # `facts` is what the session says of the studio; `names` gives those who have worked in it.
    routes = APIRouter()

    def session_of(user: str) -> dict[str, Any]:
        people = sorted({user, *(door.roster.names() if door.roster else names())})
        return facts | {"user": user, "people": people, "can_rename": door.roster is None}

    @routes.get("/session")
    def session(user: User) -> dict[str, Any]:
        return session_of(user)

    @routes.post("/session")
    def rename(user: _Text, response: Response) -> dict[str, Any]:
        if door.roster:
            raise HTTPException(403, "Your name comes with your link. Ask for another link.")
        name = person_name(user)
        door.remember(response, quote(name, safe=""))
        return session_of(name)

    @routes.post("/join")
    def join(token: _Text, response: Response) -> dict[str, Any]:
        if door.people.holder_of(token) is None:
            raise HTTPException(401, "This link does not work any more. Ask for a new one.")
        door.remember(response, token)
        return {}

    return routes
