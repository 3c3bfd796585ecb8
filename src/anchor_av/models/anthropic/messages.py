"""Requests as Anthropic's content blocks, and its messages as replies."""

import base64
from collections.abc import Iterable

from anchor_av.core.requests import Picture, Reply, Request, Status, Usage
from anchor_av.core.thinking import split_thinking
from anchor_av.models.hosted import Secrets, storable
from anchor_av.models.service import Json

# Any other reason, new ones among them, means that the model finished.
_UNFINISHED: dict[str, Status] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "schema_enforcement_failed": "truncated",
    "refusal": "blocked",
}


def content_blocks(request: Request) -> list[Json]:
    """For a request that holds only text and pictures."""
    blocks: list[Json] = []
    for count, part in enumerate(request.parts, 1):
        if isinstance(part, Picture):
            data = base64.b64encode(part.jpeg).decode()
            source = {"type": "base64", "media_type": "image/jpeg", "data": data}
            blocks.append({"type": "image", "source": source})
        # The service refuses a block of nothing but white space.
        elif isinstance(part, str) and part.strip():
            blocks.append({"type": "text", "text": storable(part)})
        if count == request.shared and blocks:
            blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return blocks


def assemble(events: Iterable[Json]) -> Json | None:
    """The message that a stream spells out, or None if the stream ends before it does."""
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


def read_reply(message: Json, secrets: Secrets) -> Reply:
    def joined(kind: str, between: str) -> str:
        pieces = (block[kind] for block in message["content"] if block["type"] == kind)
        # A stream can split a key over two events.
        return storable(secrets.hide_in_reply(between.join(pieces)))

    text, tagged = split_thinking(joined("text", ""))
    stop = message["stop_reason"]
    details = message.get("stop_details") or {}
    reasons = (stop, details.get("category"), details.get("explanation"))
    return Reply(
        status=_UNFINISHED.get(stop, "answered" if text else "empty"),
        text=text,
        thinking=joined("thinking", "\n") or tagged,
        reason=storable(": ".join(filter(None, reasons))),
        usage=_usage(message.get("usage") or {}),
    )


def _usage(usage: Json) -> Usage | None:
    if usage.get("input_tokens") is None or usage.get("output_tokens") is None:
        return None
    # The three counts of input lie side by side, but thinking is inside the output.
    thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0
    reasoning = min(thinking, usage["output_tokens"])
    return Usage(
        input=usage["input_tokens"],
        cache_read=usage.get("cache_read_input_tokens") or 0,
        cache_write=usage.get("cache_creation_input_tokens") or 0,
        output=usage["output_tokens"] - reasoning,
        reasoning=reasoning,
    )
