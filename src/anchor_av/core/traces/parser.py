"""The one parser for reference traces and model replies."""

from functools import lru_cache

from anchor_av.core.thinking import split_thinking
from anchor_av.core.traces.layout import Block, Layout, read_layout
from anchor_av.core.traces.records import Records, read_records
from anchor_av.core.traces.steps import read_steps
from anchor_av.core.traces.trace import Trace


def parse_trace(text: str) -> Trace:
    """The steps and the final answer in an outline, JSON, a table or prose. Never raises.

    Hidden thinking is left out. Times stay on the writer's clock and boxes on the writer's scale.

    >>> trace = parse_trace("Visual (0:02-0:04): a beak\\nFinal Answer: a bird")
    >>> trace.steps[0].spans, trace.final_answer
    (((2.0, 4.0),), 'a bird')
    """
    records, layout = _read(text)
    steps = read_steps(records.parts + layout.parts)
    # Times of no known modality are the only evidence offered, so the text did not cite nothing.
    unplaced = any(step.cue == "logic" and step.unreadable_times for step in steps) and not any(
        step.spans or step.boxes or step.throughout for step in steps if step.cue != "logic"
    )
    return Trace(steps, layout.answer or records.answer, records.broken or unplaced)


def find_answer(text: str) -> tuple[str | None, bool]:
    """The final answer as `parse_trace` gives it, and whether the text is laid out as steps.

    It skips reading the evidence, which is most of the work.
    """
    records, layout = _read(text)
    has_steps = records.found or any(
        isinstance(part, Block) and part.heading != "logic" for part in layout.parts
    )
    return layout.answer or records.answer, has_steps


# Scoring parses a reply, and at once looks for its choice.
@lru_cache(maxsize=1)
def _read(text: str) -> tuple[Records, Layout]:
    records = read_records(split_thinking(text)[0])
    return records, read_layout(records.rest)
