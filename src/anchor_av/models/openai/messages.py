"""Requests as the content of a chat message, and completions as replies."""

import base64

from anchor_av.core.requests import Part, Picture, Reply, Sound, Usage, Video
from anchor_av.core.thinking import split_thinking
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.endings import ended_reply, status_of
from anchor_av.models.openai.endpoint import Endpoint
from anchor_av.models.secrets import storable
from anchor_av.models.service import Json
from anchor_av.models.usage import count, read_usage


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
    """The user's parameters, with what makes vLLM show the model the video just as it is."""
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


def read_reply(endpoint: Endpoint, body: Json) -> Reply:
    """Raises `CallError` if the body holds an error, no message, or an ending that is not known."""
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
            return ended_reply(endpoint.secrets, ending, text, thinking, usage, refusal)
        if message.get("content") is None and not (thinking or refusal):
            raise endpoint.malformed(body, usage)
        # A refusal that no filter ended is the model's own words, and so its answer.
        return ended_reply(endpoint.secrets, ending, text or refusal, thinking, usage)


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
