"""Measure requests against a model's limits, and compare caps on a reply's tokens."""

import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image

from anchor_av.core.geometry import Size
from anchor_av.core.requests import Picture, Reply, Request, Sound, Usage, Video
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.models.base import Model, TokenRates

Identity = Mapping[str, Any]

_NAMES = {
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxOutputTokens",
    "maxTokens",
}
# Elsewhere the same names mean other things, such as a budget for thinking.
_TABLES = {"parameters", "generationConfig", "inferenceConfig"}
_CHARACTERS_PER_TOKEN = 3


def cap_of(identity: Identity) -> int | None:
    """Return the cap that is sent with each request, or None if that is left to the provider."""
    caps = (value for path, value in _settings(identity) if _is_cap(path, value))
    return max(caps, default=None)


def may_be_raised(earlier: Identity, identity: Identity) -> bool:
    """Return whether `identity` is `earlier` with another cap, which is not known to be lower."""
    was, now = cap_of(earlier), cap_of(identity)
    raised = was < now if was and now else was != now
    return raised and without_cap(earlier) == without_cap(identity)


def written_tokens(reply: Reply) -> int:
    """Return the provider's count, thinking included, or else an estimate from the text."""
    if reply.usage:
        return reply.usage.output + reply.usage.reasoning
    return len(reply.text + reply.thinking) // _CHARACTERS_PER_TOKEN


def ended_within(reply: Reply, cap: int | None) -> bool:
    """Return whether the reply ended by itself, and would have done so under this cap."""
    return reply.status in ("answered", "empty") and (cap is None or written_tokens(reply) <= cap)


def without_cap(identity: Identity) -> dict[str, Any]:
    return {
        ".".join(path): value for path, value in _settings(identity) if not _is_cap(path, value)
    }


def _is_cap(path: tuple[str, ...], value: object) -> bool:
    return path[-1] in _NAMES and isinstance(value, int) and value > 0


def _settings(table: Identity, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        if name in _TABLES and isinstance(value, Mapping):
            yield from _settings(value, *path, name)
        else:
            yield (*path, name), value


WAV_BYTES_PER_SECOND = 2 * SAMPLE_RATE
_BYTES_PER_TOKEN = 3.6
_BASE64 = 4 / 3


@dataclass
class RequestSize:
    text_bytes: int = 0
    pictures: int = 0
    video_frames: int = 0
    # Of each picture and frame.
    picture_size: Size = (0, 0)
    sound_seconds: float = 0.0
    # Of pictures and recordings, and of videos, before base64.
    media_bytes: float = 0
    video_bytes: float = 0

    def usage(self, rates: TokenRates) -> Usage:
        """Return an estimate of the input."""
        picture = rates.for_picture(self.picture_size)
        frame = picture if rates.video_frame is None else rates.video_frame
        seen = self.pictures * picture + self.video_frames * frame
        return Usage(
            input=math.ceil(self.text_bytes / _BYTES_PER_TOKEN + seen),
            sound=math.ceil(self.sound_seconds * rates.sound_second),
            seconds=0 if self.text_bytes else self.sound_seconds,
        )

    def most_usage(self, rates: TokenRates, margin: float, requests: int) -> Usage:
        """Return `margin` times the estimate, with room for text that takes a token a byte."""
        usage = self.usage(rates)
        dense = self.text_bytes * (1 - 1 / _BYTES_PER_TOKEN)
        return Usage(
            input=requests * math.ceil(usage.input * margin + dense),
            sound=requests * math.ceil(usage.sound * margin),
            seconds=usage.seconds,
        )

    def excess(self, model: Model) -> str | None:
        """Return the limit that this passes, and what to do about it."""
        config = model.config
        inline = self.media_bytes + (0 if model.profile.uploads_video else self.video_bytes)
        for name, amount, unit in (
            ("max_images", self.pictures, "pictures"),
            ("max_request_bytes", math.ceil(self.text_bytes + inline * _BASE64), "bytes"),
            ("context_tokens", self.usage(config.tokens).prompt, "tokens by our estimate"),
        ):
            if (limit := getattr(config, name)) and amount > limit:
                return (
                    f"The request has {amount:,} {unit}, and {model.name} takes {limit:,}. Lower "
                    "--max-frames, --max-side or --chunk-seconds, or, if it takes more, "
                    f"set `{name}` in anchor.toml."
                )
        return None


def request_size(request: Request) -> RequestSize:
    size = RequestSize()
    for part in request.parts:
        if isinstance(part, Picture):
            size.pictures += 1
            size.media_bytes += len(part.jpeg)
        elif isinstance(part, Sound):
            size.sound_seconds += len(part.wav) / WAV_BYTES_PER_SECOND
            size.media_bytes += len(part.wav)
        elif isinstance(part, Video):
            size.video_frames += part.frames
            size.picture_size = part.size
            size.sound_seconds += part.seconds if part.has_sound else 0
            size.video_bytes += part.path.stat().st_size
        else:
            size.text_bytes += len(part.encode(errors="replace"))
    if last := next((p for p in reversed(request.parts) if isinstance(p, Picture)), None):
        size.picture_size = Image.open(io.BytesIO(last.jpeg)).size
    return size
