"""Tells from a server's count of input tokens whether the model got the whole request.

Ollama cuts a prompt that is longer than its context, and some servers drop pictures. Both answer
as if nothing had happened.
"""

import io
import math

from PIL import Image

from anchor_av.core.requests import Picture, Reply, Request
from anchor_av.models.base import CallError, ModelConfig

# More than English takes, so that text is not overestimated.
_BYTES_PER_TOKEN = 4.5
# Many models shrink every picture to a fixed number of tokens, 64 in the smallest.
_MOST_GUESSED_PICTURE_TOKENS = 200
# No server has a smaller context, so a shorter prompt is never cut.
_SMALLEST_CONTEXT = 2048
# The share of our estimate below which a count is too low. A count that has the size of a context,
# give or take the few tokens that Ollama keeps, needs to fall short by much less.
_FAR_BELOW, _BELOW = 1 / 3, 0.9
_KEPT_TOKENS = 5


def check_delivered(config: ModelConfig, request: Request, reply: Reply) -> None:
    """Raise `CallError` if the count in `reply` is too low for the request's text and pictures."""
    counted = reply.usage.prompt if reply.usage else 0
    expected = _expected_tokens(config, request)
    if not counted or expected <= _SMALLEST_CONTEXT:
        return
    at_limit = abs(counted - 2 ** round(math.log2(counted))) <= _KEPT_TOKENS
    if counted < expected * (_BELOW if at_limit else _FAR_BELOW):
        raise CallError(
            f"The server read {counted:,} tokens of a request of about {expected:,}, so it cut the "
            "prompt or dropped pictures. Raise its context (for Ollama, OLLAMA_CONTEXT_LENGTH) or "
            "lower --max-frames. If the model takes fewer tokens for a picture, set `tokens` in "
            "anchor.toml.",
            usage=reply.usage,
        )


def _expected_tokens(config: ModelConfig, request: Request) -> int:
    """Sound and video are left out: models differ too much in how they count them."""
    most = math.inf if "tokens" in config.model_fields_set else _MOST_GUESSED_PICTURE_TOKENS
    tokens = 0.0
    for part in request.parts:
        if isinstance(part, str):
            tokens += len(part.encode(errors="replace")) / _BYTES_PER_TOKEN
        elif isinstance(part, Picture):
            size = Image.open(io.BytesIO(part.jpeg)).size
            tokens += min(config.tokens.for_picture(size), most)
    return round(tokens)
