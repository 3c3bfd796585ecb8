"""Anthropic's Message Batches."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import anthropic
import httpx2

from anchor_av.core.requests import Reply
from anchor_av.models.anthropic.endpoint import Endpoint
from anchor_av.models.anthropic.messages import read_reply
from anchor_av.models.base import BatchLostError, CallError
from anchor_av.models.batching import Outcome, identifier, known, offered, outcomes
from anchor_av.models.service import Json

_PATH = "/v1/messages/batches"
_OPENING, _CLOSING = b'{"requests":[', b"]}"
_CHUNK_BYTES = 1 << 20


def submit(endpoint: Endpoint, lines: Path) -> str:
    """The SDK's `batches.create` would hold the whole batch in memory several times over."""
    size = lines.stat().st_size - len(b"\n")
    headers = {"Content-Length": str(len(_OPENING) + size + len(_CLOSING))}
    with offered(endpoint), lines.open("rb") as file:
        made = endpoint.send(
            lambda client: client.post(
                _PATH,
                content=_as_array(file, size),
                options={"headers": headers},
                cast_to=httpx2.Response,
            )
        )
    return identifier(endpoint, made)


def find(endpoint: Endpoint, count: int, since: datetime) -> list[str]:
    """A batch has no name here, so every one of the right age and size may be ours."""
    with offered(endpoint), endpoint.reading("a list of batches without their sizes"):
        recent = endpoint.listed_since(
            since,
            lambda client, after: (
                client.messages.batches.with_raw_response.list(
                    limit=100, after_id=after or anthropic.omit
                ).http_response
            ),
            lambda batch: datetime.fromisoformat(batch["created_at"]).timestamp(),
        )
        return [identifier(endpoint, batch) for batch in recent if _size(batch) == count]


def collect(endpoint: Endpoint, batch: str) -> Iterator[Outcome] | None:
    with known(endpoint, batch):
        state = endpoint.send(
            lambda client: client.messages.batches.with_raw_response.retrieve(batch).http_response
        )
    with endpoint.reading(state):
        if state["processing_status"] != "ended":
            return None
        expected = _size(state)
    if state.get("archived_at"):
        raise BatchLostError(f"{endpoint.address} no longer has the results of the batch {batch}.")
    # Behind a gateway `results_url` names another host, to which the key must not go.
    path = f"{_PATH}/{quote(batch, safe='')}/results"
    lines = endpoint.lines(lambda client: client.get(path, cast_to=httpx2.Response, stream=True))
    return outcomes(endpoint, batch, lines, expected, partial(_reply, endpoint))


def _as_array(file: BinaryIO, size: int) -> Iterator[bytes]:
    """The first `size` bytes of JSON Lines, which hold no line break but between records."""
    yield _OPENING
    for start in range(0, size, _CHUNK_BYTES):
        yield file.read(min(_CHUNK_BYTES, size - start)).replace(b"\n", b",")
    yield _CLOSING


def _size(batch: Json) -> int:
    return sum(map(int, batch["request_counts"].values()))


def _reply(endpoint: Endpoint, line: Json) -> Reply:
    result = line["result"]
    if result["type"] == "succeeded":
        return read_reply(endpoint, result["message"])
    if result["type"] == "errored":
        raise endpoint.inner_error(result["error"])
    ending = endpoint.secrets.excerpt(result["type"])
    raise CallError(f"The batch ended before this request was run ({ending}).", "retry")
