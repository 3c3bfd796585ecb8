"""From the body of a generateContent response to a reply."""

from typing import Any

from anchor_av.core.requests import Reply, Status, Usage
from anchor_av.models.base import CallError
from anchor_av.models.hosted import storable

_CUT_OFF = {"MAX_TOKENS", "CONTINUATION"}
_FILTERED = {
    "BLOCKLIST",
    "ESCALATION",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "IMAGE_SAFETY",
    "LANGUAGE",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "RECITATION",
    "SAFETY",
    "SPII",
}


def read_reply(body: dict[str, Any]) -> Reply:
    """Raises `CallError` for an outcome that is not the model's. The shape is not checked."""
    usage = _usage(body["usageMetadata"]) if body.get("usageMetadata") else None
    if reason := (body.get("promptFeedback") or {}).get("blockReason"):
        return Reply(status="blocked", reason=storable(f"prompt: {reason}"), usage=usage)
    candidate = body["candidates"][0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text = "".join(part.get("text", "") for part in parts if not part.get("thought")).strip()
    thinking = "\n".join(part.get("text", "") for part in parts if part.get("thought")).strip()
    finish = candidate.get("finishReason") or ""
    if finish == "PUP_LIMITED_DISABLED":
        raise CallError("Google has limited this account under its Prohibited Use Policy.", "fatal")
    if finish == "MALFORMED_RESPONSE" or not (finish or text):
        message = f"Gemini did not finish its reply ({finish or 'no reason'})."
        raise CallError(message, "retry", usage=usage)
    return Reply(
        status=_status(finish, text),
        text=storable(text),
        thinking=storable(thinking),
        reason=storable(finish),
        usage=usage,
    )


def _status(finish: str, text: str) -> Status:
    if finish in _FILTERED:
        return "blocked"
    if finish in _CUT_OFF:
        return "truncated"
    if not text:
        return "empty"
    # For any other reason, a new one too, the model did not come to its own end.
    return "answered" if finish in ("STOP", "") else "truncated"


def _usage(counts: dict[str, Any]) -> Usage:
    """Cached tokens are inside the prompt's count; thoughts are not inside the candidates'."""
    cached = counts.get("cachedContentTokenCount") or 0
    fresh = max(0, (counts.get("promptTokenCount") or 0) - cached)
    # A missing entry is no proof that sound was lost: some counts omit a track that is heard.
    heard = _audio(counts.get("promptTokensDetails")) - _audio(counts.get("cacheTokensDetails"))
    sound = min(max(0, heard), fresh)
    return Usage(
        input=fresh - sound + (counts.get("toolUsePromptTokenCount") or 0),
        sound=sound,
        cache_read=cached,
        output=counts.get("candidatesTokenCount") or 0,
        reasoning=counts.get("thoughtsTokenCount") or 0,
    )


def _audio(details: list[dict[str, Any]] | None) -> int:
    return sum(
        entry.get("tokenCount") or 0 for entry in details or () if entry.get("modality") == "AUDIO"
    )
