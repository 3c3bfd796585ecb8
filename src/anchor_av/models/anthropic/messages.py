"""Requests as Anthropic's content blocks, and its messages as replies."""

import base64
from collections.abc import Iterable

from anchor_av.core.requests import Picture, Reply, Request, Usage
from anchor_av.core.thinking import split_thinking
from anchor_av.models.anthropic.endpoint import Endpoint
from anchor_av.models.endings import ended_reply
from anchor_av.models.secrets import storable
from anchor_av.models.service import Json
from anchor_av.models.usage import count, read_usage


def content_blocks(request: Request) -> list[Json]:
    """For a request that holds only text and pictures."""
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


def read_reply(endpoint: Endpoint, message: Json) -> Reply:
    """Raises `CallError` for a message that is misshapen, or whose ending is not known."""

    def joined(kind: str, between: str) -> str:
        return between.join(block[kind] for block in message["content"] if block["type"] == kind)

    usage = read_usage(_usage, message.get("usage"))
    with endpoint.reading(message, usage):
        text, tagged = split_thinking(joined("text", ""))
        thinking = joined("thinking", "\n") or tagged
        details = message.get("stop_details") or {}
        words = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
        return ended_reply(endpoint.secrets, message["stop_reason"], text, thinking, usage, words)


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
