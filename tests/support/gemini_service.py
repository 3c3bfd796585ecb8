"""The Gemini Developer API on loopback. It refuses what the real one is known to refuse.

with GeminiService(answer=lambda asked: "B") as gemini:
    ...  # every gemini/ model now lives here, for child processes too
"""

import base64
import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from support.cloud_service import Asked, RefusedError, Service
from support.loopback import HANG
from support.server import Raw

KEY = "AIza-dummy-0123456789"
# Another key of the same project.
SECOND_KEY = "AIza-dummy-9876543210"
_FIELDS = {
    "continuationToken",
    "contents",
    "generationConfig",
    "safetySettings",
    "systemInstruction",
    "tools",
}
_TYPES = {"image/jpeg", "audio/wav", "video/mp4"}
_PAGE = 3


def generated(text, finish="STOP", usage=None, thought=None, **more):
    parts = [{"text": thought, "thought": True}] if thought else []
    parts += [] if text is None else [{"text": text}]
    candidate = {"finishReason": finish} | ({"content": {"parts": parts}} if parts else {})
    return Raw(200, {"candidates": [candidate], "usageMetadata": usage, **more})


def error(code, status, message, *details):
    body = {"code": code, "message": message, "status": status, "details": details}
    return Raw(code, {"error": body})


def over_quota(quota, limit, delay="28s"):
    rpc = "type.googleapis.com/google.rpc."
    return error(
        429,
        "RESOURCE_EXHAUSTED",
        f"You exceeded your current quota.\n* Quota exceeded for metric: requests, limit: {limit}",
        {"@type": rpc + "QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": rpc + "RetryInfo", "retryDelay": delay},
    )


def no_file(name):
    said = f"You do not have permission to access the File {name[6:]} or it may not exist."
    return error(403, "PERMISSION_DENIED", said)


@dataclass
class File:
    name: str
    display_name: str
    mime_type: str
    content: bytes = field(repr=False)
    # The states that it goes through, one for each look at it.
    states: list
    created: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def expires(self):
        return self.created + timedelta(hours=48)


class GeminiService(Service):
    def __init__(self, answer="B"):
        super().__init__(answer)
        self.max_request_bytes = 20_000_000
        self.storage_bytes = 20 * 2**30
        # What each new upload goes through.
        self.states = ["ACTIVE"]
        # Responses that take the place of the next ones whose "METHOD path" holds the key.
        self.faults = {}
        self.files, self.uploaded, self.deleted = {}, [], []
        self._numbers, self._sessions = itertools.count(), {}

    @property
    def environment(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": KEY}

    def add_file(self, display_name, content, mime_type="video/mp4"):
        name = f"files/f{next(self._numbers):011d}"
        self.files[name] = File(name, display_name, mime_type, content, list(self.states))
        return self.files[name]

    def respond(self, method, path, headers, raw):
        for pattern, responses in self.faults.items():
            if responses and pattern in f"{method} {path}":
                return responses.pop(0)
        path, query = urlsplit(path)[2:4]
        if path.startswith("/session/"):
            with self.lock:
                return self._receive(path, headers, raw)
        if headers.get("x-goog-api-key") not in (KEY, SECOND_KEY):
            reason = {"reason": "API_KEY_INVALID"}
            return error(400, "INVALID_ARGUMENT", "API key not valid.", reason)
        if model := re.fullmatch(r"/v1beta/models/([^/]+):generateContent", path):
            return self._generate(model[1], headers, raw)
        with self.lock:
            if path == "/upload/v1beta/files":
                return self._start(headers, json.loads(raw)["file"])
            if path == "/v1beta/files":
                return self._list(int(parse_qs(query).get("pageToken", [0])[0]))
            if path.startswith("/v1beta/files/"):
                return self._look_or_delete(method, self._file(path.removeprefix("/v1beta/")))
        return error(404, "NOT_FOUND", "Not found.")

    def _generate(self, model, headers, raw):
        _require(len(raw) <= self.max_request_bytes, "Request payload size exceeds the limit.")
        body = _camel(json.loads(raw))
        unknown = body.keys() - _FIELDS
        _require(not unknown, f"Invalid JSON payload received. Unknown name {unknown}.")
        thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
        _require(
            not {"thinkingLevel", "thinkingBudget"} <= thinking.keys(),
            "You can only set only one of thinking budget and thinking level.",
        )
        (content,) = body["contents"]
        asked = Asked(model, headers, body, [self._part(part) for part in content["parts"]])
        _require(len(asked.every("image")) <= 3600, "Too many images.")
        for part in content["parts"]:
            asked.fps = part.get("videoMetadata", {}).get("fps", asked.fps)
        _require(0 < asked.fps <= 24, "The fps must be above 0 and at most 24.")
        script = self.scripted(asked)
        if isinstance(script, Raw) or script is HANG:
            return script
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10}
        return generated(script, usage=usage, modelVersion=model)

    def _part(self, part):
        if "text" in part:
            _require(part["text"], "A text part must have a value.")
            return "text", part["text"]
        if "inlineData" in part:
            mime_type = part["inlineData"]["mimeType"]
            content = base64.urlsafe_b64decode(part["inlineData"]["data"])
        else:
            file = self._file(part["fileData"]["fileUri"].removeprefix(f"{self.url}/v1beta/"))
            said = f"The File {file.name[6:]} is not in an ACTIVE state and usage is not allowed."
            _require(file.states[0] == "ACTIVE", said, "FAILED_PRECONDITION")
            mime_type, content = file.mime_type, file.content
        _require(mime_type in _TYPES, f"Unsupported MIME type: {mime_type}")
        kind = mime_type.partition("/")[0]
        _require(kind == "video" or "videoMetadata" not in part, "Video metadata without a video.")
        return kind, content

    def _start(self, headers, file):
        size = int(headers["x-goog-upload-header-content-length"])
        if size + sum(len(file.content) for file in self._stored()) > self.storage_bytes:
            return over_quota("FileStorageBytesPerProject", self.storage_bytes, f"{2**63 - 1}s")
        session = f"/session/{next(self._numbers)}"
        self._sessions[session] = (_camel(file), bytearray())
        return Raw(200, "", {"x-goog-upload-url": self.url + session})

    def _receive(self, session, headers, raw):
        declared, content = self._sessions[session]
        _require(int(headers["x-goog-upload-offset"]) == len(content), "Wrong offset.")
        content += raw
        if "finalize" not in headers["x-goog-upload-command"]:
            return Raw(200, "", {"x-goog-upload-status": "active"})
        file = self.add_file(declared.get("displayName"), bytes(content), declared["mimeType"])
        self.uploaded.append(file)
        return Raw(200, {"file": self._describe(file)}, {"x-goog-upload-status": "final"})

    def _list(self, start):
        files = self._stored()[::-1]
        page = {"files": [self._describe(file) for file in files[start : start + _PAGE]]}
        more = {"nextPageToken": str(start + _PAGE)} if start + _PAGE < len(files) else {}
        return Raw(200, page | more if files else {})

    def _look_or_delete(self, method, file):
        if method == "DELETE":
            self.deleted.append(self.files.pop(file.name))
            return Raw(200, {})
        file.states = file.states[1:] or file.states
        return Raw(200, self._describe(file))

    def _stored(self):
        return [file for file in self.files.values() if file.expires > datetime.now(UTC)]

    def _file(self, name):
        with self.lock:
            if name not in {file.name for file in self._stored()}:
                raise RefusedError(no_file(name))
            return self.files[name]

    def _describe(self, file):
        return {
            "name": file.name,
            "displayName": file.display_name,
            "mimeType": file.mime_type,
            "sizeBytes": str(len(file.content)),
            "createTime": file.created.isoformat(),
            "expirationTime": file.expires.isoformat(),
            "uri": f"{self.url}/v1beta/{file.name}",
            "state": file.states[0],
            "error": {"message": "Bad video."} if file.states[0] == "FAILED" else None,
        }


def _require(condition, message, status="INVALID_ARGUMENT"):
    if not condition:
        raise RefusedError(error(400, status, message))


def _camel(value):
    """The service reads a field's name in either of two spellings, and the SDK sends both."""
    if isinstance(value, list):
        return [_camel(one) for one in value]
    if isinstance(value, dict):
        return {re.sub("_(.)", lambda m: m[1].upper(), k): _camel(v) for k, v in value.items()}
    return value
