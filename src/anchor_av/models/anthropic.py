"""Call Claude, one request at a time or through Message Batches."""

import base64
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import anthropic
import httpx2

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Reply, Request, Usage
from anchor_av.models.base import BatchLostError, BatchModel, CallError, ModelConfig
from anchor_av.models.hosted import check_parts, hosted_profile
from anchor_av.models.replies import check_delivered, count, ended_reply, read_usage, with_version
from anchor_av.models.sdk import (
    FilteredError,
    Json,
    Outcome,
    Service,
    identifier,
    json_line,
    known,
    offered,
    outcomes,
)
from anchor_av.models.secrets import storable
from anchor_av.parsing.markup import split_thinking

# Inside a stream or a batch an error has no HTTP status of its own, only one of these types.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
# The SDK asks for a later version of the API, which refuses sampling parameters for every model.
_SAMPLING_VERSION = {"anthropic-version": "2023-06-01"}


class AnthropicEndpoint(Service[anthropic.Anthropic]):
    sdk = anthropic
    maker = "anthropic"
    address_advice = "it must not end in /v1"

    def __init__(self, name: str, config: ModelConfig, *, samples: bool) -> None:
        super().__init__(name, config)
        self._version = _SAMPLING_VERSION if samples else {}

    def _make_client(self, **options: Any) -> anthropic.Anthropic:
        options["default_headers"] |= self._version
        return anthropic.Anthropic(**options)

    def inner_error(self, body: Json) -> CallError:
        return self.refusal(_STATUSES.get(body["error"]["type"], 500), body)


def content_blocks(request: Request) -> list[Json]:
    # For a request that holds only text and pictures.
    blocks: list[Json] = []
    for number, part in enumerate(request.parts, 1):
        if isinstance(part, Picture):
            data = base64.b64encode(part.jpeg).decode()
            source = {"type": "base64", "media_type": "image/jpeg", "data": data}
            blocks.append({"type": "image", "source": source})
        # The service refuses a block of nothing but white space.
        elif isinstance(part, str) and part.strip():
            blocks.append({"type": "text", "text": storable(part)})
        if number == request.shared and blocks:
            blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return blocks


def assemble(events: Iterable[Json]) -> Json | None:
    """Return the message that a stream spells out, or None if the stream ends before it does."""
    message: Json = {}
    for event in events:
        kind = event["type"]
        if kind == "message_start":
            message = event["message"] | {"content": []}
        elif kind == "content_block_start":
            message["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            block = message["content"][event["index"]]
            for field in event["delta"].keys() & {"text", "thinking"}:
                block[field] += event["delta"][field]
        elif kind == "message_delta":
            # These counts are totals so far, and null where the first ones still stand.
            counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
            message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}
    return message if message.get("stop_reason") else None


def read_reply(endpoint: AnthropicEndpoint, message: Json) -> Reply:
    """Raise `CallError` for a message that is misshapen, or whose ending is not known."""

    def joined(kind: str, between: str) -> str:
        return between.join(block[kind] for block in message["content"] if block["type"] == kind)

    usage = read_usage(_usage, message.get("usage"))
    with endpoint.reading(message, usage):
        text, tagged = split_thinking(joined("text", ""))
        thinking = joined("thinking", "\n") or tagged
        details = message.get("stop_details") or {}
        words = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
        reply = ended_reply(endpoint.secrets, message["stop_reason"], text, thinking, usage, words)
    return with_version(reply, message.get("model"), endpoint.secrets)


def _usage(usage: Json) -> Usage:
    # The three counts of input lie side by side, but thinking is inside the output.
    output = count(usage["output_tokens"])
    thinking = count((usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0)
    reasoning = min(thinking, output)
    return Usage(
        input=count(usage["input_tokens"]),
        cache_read=count(usage.get("cache_read_input_tokens") or 0),
        cache_write=count(usage.get("cache_creation_input_tokens") or 0),
        output=output - reasoning,
        reasoning=reasoning,
    )


_PATH = "/v1/messages/batches"
_OPENING, _CLOSING = b'{"requests":[', b"]}"
_CHUNK_BYTES = 1 << 20


def submit(endpoint: AnthropicEndpoint, lines: Path) -> str:
    # The SDK's `batches.create` would hold the whole batch in memory several times over.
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


def find(endpoint: AnthropicEndpoint, count: int, since: datetime) -> list[str]:
    # A batch has no name here, so every one of the right age and size may be ours.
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


def collect(endpoint: AnthropicEndpoint, batch: str) -> Iterator[Outcome] | None:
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
    """Yield the first `size` bytes of JSON Lines, which hold no line break but between records."""
    yield _OPENING
    for start in range(0, size, _CHUNK_BYTES):
        yield file.read(min(_CHUNK_BYTES, size - start)).replace(b"\n", b",")
    yield _CLOSING


def _size(batch: Json) -> int:
    return sum(map(int, batch["request_counts"].values()))


def _reply(endpoint: AnthropicEndpoint, line: Json) -> Reply:
    result = line["result"]
    if result["type"] == "succeeded":
        return read_reply(endpoint, result["message"])
    if result["type"] == "errored":
        raise endpoint.inner_error(result["error"])
    ending = endpoint.secrets.excerpt(result["type"])
    raise CallError(f"The batch ended before this request was run ({ending}).", "retry")


# The service requires a limit, and thinking counts towards it. Every Claude from 4 on allows this.
_MAX_TOKENS = 32_000


class AnthropicModel(BatchModel):
    max_batch_requests = 100_000
    # The service takes 256 MB, which must also hold what is wrapped around the lines.
    max_batch_bytes = 255_000_000

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        if beyond := set(config.inputs or ()) - {"text", "image"}:
            raise SetupError(
                f"Anthropic takes no {' or '.join(sorted(beyond))}. "
                f"Remove that from the `inputs` of {name}."
            )
        # Thinking models refuse sampling parameters, so none is sent that the user did not set.
        chosen = {
            "max_tokens": config.max_tokens or _MAX_TOKENS,
            "temperature": config.temperature,
            "top_p": config.top_p,
        }
        self._parameters: Json = {
            k: v for k, v in chosen.items() if v is not None
        } | config.extra_body
        samples = bool(self._parameters.keys() & {"temperature", "top_p", "top_k"})
        self._endpoint = AnthropicEndpoint(name, config, samples=samples)
        self.missing_key = self._endpoint.missing_key
        self.profile = hosted_profile(
            config,
            self._endpoint.address,
            self._parameters,
            max_tokens=self._parameters["max_tokens"],
        )

    def generate(self, request: Request) -> Reply:
        # Always a stream: a long reply that is not streamed can time out after it was paid for.
        events = self._events(self._body(request) | {"stream": True})
        try:
            with closing(events), self._endpoint.reading("events that make no message"):
                message = assemble(events)
        except FilteredError as error:
            return error.as_reply()
        if message is None:
            raise CallError(f"The reply from {self._endpoint.address} broke off.", "retry")
        reply = read_reply(self._endpoint, message)
        if not self._endpoint.at_home:
            check_delivered(self.config, request, reply)
        return reply

    def batch_line(self, key: str, request: Request) -> bytes:
        return json_line({"custom_id": key, "params": self._body(request)})

    def submit(self, name: str, lines: Path) -> str:
        return submit(self._endpoint, lines)

    def find_batches(self, name: str, count: int, since: datetime) -> list[str]:
        return find(self._endpoint, count, since)

    def collect(self, batch: str) -> Iterator[Outcome] | None:
        return collect(self._endpoint, batch)

    def close(self) -> None:
        self._endpoint.close()

    def _body(self, request: Request) -> Json:
        check_parts(self.name, self.profile.inputs, request)
        messages = [{"role": "user", "content": content_blocks(request)}]
        cap = {"max_tokens": request.max_tokens} if request.max_tokens else {}
        return {"model": self.config.model_id, "messages": messages} | self._parameters | cap

    def _events(self, body: Json) -> Generator[Json]:
        # The SDK's own stream hides pings, which would keep a stalled reply open for ever.
        endpoint = self._endpoint
        heard, began = time.monotonic(), False
        for line in endpoint.lines(
            lambda client: client.post(
                "/v1/messages", body=body, cast_to=httpx2.Response, stream=True
            )
        ):
            if not began and not line.startswith((b"event:", b"data:", b":")):
                raise endpoint.malformed(line.decode(errors="replace"))
            began = True
            event = endpoint.parse(line[5:]) if line.startswith(b"data:") else {"type": "ping"}
            if event["type"] == "error":
                raise endpoint.inner_error(event)
            if event["type"] != "ping":
                yield event
                heard = time.monotonic()
            elif time.monotonic() - heard > endpoint.timeout_seconds:
                raise endpoint.timed_out()
