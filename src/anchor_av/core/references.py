"""An item's reference evidence, as far as it lies in the part that is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from anchor_av.core import spans
from anchor_av.core.items import Box, Item, Step, Xyxy
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.core.traces.trace import denies_sound
from anchor_av.core.tracks import boxes_at

Modality = Literal["visual", "audio"]
MODALITIES: tuple[Modality, ...] = ("visual", "audio")


@dataclass(frozen=True)
class Reference:
    steps: tuple[Step, ...]
    loose_boxes: tuple[Box, ...]
    rules: Rules

    def spans(self, cue: Modality) -> list[Span]:
        return spans.merge(span for step in self.steps if step.cue == cue for span in step.spans)

    @property
    def key_boxes(self) -> list[Box]:
        return [*(box for step in self.steps for box in step.boxes), *self.loose_boxes]

    def boxes_at(self, seconds: float) -> list[Xyxy]:
        reach = self.rules.box_seconds
        found = boxes_at(self.loose_boxes, (), seconds, reach)
        for step in self.steps:
            found += boxes_at(step.boxes, step.spans, seconds, reach)
        return found

    def within_reach_of(self, frames: Sequence[float]) -> "Reference":
        """If every box falls between the frames that were sent, each also holds on the nearest.

        Otherwise no reply that cites a frame which it was shown could be grounded.
        """
        if not frames or any(self.boxes_at(seconds) for seconds in frames):
            return self
        moved = (
            box.model_copy(update={"seconds": min(frames, key=lambda t: abs(t - box.seconds))})
            for box in self.key_boxes
        )
        return replace(self, loose_boxes=(*self.loose_boxes, *moved))


def reference_of(item: Item, window: Span, rules: Rules) -> Reference:
    """Evidence outside the window was not shown, so no model can be asked to cite it."""
    still = window[0] == window[1]

    def inside(boxes: Iterable[Box]) -> tuple[Box, ...]:
        return tuple(box for box in boxes if window[0] <= box.seconds <= window[1])

    steps = []
    for step in (variant for step in item.reference for variant in variants_of(step)):
        if step.cue == "audio" and not step.quote and denies_sound(step.description):
            continue
        shown = tuple(spans.intersect(widened(step.spans, window, rules), [window]))
        boxes = step.boxes if shown and not still else inside(step.boxes)
        steps.append(step.model_copy(update={"spans": shown, "boxes": boxes}))
    return Reference(tuple(steps), inside(item.boxes), rules)


def variants_of(step: Step) -> list[Step]:
    """The step, then a copy of it for each alternative, with that evidence in place of its own."""
    others = (
        step.model_copy(update=dict(other) | {"cue": other.cue or step.cue, "alternatives": ()})
        for other in step.alternatives
    )
    return [step, *others]


def widened(given: Iterable[Span], window: Span, rules: Rules) -> list[Span]:
    """The spans, with a length given to each instant; one inside the window stays inside."""
    half = rules.instant_seconds / 2
    found = []
    for start, end in given:
        if start == end and spans.covers([window], start):
            found.append((max(window[0], start - half), min(window[1], end + half)))
        else:
            found.append((start - half, end + half) if start == end else (start, end))
    return spans.merge(found)
