"""Chat completions."""

import base64
from typing import Any

from pydantic import ValidationError

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Part, Picture, Reply, Request, Status, Usage
from anchor_av.core.thinking import split_thinking
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.hosted import storable
from anchor_av.models.openai.endpoint import Endpoint


class OpenAIModel(Model):
    """Taken to accept text and images unless `inputs` says otherwise."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        if config.guided:
            raise SetupError(f"{name} cannot be guided: only hf/ models fill in a form.")
        self._endpoint = Endpoint(name, config)
        limit = config.max_tokens_field or (
            "max_completion_tokens" if self._endpoint.is_openai else "max_tokens"
        )
        # Reasoning models refuse sampling parameters, so none is sent that the user did not set.
        chosen = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            limit: config.max_tokens,
        }
        self._parameters = {k: v for k, v in chosen.items() if v is not None} | config.extra_body
        self.profile = Profile(
            inputs=frozenset(config.inputs or ("text", "image")),
            identity={
                "model": config.model,
                "endpoint": self._endpoint.address,
                "parameters": self._parameters,
            },
        )

    def generate(self, request: Request) -> Reply:
        texts = [part for part in request.parts if isinstance(part, str)]
        # Some text-only servers take nothing but a plain string.
        content: Any = (
            "\n".join(texts)
            if len(texts) == len(request.parts)
            else [_content(part) for part in request.parts]
        )
        body = self._endpoint.send(
            lambda client: client.chat.completions.with_raw_response.create(
                model=self.config.model_id,
                messages=[{"role": "user", "content": content}],
                extra_body=self._parameters,
            )
        )
        try:
            reply = _reply(body)
        except (LookupError, TypeError, AttributeError, ValidationError):
            raise self._endpoint.malformed(body) from None
        if reply.reason in ("error", "abort"):
            raise self._endpoint.malformed(body)
        return reply

    def close(self) -> None:
        self._endpoint.close()


def _content(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Picture):
        url = "data:image/jpeg;base64," + base64.b64encode(part.jpeg).decode()
        return {"type": "image_url", "image_url": {"url": url}}
    sound = {"data": base64.b64encode(part.wav).decode(), "format": "wav"}
    return {"type": "input_audio", "input_audio": sound}


def _reply(body: dict[str, Any]) -> Reply:
    choice = body["choices"][0]
    message = choice["message"]
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    text, thinking = split_thinking(storable(content))
    finish = choice.get("finish_reason") or ""
    status: Status = "answered" if text.strip() else "empty"
    if finish == "length":
        status = "truncated"
    if finish == "content_filter" or message.get("refusal"):
        status = "blocked"
    return Reply(
        status=status,
        text=text,
        thinking=storable(message.get("reasoning_content") or message.get("reasoning") or thinking),
        reason=storable(message.get("refusal") or finish),
        usage=_usage(body["usage"]) if body.get("usage") else None,
    )


def _usage(usage: dict[str, Any]) -> Usage:
    prompt = usage.get("prompt_tokens_details") or {}
    read, written = prompt.get("cached_tokens") or 0, prompt.get("cache_write_tokens") or 0
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    return Usage(
        input=max(0, (usage.get("prompt_tokens") or 0) - read - written),
        cache_read=read,
        cache_write=written,
        output=max(0, (usage.get("completion_tokens") or 0) - reasoning),
        reasoning=reasoning,
    )
