"""How much a request carries, what that comes to in tokens, and whether a model can take it."""

import io
import math
from dataclasses import dataclass

from PIL import Image

from anchor_av.core.geometry import Size
from anchor_av.core.requests import Picture, Request, Sound, Usage, Video
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.models.base import Model, TokenRates

WAV_BYTES_PER_SECOND = 2 * SAMPLE_RATE
_BYTES_PER_TOKEN = 3.6
_BASE64 = 4 / 3


@dataclass
class Load:
    text_bytes: int = 0
    pictures: int = 0
    video_frames: int = 0
    # Of each picture and frame.
    size: Size = (0, 0)
    sound_seconds: float = 0.0
    # Of pictures and recordings, and of videos, before base64.
    media_bytes: float = 0
    video_bytes: float = 0

    def usage(self, rates: TokenRates) -> Usage:
        """An estimate of the input."""
        picture = rates.for_picture(self.size)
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
        """The limit that this passes, and what to do about it."""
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


def load_of(request: Request) -> Load:
    load = Load()
    for part in request.parts:
        if isinstance(part, Picture):
            load.pictures += 1
            load.media_bytes += len(part.jpeg)
        elif isinstance(part, Sound):
            load.sound_seconds += len(part.wav) / WAV_BYTES_PER_SECOND
            load.media_bytes += len(part.wav)
        elif isinstance(part, Video):
            load.video_frames += part.frames
            load.size = part.size
            load.sound_seconds += part.seconds if part.has_sound else 0
            load.video_bytes += part.path.stat().st_size
        else:
            load.text_bytes += len(part.encode(errors="replace"))
    if last := next((p for p in reversed(request.parts) if isinstance(p, Picture)), None):
        load.size = Image.open(io.BytesIO(last.jpeg)).size
    return load
