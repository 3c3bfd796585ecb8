"""Write an item's reference as the reply that a flawless model would give."""

from collections.abc import Iterator

from anchor_av.core import spans
from anchor_av.core.geometry import boxes_at, to_convention
from anchor_av.core.items import Item, Step
from anchor_av.core.references import Reference, reference_of
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.parsing.choices import lettered_options
from anchor_av.parsing.trace import render_trace


def ideal_reply(item: Item, shown: Shown, rules: Rules, *, evidence: bool) -> str:
    """Return the reply, on the model's clock and with its letters and its convention for boxes."""
    options, answer = shown.options or item.options, item.answer
    if options and answer is not None:
        answer = lettered_options(options)[options.index(answer)]
    reference = reference_of(item, shown.window, rules)
    steps = [choice[0] for choice in reference.choices if evidence]
    if evidence and reference.loose_boxes and all(step.cue != "visual" for step in steps):
        steps.append(Step(cue="visual"))
    boxes = [list(_boxes(step, reference, shown)) for step in steps]
    return render_trace([_on_clock(step, shown) for step in steps], answer, boxes)


def _on_clock(step: Step, shown: Shown) -> Step:
    def time(seconds: float) -> float:
        return round(seconds - shown.clock_origin, 2)

    return step.model_copy(update={"spans": tuple((time(a), time(b)) for a, b in step.spans)})


def _boxes(step: Step, reference: Reference, shown: Shown) -> Iterator[str]:
    """Yield a step's boxes on one frame that was sent: the middle one on which they are known."""
    if not (step.cue == "visual" and shown.boxes and shown.frame_size):
        return
    own = (step.boxes, step.spans) if step.boxes else (reference.loose_boxes, ())
    frames = (t for t in shown.frame_seconds if not step.spans or spans.covers(step.spans, t))
    known = [
        (seconds, found)
        for seconds in frames
        if (found := boxes_at(*own, seconds, reference.rules.box_seconds, held=False))
    ]
    # Where no sent frame has them, the nearest that a reply can do is their own moment.
    known = known or [(box.seconds, [box.xyxy]) for box in own[0]]
    for seconds, found in known[len(known) // 2 :][:1]:
        still = shown.window[0] == shown.window[1]
        when = "" if still else f" at {round(seconds - shown.clock_origin, 2)}s"
        yield from (f"{to_convention(box, shown.boxes, shown.frame_size)}{when}" for box in found)
