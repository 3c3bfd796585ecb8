"""The one parser for reference traces and model replies."""

from functools import lru_cache

from anchor_av.core.thinking import split_thinking
from anchor_av.core.traces.layout import Block, Layout, read_layout
from anchor_av.core.traces.records import Records, read_records
from anchor_av.core.traces.steps import read_steps
from anchor_av.core.traces.tags import without_tags
from anchor_av.core.traces.times import only_ranges
from anchor_av.core.traces.trace import Trace, TraceStep


def parse_trace(text: str) -> Trace:
    """The steps and the final answer in an outline, JSON, a table or prose. Never raises.

    Hidden thinking is left out. A time whose sense is not named is in a `logic` step.
    Times stay on the writer's clock and boxes on the writer's scale.

    >>> trace = parse_trace("Visual (0:02-0:04): a beak\\nFinal Answer: a bird")
    >>> trace.steps[0].spans, trace.final_answer
    (((2.0, 4.0),), 'a bird')
    """
    records, layout = _read(text)
    steps = read_steps(records.parts + layout.parts)
    answer = layout.answer or records.answer
    cites = any(step.spans or step.boxes or step.throughout for step in steps)
    # A model that is trained to find moments answers with the span, and gives no other evidence.
    if not cites and (spans := only_ranges(answer or records.rest)):
        return Trace((*steps, TraceStep("logic", spans)), answer, records.broken)
    # Unreadable times of no known modality are all that is offered, which is not citing nothing.
    unplaced = not cites and any(step.cue == "logic" and step.unreadable_times for step in steps)
    return Trace(steps, answer, records.broken or unplaced)


def find_answer(text: str) -> tuple[str | None, str, bool]:
    """The final answer as `parse_trace` gives it, the prose after it, and whether there are steps.

    It skips reading the evidence, which is most of the work.
    """
    records, layout = _read(text)
    has_steps = records.found or any(
        isinstance(part, Block) and part.heading != "logic" for part in layout.parts
    )
    return layout.answer or records.answer, layout.afterword, has_steps


# Scoring parses a reply, and at once looks for its choice.
@lru_cache(maxsize=1)
def _read(text: str) -> tuple[Records, Layout]:
    records = read_records(without_tags(split_thinking(text)[0]))
    return records, read_layout(records.rest)
