"""Bedrock's Converse API on loopback. It refuses what the real one is known to refuse.

with BedrockService(answer=lambda asked: "B") as bedrock:
    ...  # every bedrock/ model now lives here, for child processes too
"""

import base64
import hashlib
import hmac
import json
import re
from urllib.parse import quote, unquote

from support.cloud_service import Asked, RefusedError, Service
from support.loopback import HANG
from support.server import Raw

ACCESS_KEY, SECRET_KEY = "AKIDDUMMY0123456789", "dummy/secret+0123456789"
SESSION_TOKEN, BEARER_TOKEN = "dummy-session-0123456789", "dummy-bearer-0123456789"
_SIGNATURE = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)
_FORMATS = {"image": "jpeg", "audio": "wav", "video": "mp4"}
# What the models whose names hold these words take. Others take text and images.
_BLOCKS = {
    "nova-micro": {"text", "cachePoint"},
    "nova": {"text", "image", "video", "cachePoint"},
    "claude": {"text", "image", "cachePoint"},
    "voxtral": {"text", "audio"},
}


def conversed(text, stop="end_turn", usage=None, before=()):
    content = [*before, *([] if text is None else [{"text": text}])]
    message = {"role": "assistant", "content": content}
    return Raw(200, {"output": {"message": message}, "stopReason": stop, "usage": usage})


def error(status, code, message):
    return Raw(status, {"message": message}, {"x-amzn-ErrorType": code})


class BedrockService(Service):
    def __init__(self, answer="B"):
        super().__init__(answer)
        self.region = "us-east-1"
        self.max_request_bytes = 25_000_000

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": SESSION_TOKEN,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def respond(self, method, path, headers, raw):
        if headers.get("authorization") != f"Bearer {BEARER_TOKEN}":
            self._check_signature(method, path, headers, raw)
        route = re.fullmatch(r"/model/([^/]+)/converse", path)
        if not route:
            return error(404, "UnknownOperationException", "")
        _require(len(raw) <= self.max_request_bytes, "Input is too long for requested model.")
        model, body = unquote(route[1]), json.loads(raw)
        (message,) = body["messages"]
        asked = Asked(model, headers, body, [_part(model, block) for block in message["content"]])
        _require(len(asked.every("image")) <= 20, "too many images and documents: over 20")
        _require(len(asked.every("video")) <= 1, "Only one video is allowed in a request.")
        _require(asked.parts[0][0] != "cachePoint", "There is nothing available to cache.")
        script = self.scripted(asked)
        if isinstance(script, Raw) or script is HANG:
            return script
        return conversed(script, usage={"inputTokens": 1000, "outputTokens": 10})

    def _check_signature(self, method, path, headers, raw):
        """Signature Version 4, worked out without the SDK."""
        signed = _SIGNATURE.fullmatch(headers.get("authorization", ""))
        if not signed or signed[1] != ACCESS_KEY:
            said = "The security token included in the request is invalid."
            raise RefusedError(error(403, "UnrecognizedClientException", said))
        _, scope, names, signature = signed.groups()
        if scope.split("/")[1:] != [self.region, "bedrock", "aws4_request"]:
            said = "Credential should be scoped to a valid region."
            raise RefusedError(error(403, "InvalidSignatureException", said))
        listed = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
        canonical = "\n".join([method, quote(path), "", listed, names, _sha256(raw)])
        text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, _sha256(canonical.encode())]
        key = f"AWS4{SECRET_KEY}".encode()
        for step in (*scope.split("/"), "\n".join(text)):
            key = hmac.digest(key, step.encode(), "sha256")
        if key.hex() != signature:
            # The real one repeats the session token in this way too.
            said = f"The Canonical String for this request should have been {canonical}"
            raise RefusedError(error(403, "InvalidSignatureException", said))


def _part(model, block):
    ((kind, value),) = block.items()
    taken = next((kinds for word, kinds in _BLOCKS.items() if word in model), {"text", "image"})
    _require(kind in taken, f"This model doesn't support the {kind} content block.")
    if kind == "text":
        _require(value.strip(), "The text field in a ContentBlock object is blank.")
    if kind not in _FORMATS:
        return kind, value
    content = base64.b64decode(value["source"]["bytes"], validate=True)
    _require(value["format"] == _FORMATS[kind], "The detected MIME type does not match.")
    _require(kind != "image" or len(content) <= 3_750_000, "The image exceeds the maximum size.")
    return kind, content


def _require(condition, message):
    if not condition:
        raise RefusedError(error(400, "ValidationException", message))


def _sha256(content):
    return hashlib.sha256(content).hexdigest()
