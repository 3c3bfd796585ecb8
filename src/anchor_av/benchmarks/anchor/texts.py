"""Convert between ANCHOR's texts and an item's question and steps."""

import math
from collections.abc import Callable, Sequence

from anchor_av.core.denials import denies_sound
from anchor_av.core.items import Item, Step
from anchor_av.core.spans import Span
from anchor_av.formats.values import shown
from anchor_av.parsing.choices import lettered_options
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.prose import apologises
from anchor_av.parsing.trace import Trace, TraceStep, render_trace


def read_reference(
    text: str, segment: Span | None, warn: Callable[[str], None]
) -> tuple[Step, ...] | None:
    """Return the steps of a trace, timed on the video's clock. None if it is a refusal."""
    trace = parse_trace(text)
    cited = [span for step in trace.steps for span in step.spans]
    if _is_refusal(trace, text, cited):
        warn(
            "the reference trace is a refusal, or has neither cues nor a final answer. It is kept "
            "in `extra` and not used. Write a trace to have this question's reasoning scored."
        )
        return None
    if unreadable := [time for step in trace.steps for time in step.unreadable_times]:
        warn(
            f"the time {shown(unreadable[0])} in the reference trace could not be read and was "
            "left out. Write it as MM:SS-MM:SS."
        )
    if cited and all(step.cue == "logic" for step in trace.steps if step.spans):
        warn(
            "the reference trace does not say whether its times are seen or heard, so they are not "
            "scored. Put each under a Visual Cue or an Audio Cue."
        )
    shifted = segment is not None and _counts_from_segment(cited, segment)
    if segment and shifted:
        warn(
            "the reference trace counts from the start of the segment, so its cues were moved by "
            f"{segment[0]:g} s. Write its times from the start of the video."
        )
    return tuple(_step(step, segment, shifted=shifted) for step in trace.steps)


def _is_refusal(trace: Trace, text: str, cited: list[Span]) -> bool:
    if trace.final_answer is not None or cited:
        return False
    return not trace.steps or apologises(text)


def _counts_from_segment(cited: list[Span], segment: Span) -> bool:
    """Return whether every cue misses the segment, by more than rounding, but fits its length."""
    if not cited:
        return False
    start, end = segment
    misses = all(first < math.floor(start) and last <= start for first, last in cited)
    beyond_rounding = min(first for first, _ in cited) < math.floor(start) - 1
    fits = max(last for _, last in cited) <= math.ceil(round(end - start, 6))
    return misses and beyond_rounding and fits


def _step(step: TraceStep, segment: Span | None, *, shifted: bool) -> Step:
    if step.cue == "audio" and denies_sound(step.description):
        return Step(cue="audio", description=step.description, analysis=step.analysis)
    spans = step.spans
    if segment and shifted:
        start, end = segment
        spans = tuple(
            (min(round(first + start, 6), end), min(round(last + start, 6), end))
            for first, last in spans
        )
    if segment and step.throughout and not spans:
        spans = (segment,)
    return Step(
        cue=step.cue,
        spans=spans,
        quote=" ".join(step.quotes) if step.cue == "audio" and step.quotes else None,
        description=step.description,
        analysis=step.analysis,
    )


SCORING_SUFFIX = "_vs_gt"
# The key of `Item.extra` that holds each model's other keys from its scoring input.
PASSED_THROUGH = "vs_gt"


def lettered(question: str, options: Sequence[str]) -> str:
    lines = lettered_options(options)
    return "\n".join([question, *lines])


def question_text(item: Item) -> str:
    """Return the question with its options, in the source's own words where those were kept."""
    original = item.extra.get("question")
    return original if isinstance(original, str) else lettered(item.question, item.options)


def reference_text(item: Item) -> str | None:
    """Return the trace that judges read; the final answer alone if that is all there is."""
    answer = item.answer
    if item.trace or not (item.reference or answer):
        return item.trace
    if answer and item.options:
        answer = lettered_options(item.options)[item.options.index(answer)]
    return render_trace(item.reference, answer)
