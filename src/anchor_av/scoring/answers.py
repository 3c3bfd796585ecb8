"""What a delivered reply gives as its answer."""

from dataclasses import dataclass, replace

from anchor_av.core.items import Item
from anchor_av.core.protocol import Parser
from anchor_av.core.requests import Reply
from anchor_av.core.results import Response
from anchor_av.parsing.choices import extract_choice, lettered_options
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import Trace


@dataclass(frozen=True)
class Reading:
    """A reply, parsed. `answer` is None when the reply gives none."""

    trace: Trace
    answer: str | None
    choice: int | None


def as_offered(item: Item, response: Response) -> Item:
    """Return the item with its options in the order that the reply's letters refer to."""
    options = response.shown.options if response.shown else ()
    if not options or options == item.options:
        return item
    # The reference's own text has the old letters. Its steps, where it has any, stand in for it.
    trace = None
    if item.trace and not (item.reference and item.answer):
        old = "; ".join(lettered_options(item.options))
        trace = f"(In this text the options have other letters: {old})\n{item.trace}"
    return item.model_copy(update={"options": options, "trace": trace})


def read_reply(item: Item, reply: Reply, parser: Parser | None = None) -> Reading:
    """Read a reply's answer, by our rules or else by a protocol's own `parser`."""
    trace = parse_trace(reply.text)
    if parser:
        answer = text = (parser(reply.text) or "").strip()
        trace = replace(trace, final_answer=answer or None)
    elif trace.final_answer is None and reply.status != "answered":
        # A reply that was cut off is only reasoning, and what it said last is not its conclusion.
        return Reading(trace, None, None)
    else:
        answer, text = trace.final_answer or reply.text.strip(), reply.text
    if not item.options:
        return Reading(trace, answer or None, None)
    choice = extract_choice(text, item.options)
    return Reading(trace, None if choice is None else answer, choice)
