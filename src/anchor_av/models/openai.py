"""Call OpenAI, xAI and compatible servers: chat, batches and transcription."""

import base64
import io
import re
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Final
from urllib.parse import quote, urlsplit

import httpx2

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Line
from anchor_av.core.requests import Part, Picture, Reply, Request, Sound, Usage, Video
from anchor_av.models.base import (
    BatchModel,
    BatchRefusedError,
    CallError,
    Model,
    ModelConfig,
    Profile,
    QueueFullError,
)
from anchor_av.models.catalogue import known_settings
from anchor_av.models.hosted import (
    CONNECT_SECONDS,
    MISSHAPEN,
    check_parts,
    hosted_profile,
    read_error,
)
from anchor_av.models.replies import (
    check_delivered,
    count,
    ended_reply,
    read_usage,
    status_of,
    with_version,
)
from anchor_av.models.sdk import (
    FilteredError,
    Json,
    NoSoundError,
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

if TYPE_CHECKING:
    import openai


class OpenAIEndpoint(Service["openai.OpenAI"]):
    maker = "openai"
    address_advice = "most end in /v1"

    @property
    def sdk(self) -> ModuleType:
        """It takes a second to load, which a command that makes no call can save."""
        return import_module("openai")

    @property
    def at_azure(self) -> bool:
        host = urlsplit(self.address).hostname or ""
        return "api-version" in self._query or host.endswith((".azure.com", ".azure.us"))

    def _make_client(self, **options: Any) -> "openai.OpenAI":
        if self.at_azure:
            options["default_headers"] |= {"api-key": options["api_key"]}
        client: openai.OpenAI = self.sdk.OpenAI(**options)
        return client

    def served_version(self, model_id: str) -> str | None:
        """Return what the server's list of models says about the weights behind a name.

        `created` is no use: vLLM and llama.cpp give the time of the request, and Ollama the time of
        the last pull.
        """
        if self.at_home or self.at_azure or self.missing_key:
            return None
        try:
            version = self._listed_version(model_id)
        except (CallError, *MISSHAPEN):
            return None
        return self.secrets.excerpt(version) if version and isinstance(version, str) else None

    def _listed_version(self, model_id: str) -> object:
        cards = {card["id"]: card for card in self._get("/models")["data"]}
        card = cards.get(model_id) or cards.get(f"{model_id}:latest")
        if card is None:
            # llama.cpp answers to any name with the one model that it has loaded.
            (card,) = (one for one in cards.values() if one["owned_by"] == "llamacpp")
        if card.get("owned_by") == "llamacpp":
            return f"{card['meta']['n_params']} parameters in {card['meta']['size']} bytes"
        # Ollama's names are [HOST/][OWNER/]MODEL:TAG. Only its own API has their digests.
        if ":" in card["id"] and card.get("owned_by") == ["library", *card["id"].split("/")][-2]:
            tags = self._get(f"{self._url.rstrip('/').removesuffix('/v1')}/api/tags")["models"]
            return {tag["name"]: tag["digest"] for tag in tags}[card["id"]]
        # vLLM gives the folder or repository that it loaded, whatever name it serves that under.
        return card.get("root")

    def _get(self, path: str) -> Json:
        return self.send(
            lambda client: client.get(
                path, cast_to=httpx2.Response, options={"timeout": CONNECT_SECONDS}
            )
        )

    def inner_error(self, error: object) -> CallError:
        """Return the meaning of an error that came with HTTP 200. Its code may be a status."""
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return self.refusal(int(code) if re.fullmatch(r"[45]\d\d", code) else 500, {"error": error})


def content_part(part: Part, config: ModelConfig) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": storable(part)}
    if isinstance(part, Picture):
        return _by_url("image_url", "image/jpeg", part.jpeg)
    if isinstance(part, Sound):
        if config.audio_part == "audio_url":
            return _by_url("audio_url", "audio/wav", part.wav)
        sound = {"data": base64.b64encode(part.wav).decode(), "format": "wav"}
        return {"type": "input_audio", "input_audio": sound}
    try:
        return _by_url("video_url", "video/mp4", part.path.read_bytes())
    except OSError as error:
        raise CallError(f"Cannot read the video {part.path}: {error.strerror}.") from None


def with_video_options(parameters: Json, video: Video | None) -> Json:
    """Return the user's parameters, with what makes vLLM show the model the video just as it is."""
    if not video and "mm_processor_kwargs" not in parameters:
        return parameters
    # Asked to hear a track that is not there, vLLM fails.
    processor = _without(parameters.get("mm_processor_kwargs"), "use_audio_in_video")
    if not video:
        return parameters | {"mm_processor_kwargs": processor}
    if video.has_sound:
        processor["use_audio_in_video"] = True
    # Frames are sampled twice: as the file is decoded, and again by the model's processor. Omni
    # models also take their clock from the processor's `fps`, not from the file.
    loaders = parameters.get("media_io_kwargs", {})
    # The loaders that vLLM picks for Qwen and others ignore `num_frames`. Its plain one obeys.
    exact = {"video_backend": "opencv", "num_frames": video.frames}
    decoder = _without(loaders.get("video"), "fps") | exact
    return parameters | {
        "media_io_kwargs": loaders | {"video": decoder},
        "mm_processor_kwargs": processor | {"do_sample_frames": False, "fps": video.fps},
    }


def read_reply(endpoint: OpenAIEndpoint, body: Json) -> Reply:
    """Raise `CallError` if the body holds an error, no message, or an ending that is not known."""
    usage = read_usage(_usage, body.get("usage"))
    with endpoint.reading(body, usage):
        if error := body.get("error") or body["choices"][0].get("error"):
            failure = endpoint.inner_error(error)
            failure.usage = usage
            raise failure
        choice = body["choices"][0]
        message = choice["message"]
        text, thinking = _texts(message)
        refusal = message.get("refusal") or ""
        ending = _ending(choice, wrote=bool(text or refusal))
        if status_of(ending) != "answered":
            reply = ended_reply(endpoint.secrets, ending, text, thinking, usage, refusal)
        elif message.get("content") is None and not (thinking or refusal):
            raise endpoint.malformed(body, usage)
        else:
            # A refusal that no filter ended is the model's own words, and so its answer.
            reply = ended_reply(endpoint.secrets, ending, text or refusal, thinking, usage)
    # `system_fingerprint` is not a version: it changes between calls to one model.
    return with_version(reply, body.get("model"), endpoint.secrets)


def _by_url(kind: str, media_type: str, data: bytes) -> Json:
    url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": kind, kind: {"url": url}}


def _without(options: Json | None, name: str) -> Json:
    return {key: value for key, value in (options or {}).items() if key != name}


def _texts(message: Json) -> tuple[str, str]:
    """Return the visible words and the thinking."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    text, tagged = split_thinking(content)
    return text, message.get("reasoning_content") or message.get("reasoning") or tagged


def _ending(choice: Json, *, wrote: bool) -> str:
    # Small servers have no such field. A null in it is another matter: the reply has not ended.
    ending = choice.get("finish_reason", "stop" if wrote else None) or ""
    # OpenRouter gives the ending of the provider behind it too, and may call a bad one "stop".
    native = choice.get("native_finish_reason") or ""
    bad = "error" in native.lower() or status_of(native) in ("truncated", "blocked")
    return native if bad and status_of(ending) == "answered" else ending


def _usage(usage: Json) -> Usage:
    prompt, completion = count(usage["prompt_tokens"]), count(usage["completion_tokens"])
    details = usage.get("prompt_tokens_details") or {}
    read, written, heard = (
        count(details.get(name) or 0)
        for name in ("cached_tokens", "cache_write_tokens", "audio_tokens")
    )
    fresh = max(0, prompt - read - written)
    sound = min(fresh, heard)
    reasoning = count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    # OpenAI counts reasoning inside the completion, and xAI beside it. The total tells which.
    total = count(usage.get("total_tokens") or 0)
    beside = total == prompt + completion + reasoning or reasoning > completion
    return Usage(
        input=fresh - sound,
        sound=sound,
        cache_read=read,
        cache_write=written,
        output=completion if beside else completion - reasoning,
        reasoning=reasoning,
    )


# OpenAI's Batch API. No file is ever deleted: the service drops them after 30 days.

_ROUTE: Final = "/v1/chat/completions"
_NAME = "anchor_av_batch"
_ENDED = ("completed", "expired", "cancelled", "failed")
_QUEUE_FULL = re.compile("token_limit_exceeded|enqueued token", re.IGNORECASE)
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued")


def line(key: str, body: Json) -> bytes:
    return json_line({"custom_id": key, "method": "POST", "url": _ROUTE, "body": body})


def submit(endpoint: OpenAIEndpoint, name: str, lines: Path) -> str:
    # The SDK streams an open file, but would read a path whole.
    with offered(endpoint), _queueing(), lines.open("rb") as file:
        uploaded = endpoint.send(
            lambda client: (
                client.files.with_raw_response.create(
                    file=("anchor-av.jsonl", file), purpose="batch"
                ).http_response
            )
        )
        made = endpoint.send(
            lambda client: (
                client.batches.with_raw_response.create(
                    input_file_id=identifier(endpoint, uploaded),
                    endpoint=_ROUTE,
                    completion_window="24h",
                    metadata={_NAME: name},
                ).http_response
            )
        )
    return identifier(endpoint, made)


def find(endpoint: OpenAIEndpoint, name: str, since: datetime) -> list[str]:
    # By name alone: a batch that is still being validated has no count yet.
    with offered(endpoint), endpoint.reading("a list of batches with unreadable metadata"):
        recent = endpoint.listed_since(
            since,
            lambda client, after: (
                client.batches.with_raw_response.list(
                    limit=100, after=after or endpoint.sdk.omit
                ).http_response
            ),
            lambda batch: float(batch["created_at"]),
        )
        ours = (batch for batch in recent if (batch.get("metadata") or {}).get(_NAME) == name)
        return [identifier(endpoint, batch) for batch in ours]


def collect(endpoint: OpenAIEndpoint, batch: str) -> Iterator[Outcome] | None:
    with known(endpoint, batch):
        state = endpoint.send(
            lambda client: client.batches.with_raw_response.retrieve(batch).http_response
        )
    with endpoint.reading(state):
        if state["status"] not in _ENDED:
            return None
        output, failures = state.get("output_file_id"), state.get("error_file_id")
        if state["status"] == "failed" and not (output or failures):
            errors = (state.get("errors") or {}).get("data") or ["no reason was given"]
            words, codes = read_error(errors[0])
            reason = endpoint.secrets.excerpt(words)
            message = f"{endpoint.address} refused the batch {batch}: {reason}"
            raise _queue_full(message, codes) or BatchRefusedError(message)
        paid_for = int((state.get("request_counts") or {}).get("completed") or 0)
        read = partial(_reply, endpoint)
        return chain(
            outcomes(endpoint, batch, _download(endpoint, output), paid_for, read),
            outcomes(endpoint, batch, _download(endpoint, failures), 0, read),
        )


@contextmanager
def _queueing() -> Iterator[None]:
    # OpenAI takes a batch that passes the limit and fails it later. Azure refuses it at once.
    try:
        yield
    except CallError as error:
        raise _queue_full(str(error)) or error from None


def _queue_full(message: str, codes: str = "") -> QueueFullError | None:
    if not _QUEUE_FULL.search(f"{message} {codes}"):
        return None
    limit = _QUEUE_LIMIT.search(message)
    return QueueFullError(message, int(limit[1].replace(",", "")) if limit else None)


def _download(endpoint: OpenAIEndpoint, file: str | None) -> Iterable[bytes]:
    if not file:
        return ()
    path = f"/files/{quote(file, safe='')}/content"
    return endpoint.lines(lambda client: client.get(path, cast_to=httpx2.Response, stream=True))


def _reply(endpoint: OpenAIEndpoint, result: Json) -> Reply:
    response = result.get("response")
    if not response:
        reason = endpoint.secrets.excerpt(read_error(result["error"])[0])
        raise CallError(f"The batch ended before this request was run ({reason}).", "retry")
    if response["status_code"] != 200:
        raise endpoint.refusal(response["status_code"], response.get("body"))
    return read_reply(endpoint, response["body"])


_LONGEST_CACHE_KEY = 64
_CAP_FIELDS = ("max_tokens", "max_completion_tokens")


class ChatModel(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        _check_video_tables(name, config.extra_body)
        self._endpoint = OpenAIEndpoint(name, config)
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

    def served_version(self) -> str | None:
        return self._endpoint.served_version(self.config.model_id)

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
        return line(key, self._body(request))

    def submit(self, name: str, lines: Path) -> str:
        return submit(self._endpoint, name, lines)

    def find_batches(self, name: str, count: int, since: datetime) -> list[str]:
        return find(self._endpoint, name, since)

    def collect(self, batch: str) -> Iterator[Outcome] | None:
        return collect(self._endpoint, batch)


def _check_video_tables(name: str, extra_body: Json) -> None:
    # Our options for a video are merged into these.
    loaders = extra_body.get("media_io_kwargs", {})
    video = loaders.get("video", {}) if isinstance(loaders, dict) else loaders
    if not all(isinstance(t, dict) for t in (video, extra_body.get("mm_processor_kwargs", {}))):
        raise SetupError(
            f"In the `extra_body` of {name}, mm_processor_kwargs, media_io_kwargs and its `video` "
            "must be tables, like mm_processor_kwargs = { max_pixels = 200704 }."
        )


# Ten minutes of 16 kHz WAV are 19 MB, and uploads may have 25.
_MAX_SECONDS = 600
# Whisper's own test for words that it made up in a stretch without speech.
_NO_SPEECH, _LOW_LOGPROB = 0.6, -1.0


class OpenAITranscriber(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        self._endpoint = OpenAIEndpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        self.profile = Profile(
            inputs=frozenset({"audio"}),
            identity={
                "model": config.model,
                "endpoint": self._endpoint.address,
                "language": config.language,
                "parameters": config.extra_body,
            },
            max_sound_seconds=config.max_sound_seconds or _MAX_SECONDS,
            times_words=config.transcript_format == "verbose_json",
        )

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        (sound,) = (part for part in request.parts if isinstance(part, Sound))
        config, timed = self.config, self.profile.times_words
        fields: dict[str, Any] = {"response_format": config.transcript_format}
        if timed:
            fields["timestamp_granularities"] = ["segment"]
        if config.language:
            several = config.language_field == "languages"
            fields[config.language_field] = [config.language] if several else config.language
        body = self._endpoint.send(
            lambda client: (
                client.audio.transcriptions.with_raw_response.create(
                    model=config.model_id,
                    file=("sound.wav", sound.wav, "audio/wav"),
                    extra_body=config.extra_body,
                    **fields,
                ).http_response
            )
        )
        usage = Usage(seconds=_seconds(sound))
        if body.get("error"):
            raise self._endpoint.inner_error(body["error"])
        hide = self._endpoint.secrets.hide_in_reply
        with self._endpoint.reading(body, usage):
            whole = {"start": 0, "end": usage.seconds, "text": body["text"]}
            segments = body.get("segments") or () if timed else [whole]
            if body["text"] and not segments:
                fix = 'Set `transcript_format = "json"` in anchor.toml.'
                raise CallError(f"{self.name} gives no times. {fix}", "fatal", usage=usage)
            lines = tuple(
                Line(start=segment["start"], end=segment["end"], text=hide(segment["text"].strip()))
                for segment in segments
                if _is_speech(segment)
            )
        return Reply(status="answered", lines=lines, usage=usage)

    def close(self) -> None:
        self._endpoint.close()


def _seconds(sound: Sound) -> float:
    with wave.open(io.BytesIO(sound.wav)) as file:
        return float(file.getnframes() / file.getframerate())


def _is_speech(segment: dict[str, Any]) -> bool:
    doubtful = (segment.get("no_speech_prob") or 0) > _NO_SPEECH
    unlikely = (segment.get("avg_logprob") or 0) < _LOW_LOGPROB
    return bool(segment["text"].strip()) and not (doubtful and unlikely)


class XAIModel(ChatModel):
    def _headers(self, request: Request) -> dict[str, str]:
        # Each of xAI's machines has its own cache. Requests with one id go to the same machine.
        return {"x-grok-conv-id": request.topic} if request.topic else {}
