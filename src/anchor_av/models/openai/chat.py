"""Chat completions."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request, Sound, Video
from anchor_av.models.base import BatchModel, CallError, Model, ModelConfig
from anchor_av.models.batching import Outcome
from anchor_av.models.catalogue import known_settings
from anchor_av.models.delivery import check_delivered
from anchor_av.models.hosted import check_parts, hosted_profile
from anchor_av.models.openai import batches
from anchor_av.models.openai.endpoint import Endpoint
from anchor_av.models.openai.messages import content_part, read_reply, with_video_options
from anchor_av.models.service import FilteredError, Json, NoSoundError

_LONGEST_CACHE_KEY = 64
_CAP_FIELDS = ("max_tokens", "max_completion_tokens")


class ChatModel(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        _check_video_tables(name, config.extra_body)
        self._endpoint = Endpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        self._at_openai = self._endpoint.at_home and config.provider == "openai"
        limit = config.max_tokens_field or (
            "max_completion_tokens" if self._at_openai else "max_tokens"
        )
        # Reasoning models refuse sampling parameters, so none is sent that the user did not set.
        chosen = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            limit: config.max_tokens,
        }
        parameters = {k: v for k, v in chosen.items() if v is not None} | config.extra_body
        # OpenAI's reasoning models refuse the older name, through Azure and gateways too. Stored
        # replies are found by `parameters`, in which the name depends on the address alone.
        if self._endpoint.at_azure or known_settings(config.model).get("family") == "gpt":
            limit = config.max_tokens_field or "max_completion_tokens"
        self._cap_fields = [name for name in _CAP_FIELDS if name in config.extra_body] or [limit]
        self._parameters = {k: v for k, v in parameters.items() if k not in _CAP_FIELDS}
        self._no_sound = ""
        self.profile = hosted_profile(
            config,
            self._endpoint.address,
            parameters,
            max_tokens=config.extra_body.get(self._cap_fields[0]),
            may_thin_video=True,
        )

    def generate(self, request: Request) -> Reply:
        if self._no_sound and not any(isinstance(part, Sound) for part in request.parts):
            raise CallError(self._no_sound)
        body = self._body(request)
        try:
            completion = self._endpoint.send(
                lambda client: (
                    client.chat.completions.with_raw_response.create(
                        # Through `extra_body`, the SDK does not walk every part to check its type.
                        model=body["model"],
                        messages=[],
                        extra_body=body,
                        extra_headers=self._headers(request),
                    ).http_response
                )
            )
            reply = read_reply(self._endpoint, completion)
        except FilteredError as error:
            return error.as_reply()
        except NoSoundError as error:
            # No other request without sound is sent. Those that have some go on.
            self._no_sound = str(error)
            raise
        if not self._endpoint.at_home:
            check_delivered(self.config, request, reply)
        return reply

    def close(self) -> None:
        self._endpoint.close()

    def _headers(self, request: Request) -> dict[str, str]:
        return {}

    def _body(self, request: Request) -> Json:
        check_parts(self.name, self.profile.inputs, request)
        video = self._video(request)
        parts = [content_part(part, self.config) for part in request.parts]
        hints: Json = {}
        # Other servers may refuse a field that they do not know.
        if (self._at_openai or self.config.cache_breakpoints) and request.topic:
            hints["prompt_cache_key"] = request.topic[:_LONGEST_CACHE_KEY]
        content: Any = parts
        if self.config.cache_breakpoints:
            # By default the whole prompt is written, at a surcharge, and no other would match it.
            hints["prompt_cache_options"] = {"mode": "explicit"}
            for last in parts[: request.shared][-1:]:
                last["prompt_cache_breakpoint"] = {"mode": "explicit"}
        elif all(part["type"] == "text" for part in parts):
            # Some text-only servers take nothing but a plain string.
            content = "\n".join(part["text"] for part in parts)
        body = {"model": self.config.model_id, "messages": [{"role": "user", "content": content}]}
        most = request.max_tokens or self.profile.max_tokens
        cap = dict.fromkeys(self._cap_fields, most) if most else {}
        return body | hints | with_video_options(self._parameters, video) | cap

    def _video(self, request: Request) -> Video | None:
        videos = [part for part in request.parts if isinstance(part, Video)]
        if len(videos) > 1:
            raise CallError(f"{self.name} takes one video in a request, not {len(videos)}.")
        if videos and videos[0].has_sound and not self.config.video_sound:
            raise CallError(f"{self.name} is not declared to hear a video's own sound.")
        return videos[0] if videos else None


class OpenAIModel(ChatModel, BatchModel):
    max_batch_requests = 50_000
    max_batch_bytes = 200_000_000

    def batch_line(self, key: str, request: Request) -> bytes:
        return batches.line(key, self._body(request))

    def submit(self, name: str, lines: Path) -> str:
        return batches.submit(self._endpoint, name, lines)

    def find_batches(self, name: str, count: int, since: datetime) -> list[str]:
        return batches.find(self._endpoint, name, since)

    def collect(self, batch: str) -> Iterator[Outcome] | None:
        return batches.collect(self._endpoint, batch)


def _check_video_tables(name: str, extra_body: Json) -> None:
    """Our options for a video are merged into these."""
    loaders = extra_body.get("media_io_kwargs", {})
    video = loaders.get("video", {}) if isinstance(loaders, dict) else loaders
    if not all(isinstance(t, dict) for t in (video, extra_body.get("mm_processor_kwargs", {}))):
        raise SetupError(
            f"In the `extra_body` of {name}, mm_processor_kwargs, media_io_kwargs and its `video` "
            "must be tables, like mm_processor_kwargs = { max_pixels = 200704 }."
        )
