"""What the errors of OpenAI, Anthropic, xAI and compatible servers mean for a run."""

import re
from typing import Literal

Cause = Literal["key", "credit", "missing", "blocked", "busy", "retry", "request"]

# The status alone misleads: an empty account can be a 400, a 403 or a 429, a bad key a 400, and a
# filtered prompt a 403. So codes and wording are tried first, in this order.
_CODES: dict[Cause, str] = {
    "credit": "insufficient_quota|billing|credit_balance|spend_limit|usage_limit|_on_hold",
    "blocked": "content_filter|content_policy|invalid_prompt",
    "missing": "model_not_found",
}
_WORDING: dict[Cause, str] = {
    "credit": "credit balance is too low|specified (workspace )?API usage limits"
    "|used all available credits|doesn't have any credits",
    "key": "^Incorrect API key",
    "blocked": "^Content violates usage guidelines|blocked by content filtering",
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


def read_error(body: object) -> tuple[str, str]:
    """The words and the codes in an error's body, however the server nests them."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error or ""), ""
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else error.get("code")
    return str(error.get("message") or error), f"{error.get('type')} {code}"


def cause_of(status: int, words: str, codes: str) -> Cause:
    for patterns, text in ((_CODES, codes), (_WORDING, words)):
        for cause, pattern in patterns.items():
            if re.search(pattern, text):
                return cause
    passing = status >= 500 and not _UNSUPPORTED.search(words)
    return _STATUSES.get(status, "retry" if passing else "request")
