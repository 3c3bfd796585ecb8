"""The steps and final answer that are parsed from a text, and how to write them as an outline."""

from collections.abc import Sequence
from dataclasses import dataclass

from anchor_av.core.items import Cue, Step
from anchor_av.core.spans import Span
from anchor_av.parsing.labels import escape


@dataclass(frozen=True)
class TraceBox:
    """A box (four numbers) or a point (two), in the order and scale that it was written in."""

    numbers: tuple[float, ...]
    seconds: float | None = None
    label: str = ""


@dataclass(frozen=True)
class TraceStep:
    """One step as it was written. Times are on the writer's clock."""

    # `visual`, `audio` or `logic`.
    cue: Cue
    # The start and the end of each time that it cites, in seconds.
    spans: tuple[Span, ...] = ()
    # Each has its `numbers` as they were written, and its `seconds` if a time was given.
    boxes: tuple[TraceBox, ...] = ()
    # The words that it says were spoken.
    quotes: tuple[str, ...] = ()
    # What it says is seen or heard.
    description: str = ""
    # What it concludes from that.
    analysis: str = ""
    # Attempts at a time that could not be understood, as written.
    unreadable_times: tuple[str, ...] = ()
    # The same for boxes.
    unreadable_boxes: tuple[str, ...] = ()
    # The step cites everything that was shown, in words such as "the entire clip".
    throughout: bool = False


@dataclass(frozen=True)
class Trace:
    """The steps of reasoning and the final answer that a text holds."""

    # Each `TraceStep`, in the order written.
    steps: tuple[TraceStep, ...] = ()
    # The text of the last final answer, or None.
    final_answer: str | None = None
    # Whether the text tries to cite evidence in a shape that cannot be read.
    unreadable: bool = False


def render_trace(
    steps: Sequence[Step], answer: str | None, boxes: Sequence[Sequence[str]] = ()
) -> str:
    """Write reference steps in the outline that models are asked for.

    Boxes depend on the model's convention, so each step's are given as text in `boxes`.

    `parse_trace` reads it back, with each text on one line and times to the microsecond.
    """
    lines = []
    for number, step in enumerate(steps, 1):
        times = ", ".join(f"{_stamp(start)} - {_stamp(end)}" for start, end in step.spans)
        lines.append(f"{number}. {step.cue.capitalize()} Cue:")
        lines.append(f"- Timeframe: {times or 'N/A'}")
        lines += [f"- Box: {box}" for box in (boxes[number - 1] if boxes else ())]
        if step.quote:
            quote = escape(step.quote).replace('"', '\\"')
            lines.append(f'- Quote: "{quote}"')
        elif step.cue == "audio":
            lines.append("- Quote: N/A")
        lines.append(f"- Description: {escape(step.description)}".rstrip())
        lines.append(f"- Analysis: {escape(step.analysis)}".rstrip())
    if answer is not None:
        lines.append(f"Final Answer: {escape(answer)}")
    return "\n".join(lines)


def _stamp(seconds: float) -> str:
    digits = f"{seconds:.6f}".rstrip("0")
    return f"{digits}0s" if digits.endswith(".") else f"{digits}s"
