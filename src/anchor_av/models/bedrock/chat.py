"""The Converse API, with pictures, sound and video."""

import re
from typing import Any

from anchor_av.core.requests import Part, Picture, Reply, Request, Sound, Usage, Video
from anchor_av.core.thinking import split_thinking
from anchor_av.models.base import CallError, Model, ModelConfig, default_family
from anchor_av.models.bedrock.endpoint import Endpoint, InputBlockedError
from anchor_av.models.endings import ended_reply, status_of
from anchor_av.models.hosted import MISSHAPEN, check_parts, hosted_profile
from anchor_av.models.secrets import Secrets
from anchor_av.models.usage import count, read_usage

# The region and the maker in us.anthropic.claude-sonnet-4-6.
_PREFIXES = re.compile(r"^([a-z][a-z-]*\d*\.(?=[a-z]))+")


class BedrockModel(Model):
    """Taken to accept text and images unless `inputs` says otherwise."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        self._endpoint = Endpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        chosen = {
            "temperature": config.temperature,
            "topP": config.top_p,
            "maxTokens": config.max_tokens,
        }
        fields = {
            "inferenceConfig": {k: v for k, v in chosen.items() if v is not None},
            "additionalModelRequestFields": config.extra_body,
        }
        self._parameters = {field: values for field, values in fields.items() if values}
        # The default cap is not among the parameters: a reply that ends by itself does not need it.
        cap = config.max_tokens or config.default_max_tokens
        address = self._endpoint.address
        self.profile = hosted_profile(config, address, self._parameters, max_tokens=cap)

    @property
    def family(self) -> str:
        own = self.config.model_id.rpartition("/")[2]
        return self.config.family or default_family(_PREFIXES.sub("", own))

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        sounding = any(isinstance(part, Video) and part.has_sound for part in request.parts)
        if sounding and not self.config.video_sound:
            raise CallError(f"{self.name} would ignore the sound in a video.")
        content = _blocks(request.parts[: request.shared])
        if content and self.config.prefix_cache:
            content.append({"cachePoint": {"type": "default"}})
        content += _blocks(request.parts[request.shared :])
        parameters = dict(self._parameters)
        if most := request.max_tokens or self.profile.max_tokens:
            cap = {"maxTokens": most}
            parameters["inferenceConfig"] = parameters.get("inferenceConfig", {}) | cap
        try:
            body = self._endpoint.converse(
                messages=[{"role": "user", "content": content}], **parameters
            )
        except InputBlockedError as error:
            return Reply(status="blocked", reason=f"prompt: {error}")
        usage = read_usage(_usage, body.get("usage"))
        try:
            return _reply(body, usage, self._endpoint.secrets)
        except MISSHAPEN:
            raise self._endpoint.malformed(body, usage) from None

    def close(self) -> None:
        self._endpoint.close()


def _blocks(parts: tuple[Part, ...]) -> list[dict[str, Any]]:
    """The service refuses a text block that is blank."""
    return [_block(part) for part in parts if not isinstance(part, str) or part.strip()]


def _block(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    if isinstance(part, Picture):
        return {"image": {"format": "jpeg", "source": {"bytes": part.jpeg}}}
    if isinstance(part, Sound):
        return {"audio": {"format": "wav", "source": {"bytes": part.wav}}}
    try:
        return {"video": {"format": "mp4", "source": {"bytes": part.path.read_bytes()}}}
    except OSError as error:
        raise CallError(f"The video for this request cannot be read: {error}") from None


def _reply(body: dict[str, Any], usage: Usage | None, secrets: Secrets) -> Reply:
    stop = body["stopReason"]
    blocks = body["output"]["message"].get("content") or []
    written = "".join(block.get("text", "") for block in blocks)
    if status_of(stop) == "blocked":
        # The text is the filter's notice, not the model's words.
        return ended_reply(secrets, stop, "", "", usage, written)
    text, tagged = split_thinking(written)
    # Redacted reasoning has no text.
    thoughts = [
        block.get("reasoningContent", {}).get("reasoningText", {}).get("text") for block in blocks
    ]
    return ended_reply(secrets, stop, text, "\n".join(filter(None, [*thoughts, tagged])), usage)


def _usage(counts: dict[str, Any]) -> Usage:
    """The counts of input do not overlap. Reasoning is not counted apart from output."""
    return Usage(
        input=count(counts["inputTokens"]),
        cache_read=count(counts.get("cacheReadInputTokens") or 0),
        cache_write=count(counts.get("cacheWriteInputTokens") or 0),
        output=count(counts["outputTokens"]),
    )
