"""The routes that play a site's media, and describe it a window at a time."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field
from starlette.responses import FileResponse, Response

from anchor_av.media.probe import probe
from anchor_av.media.proxy import Proxies
from anchor_av.media.reader import LocalMediaReader
from anchor_av.media.timeline import PEAKS_PER_SECOND, Browsing
from anchor_av.studio.assistant import Assistant, Transcript, has_local_models

Value = TypeVar("Value")
Find = Callable[[str], Path | None]

_MOST_SECONDS = 10**7
_MOST_WINDOW_SECONDS = 600
_MOST_THUMBNAILS = 32
_GONE = 499
_Seconds = Annotated[float, Field(ge=0, le=_MOST_SECONDS)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Playing(BaseModel):
    key: str
    encode: bool = False


class _Moment(BaseModel):
    key: str
    seconds: _Seconds


class _Click(_Moment):
    point: tuple[_Share, _Share]


class _Lane:
    """Threads for one sort of work. No sort can hold up another, or the threads that save."""

    def __init__(self, find: Find, threads: int) -> None:
        self._find = find
        self._turns = anyio.Semaphore(threads)
        self._threads = anyio.CapacityLimiter(threads)

    async def run(self, request: Request, key: str, work: Callable[[Path], Value]) -> Value:
        async with self._turns:
            if await request.is_disconnected():
                raise HTTPException(_GONE, "The page no longer wants this.")
            return await anyio.to_thread.run_sync(
                lambda: work(self._path(key)), abandon_on_cancel=True, limiter=self._threads
            )

    def _path(self, key: str) -> Path:
        if (path := self._find(key)) is None:
            raise HTTPException(404, "This media file is not one of the data set's.")
        return path


def router(find: Find) -> APIRouter:
    # `find` gives the file with a key, or None. No other file is ever opened.
    routes, media_reader = APIRouter(prefix="/media"), LocalMediaReader()
    browsing, quick = Browsing(media_reader), _Lane(find, 32)
    _add_playing(routes, quick, Proxies(media_reader), browsing)
    _add_strips(routes, _Lane(find, 2), _Lane(find, 2), browsing)
    _add_models(routes, quick, _Lane(find, 1), _Lane(find, 1), Assistant(media_reader))
    return routes


def _add_playing(routes: APIRouter, lane: _Lane, proxies: Proxies, browsing: Browsing) -> None:
    @routes.get("/info")
    async def info(request: Request, key: str) -> dict[str, Any]:
        found = await lane.run(request, key, probe)
        return {
            "kind": found.kind,
            "seconds": found.duration,
            "size": found.size,
            "has_sound": found.has_sound,
            "can_transcribe": found.has_sound and has_local_models(),
        }

    @routes.post("/prepare")
    async def prepare(request: Request, body: _Playing) -> dict[str, Any]:
        share = await lane.run(request, body.key, lambda p: proxies.prepare(p, encode=body.encode))
        return {"ready": share is None, "share": 1 if share is None else share}

    @routes.get("/file")
    async def file(request: Request, key: str, encode: bool = False) -> Response:
        def respond(path: Path) -> Response:
            if (playable := proxies.find(path, encode=encode)) is None:
                raise HTTPException(409, "The playable copy of this file is not ready yet.")
            # Never a type guessed from the name, under which a file could be taken for a page.
            kind = "application/octet-stream" if playable == path else "video/mp4"
            return FileResponse(playable, media_type=kind, stat_result=playable.stat())

        return await lane.run(request, key, respond)

    @routes.get("/frames")
    async def frames(request: Request, key: str, start: _Seconds, end: _Seconds) -> list[float]:
        _check_window(start, end)
        return await lane.run(request, key, lambda path: browsing.frame_seconds(path, start, end))

    @routes.get("/still")
    async def still(request: Request, key: str, seconds: _Seconds = 0) -> Response:
        jpeg = await lane.run(request, key, lambda path: browsing.still(path, seconds))
        return Response(jpeg, media_type="image/jpeg")


def _add_strips(routes: APIRouter, pictures: _Lane, sounds: _Lane, browsing: Browsing) -> None:
    @routes.get("/thumbnails")
    async def thumbnails(
        request: Request,
        key: str,
        start: _Seconds,
        step: _Seconds,
        count: Annotated[int, Query(ge=1, le=_MOST_THUMBNAILS)],
    ) -> list[str | None]:
        jpegs = await pictures.run(
            request, key, lambda p: browsing.thumbnails(p, start, step, count)
        )
        return [b64encode(jpeg).decode() if jpeg else None for jpeg in jpegs]

    @routes.get("/waveform")
    async def waveform(
        request: Request, key: str, start: _Seconds, end: _Seconds
    ) -> dict[str, Any]:
        _check_window(start, end)
        peaks = await sounds.run(request, key, lambda path: browsing.peaks(path, start, end))
        return {"peaks": b64encode(peaks).decode(), "per_second": PEAKS_PER_SECOND}


def _add_models(
    routes: APIRouter, quick: _Lane, looking: _Lane, listening: _Lane, assistant: Assistant
) -> None:
    @routes.post("/propose")
    async def propose(request: Request, click: _Click) -> dict[str, Any]:
        xyxy = await looking.run(
            request, click.key, lambda path: assistant.propose(path, click.seconds, click.point)
        )
        return {"xyxy": xyxy}

    @routes.get("/transcript")
    async def transcript(request: Request, key: str) -> Transcript:
        return await quick.run(request, key, assistant.transcript)

    @routes.post("/transcript")
    async def listen(request: Request, moment: _Moment) -> Transcript:
        return await listening.run(
            request, moment.key, lambda path: assistant.listen(path, moment.seconds)
        )


def _check_window(start: float, end: float) -> None:
    if not 0 <= end - start <= _MOST_WINDOW_SECONDS:
        raise HTTPException(400, f"`end` must be 0 to {_MOST_WINDOW_SECONDS} s after `start`.")
