"""The cap on a reply's tokens, as it stands in a model's identity."""

from collections.abc import Iterator, Mapping
from typing import Any

from anchor_av.core.requests import Reply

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
    """Whether `identity` is `earlier` with another cap, which is not known to be lower."""
    was, now = cap_of(earlier), cap_of(identity)
    raised = was < now if was and now else was != now
    return raised and _without_cap(earlier) == _without_cap(identity)


def written_tokens(reply: Reply) -> int:
    """Return the provider's count, thinking included, or else an estimate from the text."""
    if reply.usage:
        return reply.usage.output + reply.usage.reasoning
    return len(reply.text + reply.thinking) // _CHARACTERS_PER_TOKEN


def ended_within(reply: Reply, cap: int | None) -> bool:
    """Whether the reply ended by itself, and would have done so under this cap."""
    return reply.status in ("answered", "empty") and (cap is None or written_tokens(reply) <= cap)


def _without_cap(identity: Identity) -> dict[tuple[str, ...], Any]:
    return {path: value for path, value in _settings(identity) if not _is_cap(path, value)}


def _is_cap(path: tuple[str, ...], value: object) -> bool:
    return path[-1] in _NAMES and isinstance(value, int) and value > 0


def _settings(table: Identity, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        if name in _TABLES and isinstance(value, Mapping):
            yield from _settings(value, *path, name)
        else:
            yield (*path, name), value
