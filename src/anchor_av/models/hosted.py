"""What every hosted provider shares: reading its key, and classing its errors."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.parse import urlsplit

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Request, Sound, Video
from anchor_av.models.base import CallError, Input, ModelConfig, Profile

CONNECT_SECONDS = 10
# What an SDK, or our reading of its result, raises when a reply has the wrong shape.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def read_key(variable: str) -> str:
    """Return the key in an environment variable, or "" if there is none."""
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise SetupError(f"{variable} holds characters that no key has. Set it again.")
    return key


def public_address(name: str, url: str) -> str:
    """Return the address without the password or query that may hold a key."""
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
    """Return the delay that the server asks for, given in milliseconds, in seconds or as a date."""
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
    # A chat model is taken to accept text and images unless its `inputs` say otherwise.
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


Cause = Literal["key", "credit", "missing", "blocked", "no_sound", "busy", "retry", "request"]

# The status alone misleads: an empty account can be a 400, a 403 or a 429, a bad key a 400, and a
# filtered prompt a 403. So codes and wording are tried first, in this order.
_CODES: dict[Cause, str] = {
    "credit": "insufficient_quota|billing|credit_balance|spend_limit|usage_limit|_on_hold",
    "blocked": "content_filter|content_policy|invalid_prompt|data_inspection_failed",
    "missing": "model_not_found",
}
_WORDING: dict[Cause, str] = {
    "credit": "credit balance is too low|specified (workspace )?API usage limits"
    "|used all available credits|doesn't have any credits",
    "key": "^Incorrect API key",
    "blocked": "^Content violates usage guidelines|blocked by content filtering|input was flagged",
    "no_sound": "input content or output modality contain audio",
    "missing": "^Model not found",
    # A 429, but one request is more than the account may send in a minute.
    "request": "^Request too large",
}
_STATUSES: dict[int, Cause] = {
    401: "key",
    402: "credit",
    403: "key",
    404: "missing",
    408: "retry",
    409: "retry",
    429: "busy",
    503: "busy",
    529: "busy",
}
# llama.cpp refuses a part that it cannot take with a 500, which no retry will mend.
_UNSUPPORTED = re.compile("not supported|unsupported", re.IGNORECASE)
_DAILY = re.compile(r"per[ _-]?day|daily|\b[RT]PD\b|per 86400", re.IGNORECASE)
_PER_MINUTE = re.compile(r"per[ _-]?min", re.IGNORECASE)
DAILY_FIX = "The quota for the day is spent. Run the same command again tomorrow."

# Fields that are the same in every request, as errors name them, and what to do if one is refused.
_CHANGE_IT = "Change or remove that setting, in the command or in anchor.toml."
_SETTINGS = {
    "max_completion_tokens": "Check `max_tokens` and `max_tokens_field` in anchor.toml.",
    r"prompt_cache_\w+": "Set `cache_breakpoints = false` in anchor.toml.",
    "verbose_json": 'Set `transcript_format = "json"` in anchor.toml.',
    "mm_processor_kwargs|media_io_kwargs": "Or use --video frames, which needs no such field.",
    "temperature|top_?[pkPK]|max_?[tT]okens|maxOutputTokens|maximum tokens": _CHANGE_IT,
}
_REFUSED = re.compile(
    "support|unknown|unrecogni|not (permitted|allowed|compatible)|invalid|deprecated|disabled"
    "|must|should|only|cannot|too large|exceeds|range|>",
    re.IGNORECASE,
)
# A cap is also refused for leaving no room beside a long prompt, which fails that request alone.
_THIS_REQUEST = re.compile(r"context|input (tokens|length)|too long|got -\d", re.IGNORECASE)
# Further on, an error may quote the request, and a question may be about temperature.
_OPENING_LENGTH = 200


def read_error(body: object) -> tuple[str, str]:
    """Return the words and the codes in an error's body, however the server nests them."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error or ""), ""
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else error.get("code")
    # OpenRouter passes on the error of the provider behind it.
    metadata = error.get("metadata")
    passed_on = metadata.get("raw") if isinstance(metadata, dict) else None
    words = ": ".join(map(str, filter(None, (error.get("message") or error, passed_on))))
    return words, f"{error.get('type')} {code}"


def is_daily_quota(words: str) -> bool:
    return bool(_DAILY.search(words)) and not _PER_MINUTE.search(words)


def setting_fix(words: str, extra_fields: Iterable[str]) -> str:
    """Return what to do if an error refuses a field that every request has, and otherwise ""."""
    opening = words[:_OPENING_LENGTH]
    if not _REFUSED.search(opening) or _THIS_REQUEST.search(words):
        return ""
    fixes = _SETTINGS | {re.escape(name): _CHANGE_IT for name in extra_fields}
    return next((fix for name, fix in fixes.items() if re.search(rf"\b({name})\b", opening)), "")


def cause_of(status: int, words: str, codes: str) -> Cause:
    for patterns, text in ((_CODES, codes), (_WORDING, words)):
        for cause, pattern in patterns.items():
            if re.search(pattern, text):
                return cause
    passing = status >= 500 and not _UNSUPPORTED.search(words)
    return _STATUSES.get(status, "retry" if passing else "request")
