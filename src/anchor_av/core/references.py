"""An item's reference evidence, as far as it lies in the part that is shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from anchor_av.core import spans
from anchor_av.core.denials import denies_sound
from anchor_av.core.geometry import boxes_at
from anchor_av.core.items import Box, Item, Step, Xyxy
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span

Modality = Literal["visual", "audio"]
MODALITIES: tuple[Modality, ...] = ("visual", "audio")


@dataclass(frozen=True)
class Reference:
    """`choices` has an entry for each step: the step itself, followed by its alternatives."""

    choices: tuple[tuple[Step, ...], ...]
    loose_boxes: tuple[Box, ...]
    rules: Rules
    # Whether some step's times lie wholly outside the window.
    cut_off: bool = False

    @cached_property
    def steps(self) -> list[Step]:
        return [step for choice in self.choices for step in choice]

    @cached_property
    def _boxed_steps(self) -> list[Step]:
        return [step for step in self.steps if step.boxes]

    def spans(self, cue: Modality) -> list[Span]:
        return spans.merge(span for step in self.steps if step.cue == cue for span in step.spans)

    @cached_property
    def key_boxes(self) -> list[Box]:
        return [*(box for step in self.steps for box in step.boxes), *self.loose_boxes]

    def boxes_at(self, seconds: float, *, held: bool = True) -> list[Xyxy]:
        """Return the boxes at a moment.

        Without `held`, only those of objects whose place is known.
        """
        reach = self.rules.box_seconds
        found = boxes_at(self.loose_boxes, (), seconds, reach) if self.loose_boxes else []
        for step in self._boxed_steps:
            found += boxes_at(step.boxes, step.spans, seconds, reach, held=held)
        return found


def reference_of(item: Item, window: Span, rules: Rules) -> Reference:
    """Cut an item's evidence to the window, since no model can be asked to cite anything else."""
    still = window[0] == window[1]

    def inside(boxes: Iterable[Box]) -> tuple[Box, ...]:
        return tuple(box for box in boxes if window[0] <= box.seconds <= window[1])

    def cut(step: Step) -> Step:
        shown = tuple(spans.intersect(widened(step.spans, window, rules), [window]))
        boxes = step.boxes if shown and not still else inside(step.boxes)
        return step.model_copy(update={"spans": shown, "boxes": boxes})

    choices, cut_off = [], False
    for step in item.reference:
        if step.cue == "audio" and not step.quote and denies_sound(step.description):
            continue
        variants = variants_of(step)
        choices.append(tuple(map(cut, variants)))
        timed = not still and any(one.spans and one.cue != "logic" for one in variants)
        cut_off |= timed and not any(one.spans or one.boxes for one in choices[-1])
    return Reference(tuple(choices), inside(item.boxes), rules, cut_off)


def variants_of(step: Step) -> list[Step]:
    """Return the step, then a copy of it for each alternative, with that evidence in place of its
    own.
    """
    others = (
        step.model_copy(update=dict(other) | {"cue": other.cue or step.cue, "alternatives": ()})
        for other in step.alternatives
    )
    return [step, *others]


def widened(given: Iterable[Span], window: Span, rules: Rules) -> list[Span]:
    """Return the spans, with a length given to each instant; one inside the window stays inside."""
    half = rules.instant_seconds / 2
    found = []
    for start, end in given:
        if start == end and spans.covers([window], start):
            found.append((max(window[0], start - half), min(window[1], end + half)))
        else:
            found.append((start - half, end + half) if start == end else (start, end))
    return spans.merge(found)
