"""An item's question and reference as ANCHOR's result files hold them: one text each."""

from collections.abc import Sequence

from anchor_av.core.choices.extracting import lettered_options
from anchor_av.core.items import Item
from anchor_av.core.traces.trace import render_trace

SCORING_SUFFIX = "_vs_gt"
# The key of `Item.extra` that holds each model's other keys from its scoring input.
PASSED_THROUGH = "vs_gt"


def lettered(question: str, options: Sequence[str]) -> str:
    lines = lettered_options(options)
    return "\n".join([question, *lines])


def question_text(item: Item) -> str:
    """The question with its options, in the source's own words where those were kept."""
    original = item.extra.get("question")
    return original if isinstance(original, str) else lettered(item.question, item.options)


def reference_text(item: Item) -> str | None:
    """The trace that judges read; the final answer alone if that is all there is."""
    answer = item.answer
    if item.trace or not (item.reference or answer):
        return item.trace
    if answer and item.options:
        answer = lettered_options(item.options)[item.options.index(answer)]
    return render_trace(item.reference, answer)
