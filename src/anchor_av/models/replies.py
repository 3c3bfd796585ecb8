"""Decide what a hosted reply is from the way that it ended, and read its token counts.

There is one vocabulary, since gateways pass on the words of the provider behind them.
"""

import io
import math
from collections.abc import Callable
from typing import Any

from PIL import Image

from anchor_av.core.requests import Picture, Reply, Request, Status, Usage
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.hosted import MISSHAPEN
from anchor_av.models.secrets import Secrets

_WORDS: dict[Status, str] = {
    "answered": "stop end_turn stop_sequence eos eos_token end complete completed",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded "
    "continuation",
    "blocked": "content_filter content_filtered guardrail_intervened refusal sensitive safety "
    "blocklist escalation language model_armor prohibited_content recitation spii "
    "image_prohibited_content image_recitation image_safety",
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words.split()}
_REASONING_EXTRACTION = (
    "Anthropic took the prompt for a request to reveal Claude's hidden reasoning, which words such "
    'as "step by step" can set off. Reword them in a copy of the prompts, and pass --prompts DIR.'
)


def status_of(ending: str) -> Status | None:
    """Return what an ending means, or None for any that is not known to bring a reply."""
    return _STATUSES.get(ending.lower())


def ended_reply(
    secrets: Secrets, ending: str, text: str, thinking: str, usage: Usage | None, words: str = ""
) -> Reply:
    """Build the reply that came to this `ending`. `words` are what the provider said about it.

    Raises `CallError` for an ending that is not known: the text before it may be incomplete.
    """
    reason = secrets.excerpt(": ".join(filter(None, (ending, words))))
    status = status_of(ending)
    if status is None:
        message = f"The provider did not finish the reply ({reason or 'no reason given'})."
        raise CallError(message, "retry", usage=usage)
    if "reasoning_extraction" in words:
        reason = f"{reason.rstrip('.')}. {_REASONING_EXTRACTION}"
    return Reply(
        status="empty" if status == "answered" and not text.strip() else status,
        text=secrets.hide_in_reply(text),
        thinking=secrets.hide_in_reply(thinking),
        reason=reason,
        usage=usage,
    )


def with_version(reply: Reply, reported: object, secrets: Secrets) -> Reply:
    """Return the reply with the model version that the server reported, if it reported one."""
    version = secrets.excerpt(reported) if isinstance(reported, str) else ""
    return reply.model_copy(update={"version": version or None})


# Tells from a server's count of input tokens whether the model got the whole request. Ollama cuts a
# prompt that is longer than its context, and some servers drop pictures. Both answer as if nothing
# had happened.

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
    # Sound and video are left out: models differ too much in how they count them.
    most = math.inf if "tokens" in config.model_fields_set else _MOST_GUESSED_PICTURE_TOKENS
    tokens = 0.0
    for part in request.parts:
        if isinstance(part, str):
            tokens += len(part.encode(errors="replace")) / _BYTES_PER_TOKEN
        elif isinstance(part, Picture):
            size = Image.open(io.BytesIO(part.jpeg)).size
            tokens += min(config.tokens.for_picture(size), most)
    return round(tokens)


def read_usage(read: Callable[[Any], Usage], counts: object) -> Usage | None:
    """Return `read(counts)`, or None if they are missing or unreadable. An estimate is used."""
    try:
        return read(counts) if counts else None
    except (*MISSHAPEN, OverflowError):
        return None


def count(value: Any) -> int:
    """Return a number of tokens, which gateways also give as a string or a fraction."""
    number = round(float(value))
    if number < 0:
        raise ValueError("a negative count")
    return number
