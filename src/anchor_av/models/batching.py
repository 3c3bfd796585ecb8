"""What the batch APIs of OpenAI and Anthropic have in common."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from anchor_av.core.requests import Reply
from anchor_av.models.base import BatchLostError, CallError
from anchor_av.models.service import FilteredError, Json, MissingError, Service

Outcome = tuple[str, Reply | CallError]


def json_line(record: Json) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def identifier(service: Service[Any], made: Json) -> str:
    """The id of a file or a batch."""
    found = made.get("id")
    if not found or not isinstance(found, str):
        raise service.malformed(made)
    return found


@contextmanager
def offered(service: Service[Any]) -> Iterator[None]:
    """Most compatible servers have no batch API."""
    try:
        yield
    except MissingError:
        message = f"{service.address} takes no batches. Run this model without --batch."
        raise CallError(message, "fatal") from None


@contextmanager
def known(service: Service[Any], batch: str) -> Iterator[None]:
    try:
        yield
    except MissingError:
        raise BatchLostError(f"{service.address} no longer has the batch {batch}.") from None


def outcomes(
    service: Service[Any],
    batch: str,
    lines: Iterable[bytes],
    expected: int,
    read: Callable[[Json], Reply],
) -> Iterator[Outcome]:
    """The outcome in each line of results. `read` raises the error of a request that failed.

    Results that are cut short raise, since a request that is left out would be bought again.
    """
    count = 0
    with known(service, batch):
        for line in lines:
            result = service.parse(line)
            if not isinstance(result.get("custom_id"), str):
                raise service.malformed(result)
            count += 1
            yield result["custom_id"], _outcome(service, result, read)
    if count < expected:
        message = f"{service.address} sent {count} of the {expected} results of the batch {batch}."
        raise CallError(message, "retry")


def _outcome(
    service: Service[Any], result: Json, read: Callable[[Json], Reply]
) -> Reply | CallError:
    try:
        with service.reading(result):
            return read(result).model_copy(update={"batched": True})
    except FilteredError as error:
        return error.as_reply(batched=True)
    except CallError as error:
        return error
