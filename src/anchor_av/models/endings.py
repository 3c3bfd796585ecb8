"""Decides what a reply is from the way that it ended, for every hosted provider.

There is one vocabulary, since gateways pass on the words of the provider behind them.
"""

from anchor_av.core.requests import Reply, Status, Usage
from anchor_av.models.base import CallError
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
