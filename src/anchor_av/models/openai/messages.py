"""Requests as the content of a chat message, and completions as replies."""

import base64

from anchor_av.core.requests import Part, Picture, Reply, Sound, Status, Usage, Video
from anchor_av.core.thinking import split_thinking
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.hosted import storable
from anchor_av.models.openai.endpoint import Endpoint
from anchor_av.models.service import Json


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
    decoder = _without(loaders.get("video"), "fps") | {"num_frames": video.frames}
    return parameters | {
        "media_io_kwargs": loaders | {"video": decoder},
        "mm_processor_kwargs": processor | {"do_sample_frames": False, "fps": video.fps},
    }


def read_reply(endpoint: Endpoint, body: Json) -> Reply:
    with endpoint.reading(body):
        reply = _reply(body)
    if reply.reason in ("error", "abort"):
        error = endpoint.malformed(body)
        error.usage = reply.usage
        raise error
    return reply


def _by_url(kind: str, media_type: str, data: bytes) -> Json:
    url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": kind, kind: {"url": url}}


def _without(options: Json | None, name: str) -> Json:
    return {key: value for key, value in (options or {}).items() if key != name}


def _reply(body: Json) -> Reply:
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
        usage=_usage(body.get("usage") or {}),
    )


def _usage(usage: Json) -> Usage | None:
    prompt, completion = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if prompt is None or completion is None:
        return None
    details = usage.get("prompt_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    fresh = max(0, prompt - read - written)
    sound = min(fresh, details.get("audio_tokens") or 0)
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # OpenAI counts reasoning inside the completion, and xAI beside it. The total tells which.
    beside = usage.get("total_tokens") == prompt + completion + reasoning or reasoning > completion
    return Usage(
        input=fresh - sound,
        sound=sound,
        cache_read=read,
        cache_write=written,
        output=completion if beside else completion - reasoning,
        reasoning=reasoning,
    )
