"""OpenAI's chat, Files and Batch APIs on loopback, refusing what the documents say they do."""

import base64
import json
import re
from email.parser import BytesParser

from openai.types import chat
from openai.types.batch_create_params import BatchCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from support.batch_service import BatchService, check_fields, json_lines, open_image, require
from support.server import Raw, completion

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
_ROUTE = "/v1/chat/completions"
_PARTS = {
    "text": chat.ChatCompletionContentPartTextParam,
    "image_url": chat.ChatCompletionContentPartImageParam,
    "input_audio": chat.ChatCompletionContentPartInputAudioParam,
}
_STATUSES = {"running": "in_progress", "ended": "completed"}
_NOT_RUN = {"code": "batch_expired", "message": "The completion window expired."}


class OpenAIService(BatchService):
    def __init__(self, *arguments, **named):
        self.files = {}
        super().__init__(*arguments, **named)

    @property
    def url(self):
        return f"{self.origin}/v1"

    @property
    def environment(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": self.key}

    @staticmethod
    def error(status, words="No.", headers=None, code=None):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return Raw(status, {"error": {"message": words, "type": kind, "code": code}}, headers or {})

    def admit(self, headers):
        given = headers.get("authorization")
        require(given == f"Bearer {self.key}", f"Incorrect API key provided: {given}", 401)

    def routes(self):
        return {
            f"POST {_ROUTE}": self._complete,
            "POST /v1/files": self._upload,
            "POST /v1/batches": self._submit,
            "GET /v1/batches": lambda request: self.page(request, "after"),
            r"GET /v1/batches/(\w+)": lambda _, i: Raw(200, self.describe(self.batch(i))),
            r"GET /v1/files/(output|error)-(\w+)/content": self._download,
        }

    def run(self, request):
        body = request.body
        require(len(request.raw) <= 50_000_000, "The request is too large.", 413)
        check_fields(body, ("model", "messages"), CompletionCreateParamsNonStreaming)
        require(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: too long")
        _check_parts(request.parts)
        answer = self.answer(request)
        return answer if isinstance(answer, Raw) else completion(answer, usage=USAGE)

    def describe(self, batch):
        over = batch.state not in ("running", "failed")
        files = {kind: _results(batch, kind) if over else [] for kind in ("output", "error")}
        limit = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
        return {
            "id": batch.id,
            "object": "batch",
            "created_at": int(batch.created),
            "status": _STATUSES.get(batch.state, batch.state),
            "metadata": batch.name and {self._label: batch.name},
            "errors": {"data": [limit]} if batch.state == "failed" else None,
            "request_counts": {
                "total": len(batch.requests) if over else 0,
                "completed": len(files["output"]),
                "failed": len(files["error"]),
            },
            **{f"{k}_file_id": f"{k}-{batch.id}" if lines else None for k, lines in files.items()},
        }

    def _complete(self, request):
        self.requests.append(request)
        return self.run(request)

    def _upload(self, request):
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = BytesParser().parsebytes(head + request.raw).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        require(form["purpose"].get_payload() == "batch", "Invalid purpose.")
        require(form["file"].get_filename().endswith(".jsonl"), "Batch files must be .jsonl.")
        require(len(request.raw) <= 200 * 2**20, "The file is too large.", 413)
        with self._lock:
            name = f"file-{len(self.files)}"
            self.files[name] = form["file"].get_payload(decode=True)
        return Raw(200, {"id": name, "object": "file"})

    def _submit(self, request):
        body = request.body
        check_fields(body, ("input_file_id", "endpoint", "completion_window"), BatchCreateParams)
        require((body["endpoint"], body["completion_window"]) == (_ROUTE, "24h"), "Invalid batch.")
        ((self._label, name),) = body["metadata"].items()
        require(len(self._label) <= 64 and len(name) <= 512, "metadata: too long")
        lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
        for line in lines:
            check_fields(line, ("custom_id", "method", "url", "body"))
            require((line["method"], line["url"]) == ("POST", _ROUTE), "Mismatched endpoint.")
        bodies = {line["custom_id"]: line["body"] for line in lines}
        require(1 <= len(bodies) == len(lines) <= 50_000, "Too many, or a custom_id is repeated.")
        require(len({body["model"] for body in bodies.values()}) == 1, "One model for a batch.")
        return Raw(200, self.describe(self.add_batch(bodies, request.headers, name)))

    def _download(self, request, kind, batch_id):
        return Raw(200, json_lines(_results(self.batch(batch_id), kind)))


def _results(batch, kind):
    """The lines of the output file or of the error file, which come in any order."""
    lines = []
    for key in reversed(batch.requests):
        sent = batch.results.get(key)
        if (kind == "output") == bool(sent and sent.status == 200):
            response = sent and {"status_code": sent.status, "body": sent.body}
            lines.append(
                {"custom_id": key, "response": response, "error": None if sent else _NOT_RUN}
            )
    return lines


def _check_parts(parts):
    for part in parts:
        kind = part["type"]
        require(kind in _PARTS, f"Invalid value: {kind}")
        check_fields(part, ("type", kind), _PARTS[kind])
        if kind == "image_url":
            found = re.fullmatch(r"data:(image/\w+);base64,(.*)", part[kind]["url"])
            require(found, "Invalid image URL.")
            open_image(*found.groups())
        if kind == "input_audio":
            sound = base64.b64decode(part[kind]["data"], validate=True)
            require((part[kind]["format"], sound[8:12]) == ("wav", b"WAVE"), "Invalid audio.")
    require(sum(part["type"] == "image_url" for part in parts) <= 500, "Too many images.")
    require(sum("prompt_cache_breakpoint" in part for part in parts) <= 4, "Too many breakpoints.")
