"""The parser for reference traces and model replies, which turns blocks and prose into steps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

from anchor_av.core.items import Cue
from anchor_av.parsing.boxes import Boxes, boxes_in_prose, read_boxes
from anchor_av.parsing.labels import unescape
from anchor_av.parsing.layout import Block, TraceLayout, read_layout
from anchor_av.parsing.markup import split_thinking, without_tags
from anchor_av.parsing.prose import (
    blank_quotes,
    modalities_in,
    named_cues,
    read_prose,
    read_quotes,
    spoken_quotes,
)
from anchor_av.parsing.records import Records, read_records
from anchor_av.parsing.times import (
    Timeframe,
    cited_times,
    only_ranges,
    read_timeframe,
    timeframe_of,
)
from anchor_av.parsing.trace import Trace, TraceStep

_CUES: dict[str, tuple[Cue, ...]] = {
    "visual": ("visual",),
    "audio": ("audio",),
    "both": ("visual", "audio"),
    "logic": ("logic",),
}


def parse_trace(text: str) -> Trace:
    """Return the steps and the final answer in an outline, JSON, a table or prose. Never raises.

    Hidden thinking is left out. A time whose sense is not named is in a `logic` step.
    Times stay on the writer's clock and boxes on the writer's scale.

    >>> trace = parse_trace("Visual (0:02-0:04): a beak\\nFinal Answer: a bird")
    >>> trace.steps[0].spans, trace.final_answer
    (((2.0, 4.0),), 'a bird')
    """
    records, layout = _read(text)
    steps = _read_steps(records.parts + layout.parts)
    answer = layout.answer or records.answer
    cites = any(step.spans or step.boxes or step.throughout for step in steps)
    # A model that is trained to find moments answers with the span, and gives no other evidence.
    if not cites and (spans := only_ranges(answer or records.rest)):
        return Trace((*steps, TraceStep("logic", spans)), answer, records.broken)
    # Unreadable times of no known modality are all that is offered, which is not citing nothing.
    unplaced = not cites and any(step.cue == "logic" and step.unreadable_times for step in steps)
    return Trace(steps, answer, records.broken or unplaced)


def find_answer(text: str) -> tuple[str | None, str, bool]:
    """Return the final answer, the prose after it, and whether the text has steps.

    It skips reading the evidence, which is most of the work.
    """
    records, layout = _read(text)
    has_steps = records.found or any(
        isinstance(part, Block) and part.heading != "logic" for part in layout.parts
    )
    return layout.answer or records.answer, layout.after_answer, has_steps


def _read_steps(parts: list[Block | list[str]]) -> tuple[TraceStep, ...]:
    """Return the steps in order, each once however often a looping model repeated it."""
    # Once cues have time fields, the prose around them only refers back to those.
    has_time_fields = any(
        isinstance(part, Block) and part.heading != "logic" and _is_timed(part) for part in parts
    )
    steps: list[TraceStep] = []
    for part in parts:
        if isinstance(part, Block):
            steps += _read_block(part, has_time_fields)
        elif not has_time_fields:
            steps += read_prose("\n".join(part))
    return tuple(dict.fromkeys(steps if has_time_fields else _without_references(steps)))


def _is_timed(block: Block) -> bool:
    return "time" in block.fields or "start" in block.fields or "end" in block.fields


def _read_block(block: Block, has_time_fields: bool) -> Iterator[TraceStep]:
    if not block.fields:
        return
    description, analysis = block.text("description"), block.text("analysis")
    timed = _is_timed(block)
    cues = _CUES.get(block.heading) or named_cues(block.text("cue"))
    if not timed and cues in ((), ("logic",)) and not block.fields.keys() & {"box", "quote"}:
        if cues:
            yield TraceStep("logic", description=unescape(description), analysis=unescape(analysis))
        if not has_time_fields or not cues:
            yield from read_prose(f"{description}\n{analysis}")
        return
    if timed:
        timeframe = _read_time_fields(block)
    else:
        timeframe = timeframe_of(description, cited_times(blank_quotes(description)))
    boxes = _read_box_fields(block, description)
    quotes = tuple(quote for value in block.fields.get("quote", ()) for quote in read_quotes(value))
    cues = cues or _implied_cues(description, boxes, quotes)
    for cue in cues or ("logic",):
        shared = len(cues) > 1
        own_boxes = Boxes() if shared and cue == "audio" else boxes
        yield TraceStep(
            cue,
            timeframe.spans,
            own_boxes.boxes,
            (quotes or spoken_quotes(description)) if cue == "audio" else () if shared else quotes,
            unescape(description),
            unescape(analysis),
            timeframe.unreadable,
            own_boxes.unreadable,
            timeframe.throughout,
        )
    if analysis and not timed and not has_time_fields:
        yield from read_prose(analysis)


def _implied_cues(description: str, boxes: Boxes, quotes: tuple[str, ...]) -> tuple[Cue, ...]:
    """Infer the modality of a step that names none.

    Only a picture has boxes, and only speech has quotes.
    """
    if any(boxes):
        return ("visual", "audio") if quotes else ("visual",)
    return modalities_in(blank_quotes(description)) or (("audio",) if quotes else ())


def _time_values(block: Block) -> list[str]:
    values = [value for value in block.fields.get("time", ()) if value]
    if "start" in block.fields or "end" in block.fields:
        ends = zip_longest(block.fields.get("start", ()), block.fields.get("end", ()), fillvalue="")
        values += [
            f"{start} - {end}" if start and end else start or f"until {end}"
            for start, end in ends
            if start or end
        ]
    return values


def _read_time_fields(block: Block) -> Timeframe:
    found = [read_timeframe(value) for value in _time_values(block)]
    if len(found) == 1:
        return found[0]
    return Timeframe(
        tuple(dict.fromkeys(span for each in found for span in each.spans)),
        tuple(written for each in found for written in each.unreadable),
        any(each.throughout for each in found),
    )


def _read_box_fields(block: Block, description: str) -> Boxes:
    if "box" not in block.fields:
        return Boxes(boxes_in_prose(description) if block.heading != "audio" else ())
    found = [read_boxes(value) for value in block.fields["box"]]
    if len(found) == 1:
        return found[0]
    return Boxes(
        tuple(dict.fromkeys(box for each in found for box in each.boxes)),
        tuple(written for each in found for written in each.unreadable),
    )


def _without_references(steps: list[TraceStep]) -> Iterator[TraceStep]:
    """Drop each time of no stated modality that only repeats one that has a modality."""
    cited = {span for step in steps if step.cue != "logic" for span in step.spans}
    cited |= {(edge, edge) for span in cited for edge in span}
    for step in steps:
        if step.cue != "logic" or not step.spans:
            yield step
        elif (new := tuple(s for s in step.spans if s not in cited)) or step.unreadable_times:
            yield replace(step, spans=new)


# Scoring parses a reply, and at once looks for its choice.
@lru_cache(maxsize=1)
def _read(text: str) -> tuple[Records, TraceLayout]:
    records = read_records(without_tags(split_thinking(text)[0]))
    return records, read_layout(records.rest)
