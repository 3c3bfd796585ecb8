"""What every hosted provider needs: a key kept out of sight, and errors told alike."""

import os
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Request, Sound, Video
from anchor_av.models.base import CallError, Input, ModelConfig, Profile

CONNECT_SECONDS = 10
# What an SDK, or our reading of its result, raises when a reply has the wrong shape.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def read_key(variable: str) -> str:
    """The key in an environment variable, or "" if there is none."""
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise SetupError(f"{variable} holds characters that no key has. Set it again.")
    return key


def public_address(name: str, url: str) -> str:
    """The address without the password or query that may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise SetupError(
            f"The server address of {name} is not a URL. Write it like http://localhost:8000/v1"
        )
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The delay that the server asks for, given in milliseconds, in seconds or as a date."""
    readers: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ]
    for header, read in readers:
        try:
            return max(0.0, read(headers[header]))
        except (KeyError, ValueError):
            continue
    return None


def hosted_profile(
    config: ModelConfig,
    address: str,
    parameters: Mapping[str, object],
    *,
    max_tokens: int | None = None,
    uploads_video: bool = False,
    may_thin_video: bool = False,
) -> Profile:
    """A chat model is taken to accept text and images unless its `inputs` say otherwise."""
    return Profile(
        inputs=frozenset(config.inputs or ("text", "image")),
        identity={"model": config.model, "endpoint": address, "parameters": parameters},
        max_tokens=max_tokens or config.max_tokens,
        uploads_video=uploads_video,
        may_thin_video=may_thin_video,
        max_sound_seconds=config.max_sound_seconds,
    )


def check_parts(name: str, inputs: frozenset[Input], request: Request) -> None:
    """Refuse what the model is not declared to take: a server might drop it and still answer."""
    kinds: dict[type, Input] = {str: "text", Picture: "image", Sound: "audio", Video: "video"}
    for part_type, kind in kinds.items():
        if kind not in inputs and any(isinstance(part, part_type) for part in request.parts):
            raise CallError(f"{name} takes {', '.join(sorted(inputs))}, not {kind}.")
