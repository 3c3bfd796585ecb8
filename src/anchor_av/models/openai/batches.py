"""OpenAI's Batch API. No file is ever deleted: the service drops them after 30 days."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Final
from urllib.parse import quote

import httpx2

from anchor_av.core.requests import Reply
from anchor_av.models.base import BatchRefusedError, CallError, QueueFullError
from anchor_av.models.batching import Outcome, identifier, json_line, known, offered, outcomes
from anchor_av.models.openai.endpoint import Endpoint
from anchor_av.models.openai.messages import read_reply
from anchor_av.models.refusals import read_error
from anchor_av.models.service import Json

_ROUTE: Final = "/v1/chat/completions"
_NAME = "anchor_av_batch"
_ENDED = ("completed", "expired", "cancelled", "failed")
_QUEUE_FULL = re.compile("token_limit_exceeded|enqueued token", re.IGNORECASE)
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued")


def line(key: str, body: Json) -> bytes:
    return json_line({"custom_id": key, "method": "POST", "url": _ROUTE, "body": body})


def submit(endpoint: Endpoint, name: str, lines: Path) -> str:
    # The SDK streams an open file, but would read a path whole.
    with offered(endpoint), _queueing(), lines.open("rb") as file:
        uploaded = endpoint.send(
            lambda client: (
                client.files.with_raw_response.create(
                    file=("anchor-av.jsonl", file), purpose="batch"
                ).http_response
            )
        )
        made = endpoint.send(
            lambda client: (
                client.batches.with_raw_response.create(
                    input_file_id=identifier(endpoint, uploaded),
                    endpoint=_ROUTE,
                    completion_window="24h",
                    metadata={_NAME: name},
                ).http_response
            )
        )
    return identifier(endpoint, made)


def find(endpoint: Endpoint, name: str, since: datetime) -> list[str]:
    """By name alone: a batch that is still being validated has no count yet."""
    with offered(endpoint), endpoint.reading("a list of batches with unreadable metadata"):
        recent = endpoint.listed_since(
            since,
            lambda client, after: (
                client.batches.with_raw_response.list(
                    limit=100, after=after or endpoint.sdk.omit
                ).http_response
            ),
            lambda batch: float(batch["created_at"]),
        )
        ours = (batch for batch in recent if (batch.get("metadata") or {}).get(_NAME) == name)
        return [identifier(endpoint, batch) for batch in ours]


def collect(endpoint: Endpoint, batch: str) -> Iterator[Outcome] | None:
    with known(endpoint, batch):
        state = endpoint.send(
            lambda client: client.batches.with_raw_response.retrieve(batch).http_response
        )
    with endpoint.reading(state):
        if state["status"] not in _ENDED:
            return None
        output, failures = state.get("output_file_id"), state.get("error_file_id")
        if state["status"] == "failed" and not (output or failures):
            errors = (state.get("errors") or {}).get("data") or ["no reason was given"]
            words, codes = read_error(errors[0])
            reason = endpoint.secrets.excerpt(words)
            message = f"{endpoint.address} refused the batch {batch}: {reason}"
            raise _queue_full(message, codes) or BatchRefusedError(message)
        paid_for = int((state.get("request_counts") or {}).get("completed") or 0)
        read = partial(_reply, endpoint)
        return chain(
            outcomes(endpoint, batch, _download(endpoint, output), paid_for, read),
            outcomes(endpoint, batch, _download(endpoint, failures), 0, read),
        )


@contextmanager
def _queueing() -> Iterator[None]:
    """OpenAI takes a batch that passes the limit and fails it later. Azure refuses it at once."""
    try:
        yield
    except CallError as error:
        raise _queue_full(str(error)) or error from None


def _queue_full(message: str, codes: str = "") -> QueueFullError | None:
    if not _QUEUE_FULL.search(f"{message} {codes}"):
        return None
    limit = _QUEUE_LIMIT.search(message)
    return QueueFullError(message, int(limit[1].replace(",", "")) if limit else None)


def _download(endpoint: Endpoint, file: str | None) -> Iterable[bytes]:
    if not file:
        return ()
    path = f"/files/{quote(file, safe='')}/content"
    return endpoint.lines(lambda client: client.get(path, cast_to=httpx2.Response, stream=True))


def _reply(endpoint: Endpoint, result: Json) -> Reply:
    response = result.get("response")
    if not response:
        reason = endpoint.secrets.excerpt(read_error(result["error"])[0])
        raise CallError(f"The batch ended before this request was run ({reason}).", "retry")
    if response["status_code"] != 200:
        raise endpoint.refusal(response["status_code"], response.get("body"))
    return read_reply(endpoint, response["body"])
