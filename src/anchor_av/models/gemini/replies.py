"""From the bodies of generateContent responses to a reply.

A long reply comes in several bodies, each of which continues the last and has its own counts.
"""

from collections.abc import Sequence
from typing import Any

from anchor_av.core.requests import Reply, Usage
from anchor_av.models.base import CallError
from anchor_av.models.endings import ended_reply
from anchor_av.models.refusals import read_error
from anchor_av.models.secrets import Secrets
from anchor_av.models.usage import count, read_usage

Body = dict[str, Any]


def read_reply(bodies: Sequence[Body], secrets: Secrets) -> Reply:
    """Raises `CallError` for an outcome that is not the model's. The shape is not checked."""
    last, usage = bodies[-1], total_usage(bodies)
    if last.get("error"):
        said = secrets.excerpt(read_error(last)[0])
        raise CallError(f"Gemini sent an error with its reply: {said}", "retry")
    feedback = last.get("promptFeedback") or {}
    if feedback.get("blockReason"):
        words = ("prompt", feedback["blockReason"], feedback.get("blockReasonMessage"))
        reason = secrets.excerpt(": ".join(filter(None, words)))
        return Reply(status="blocked", reason=reason, usage=usage)
    candidates = [body["candidates"][0] for body in bodies]
    parts = [part for one in candidates for part in (one.get("content") or {}).get("parts") or []]
    text = "".join(part.get("text", "") for part in parts if not part.get("thought")).strip()
    thinking = "\n".join(part.get("text", "") for part in parts if part.get("thought")).strip()
    ending, said = (candidates[-1].get(name) or "" for name in ("finishReason", "finishMessage"))
    if ending == "PUP_LIMITED_DISABLED":
        raise CallError("Google has limited this account under its Prohibited Use Policy.", "fatal")
    return ended_reply(secrets, ending, text, thinking, usage, said)


def continuation_token(body: Body) -> str | None:
    """Return the token that buys the rest of a reply which one request could not hold."""
    candidate = (body.get("candidates") or [{}])[0]
    unfinished = candidate.get("finishReason") == "CONTINUATION"
    return candidate.get("continuationToken") if unfinished else None


def total_usage(bodies: Sequence[Body]) -> Usage | None:
    return read_usage(_summed, bodies)


def _summed(bodies: Sequence[Body]) -> Usage:
    each = [_usage(body["usageMetadata"]).model_dump() for body in bodies]
    return Usage(**{name: sum(counts[name] for counts in each) for name in Usage.model_fields})


def _usage(counts: Body) -> Usage:
    """Cached tokens are inside the prompt's count; thoughts are not inside the candidates'."""
    cached = count(counts.get("cachedContentTokenCount") or 0)
    fresh = max(0, count(counts["promptTokenCount"]) - cached)
    # A missing entry is no proof that sound was lost: some counts omit a track that is heard.
    heard = _audio(counts.get("promptTokensDetails")) - _audio(counts.get("cacheTokensDetails"))
    sound = min(max(0, heard), fresh)
    return Usage(
        input=fresh - sound + count(counts.get("toolUsePromptTokenCount") or 0),
        sound=sound,
        cache_read=cached,
        output=count(counts.get("candidatesTokenCount") or 0),
        reasoning=count(counts.get("thoughtsTokenCount") or 0),
    )


def _audio(details: list[Body] | None) -> int:
    sounds = (entry for entry in details or () if entry.get("modality") == "AUDIO")
    return sum(count(entry.get("tokenCount") or 0) for entry in sounds)
