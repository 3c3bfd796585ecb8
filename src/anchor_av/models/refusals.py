"""What the errors of hosted providers mean for a run."""

import re
from collections.abc import Iterable
from typing import Literal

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
    """The words and the codes in an error's body, however the server nests them."""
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
