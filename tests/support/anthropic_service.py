"""Anthropic's Messages and Batches APIs on loopback, refusing what the documents say they do."""

import base64
import json
import re
from datetime import UTC, datetime

from anthropic.types import ImageBlockParam, TextBlockParam
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from anchor_av.media.pictures import decode_picture
from support.batch_service import (
    BatchService,
    check_fields,
    json_lines,
    open_image,
    require,
)
from support.loopback import Chunks
from support.server import Raw

USAGE = {"input_tokens": 100, "output_tokens": 10}
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# Only the API's version of 2023 takes these.
_SAMPLING = {"temperature", "top_p", "top_k"}


def message(content, stop="end_turn", usage=USAGE, **more):
    """A reply, from its text or its blocks."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    body = {"type": "message", "role": "assistant", "content": blocks, "stop_reason": stop}
    return Raw(200, body | {"usage": usage} | more)


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, ensure_ascii=False)}\n\n"


def events(whole):
    """A message as the pieces of a stream."""
    usage = whole["usage"]
    early = usage and {k: v for k, v in usage.items() if "input" in k} | {"output_tokens": 1}
    opening = {"content": [], "stop_reason": None, "stop_details": None, "usage": early}
    pieces = [event("message_start", message=whole | opening), event("ping")]
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        words = block.get(kind, "")
        empty = block | {kind: ""} if words else block
        pieces.append(event("content_block_start", index=index, content_block=empty))
        for half in filter(None, (words[: len(words) // 2], words[len(words) // 2 :])):
            delta = {"type": f"{kind}_delta", kind: half}
            pieces.append(event("content_block_delta", index=index, delta=delta))
        pieces.append(event("content_block_stop", index=index))
    late = usage and {k: None if "input" in k else v for k, v in usage.items()}
    ending = {name: whole.get(name) for name in ("stop_reason", "stop_details")}
    return [*pieces, event("message_delta", delta=ending, usage=late), event("message_stop")]


class AnthropicService(BatchService):
    @property
    def url(self):
        return self.origin

    @property
    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.key}

    @staticmethod
    def error(status, words="No.", headers=None, **more):
        error = {"type": _ERRORS.get(status, "api_error"), "message": words, **more}
        return Raw(status, {"type": "error", "error": error}, headers or {})

    @staticmethod
    def pictures(request):
        sources = (part["source"] for part in request.parts if part["type"] == "image")
        return [decode_picture(base64.b64decode(source["data"])) for source in sources]

    def admit(self, headers):
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        require(given == self.key, f"Invalid key {given}", 401)
        require("anthropic-version" in headers, "anthropic-version: required")

    def routes(self):
        return {
            "POST /v1/messages": self._message,
            "POST /v1/messages/batches": self._submit,
            "GET /v1/messages/batches": lambda request: self.page(request, "after_id"),
            r"GET /v1/messages/batches/(\w+)": lambda _, i: Raw(200, self.describe(self.batch(i))),
            r"GET /v1/messages/batches/(\w+)/results": self._results,
        }

    def run(self, request):
        require(len(request.raw) <= 32_000_000, "Request exceeds the maximum size.", 413)
        _check_parameters(request.body, request.headers["anthropic-version"])
        _check_blocks(request.parts)
        require(request.path != "batch" or not request.body.get("stream"), "Batches cannot stream.")
        answer = self.answer(request)
        return answer if isinstance(answer, Raw) else message(answer)

    def describe(self, batch):
        running = batch.state == "running"
        results = f"{self.url}/v1/messages/batches/{batch.id}/results"
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for key in batch.requests:
            counts["processing" if running else _result(batch, key)["type"]] += 1
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": f"{datetime.fromtimestamp(batch.created, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            "archived_at": None,
            "processing_status": "in_progress" if running else "ended",
            "request_counts": counts,
            "results_url": None if running else results,
        }

    def _message(self, request):
        self.requests.append(request)
        response = self.run(request)
        whole = response.body
        if request.body.get("stream") and isinstance(whole, dict) and whole.get("role"):
            return Raw(200, Chunks(events(whole)), {"Content-Type": "text/event-stream"})
        return response

    def _submit(self, request):
        require(request.headers["content-type"] == "application/json", "The body must be JSON.")
        require(len(request.raw) <= 256_000_000, "Request exceeds the maximum size.", 413)
        check_fields(request.body, ("requests",))
        entries = request.body["requests"]
        for entry in entries:
            check_fields(entry, ("custom_id", "params"))
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", entry["custom_id"]), "Bad custom_id.")
        bodies = {entry["custom_id"]: entry["params"] for entry in entries}
        require(len(bodies) == len(entries), "custom_id must be unique within a batch.")
        require(1 <= len(entries) <= 100_000, "A batch holds 1 to 100,000 requests.")
        return Raw(200, self.describe(self.add_batch(bodies, request.headers)))

    def _results(self, request, batch_id):
        batch = self.batch(batch_id)
        require(batch.state != "running", "The batch has no results yet.")
        # Results come in any order.
        keys = reversed(batch.requests)
        return Raw(200, json_lines({"custom_id": k, "result": _result(batch, k)} for k in keys))


def _result(batch, key):
    if key not in batch.results:
        return {"type": "canceled" if batch.state == "cancelled" else "expired"}
    response = batch.results[key]
    if response.status == 200:
        return {"type": "succeeded", "message": response.body}
    return {"type": "errored", "error": response.body}


def _check_parameters(body, version):
    allowed = {
        *MessageCreateParamsStreaming.__annotations__,
        *(_SAMPLING if version == "2023-06-01" else ()),
    }
    check_fields(body, ("model", "messages", "max_tokens"), allowed)
    require(1 <= body["max_tokens"] <= 128_000, "max_tokens: out of range")
    thinking = body.get("thinking", {"type": "disabled"})
    if thinking["type"] != "disabled":
        require(not _SAMPLING & set(body), "Sampling cannot be set while thinking is on.")
    if thinking["type"] == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens: too high")
    require([turn["role"] for turn in body["messages"]] == ["user"], "Expected one user message.")


def _check_blocks(blocks):
    require(blocks, "All messages must have non-empty content.")
    sides = []
    for block in blocks:
        require(block["type"] in ("text", "image"), f"Unknown block {block['type']}")
        if block["type"] == "text":
            check_fields(block, ("type", "text"), TextBlockParam)
            require(block["text"].strip(), "Text blocks must contain non-whitespace text.")
            continue
        check_fields(block, ("type", "source"), ImageBlockParam)
        source = block["source"]
        check_fields(source, ("type", "media_type", "data"))
        require(source["type"] == "base64", "Unknown source.")
        require(len(source["data"]) <= 5 * 2**20, "The image exceeds 5 MB.")
        sides.append(max(open_image(source["media_type"], source["data"]).size))
    require(len(sides) <= 100, "Too many images.")
    require(max(sides, default=0) <= (2000 if len(sides) > 20 else 8000), "An image is too large.")
    marks = [block["cache_control"] for block in blocks if "cache_control" in block]
    require(len(marks) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    require(all(mark["type"] == "ephemeral" for mark in marks), "Bad cache_control.")
