"""The evidence that a reply cites, on the media's clock and in 0..1 boxes."""

from dataclasses import dataclass, replace

from anchor_av.core import spans
from anchor_av.core.denials import denies_sound
from anchor_av.core.geometry import WHOLE_FRAME, area, from_convention
from anchor_av.core.items import Cue, Item, Xyxy
from anchor_av.core.references import MODALITIES, Modality, Reference, variants_of, widened
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.parsing.trace import Trace, TraceBox, TraceStep


@dataclass(frozen=True)
class CitedBox:
    """A point is a box of no size. `xyxy` is None for a box that is impossible or unreadable."""

    xyxy: Xyxy | None
    seconds: float | None


@dataclass(frozen=True)
class Citation:
    """One step of a reply that claims to have seen or heard something."""

    cue: Cue
    # As cited; `spans` has every instant among them widened.
    written: tuple[Span, ...]
    spans: tuple[Span, ...]
    boxes: tuple[CitedBox, ...] = ()
    quotes: tuple[str, ...] = ()
    description: str = ""
    unreadable: bool = False


@dataclass(frozen=True)
class Cited:
    """All that a reply cites."""

    citations: tuple[Citation, ...]
    # Whether it tried to cite evidence that cannot be given to either modality.
    garbled: bool
    # The modalities that it gives a step to, if only to say that there is nothing.
    addressed: frozenset[Cue] = frozenset()

    def spans(self, cue: Modality) -> list[Span]:
        return spans.merge(span for c in self.citations if c.cue == cue for span in c.spans)

    def unreadable(self, cue: Modality) -> bool:
        own = any(citation.unreadable for citation in self.citations if citation.cue == cue)
        return own or (self.garbled and cue not in self.addressed)

    @property
    def boxes(self) -> list[CitedBox]:
        return [box for citation in self.citations for box in citation.boxes]


def cited_in(trace: Trace, shown: Shown, rules: Rules, item: Item | None = None) -> Cited:
    """Read a trace's citations. Only here are a model's clock and box convention converted.

    A time with no modality named belongs to the only one that was sent, or else to the only one in
    the reference of `item`, unless the reply gives that modality a step of its own.
    """
    steps = trace.steps
    if any(step.cue == "logic" and _has_times(step) for step in steps):
        cue = _only_modality(shown, item)
        if cue and all(step.cue != cue for step in steps):
            steps = tuple(
                replace(step, cue=cue) if step.cue == "logic" and _has_times(step) else step
                for step in steps
            )
    claims = (
        step
        for step in steps
        if step.cue != "audio" or step.quotes or not denies_sound(step.description)
    )
    citations = tuple(_citation(step, shown, rules) for step in claims)
    unplaced = any(c.cue == "logic" and (c.unreadable or c.spans) for c in citations)
    addressed = frozenset(() if trace.unreadable else (step.cue for step in steps))
    return Cited(citations, trace.unreadable or unplaced, addressed)


def whole_clip(reference: Reference, shown: Shown) -> Cited:
    """Return the vaguest reply: all of the clip in both modalities, and all of the frame.

    Its box is placed at the moment of the reference's largest, where it overlaps most.
    """
    window = (shown.window,)
    largest = max(reference.key_boxes, key=lambda box: area(box.xyxy), default=None)
    boxes = (CitedBox(WHOLE_FRAME, largest.seconds),) if largest else ()
    citations = (Citation("visual", window, window, boxes), Citation("audio", window, window))
    return Cited(citations, garbled=False)


def _has_times(step: TraceStep) -> bool:
    return bool(step.spans or step.unreadable_times or step.throughout)


def _only_modality(shown: Shown, item: Item | None) -> Modality | None:
    if shown.recorded and bool(shown.frame_seconds) != bool(shown.audible):
        return "audio" if shown.audible else "visual"
    steps = [one for step in item.reference for one in variants_of(step)] if item else []
    cues = [cue for cue in MODALITIES if any(step.cue == cue and step.spans for step in steps)]
    return cues[0] if len(cues) == 1 else None


def _citation(step: TraceStep, shown: Shown, rules: Rules) -> Citation:
    window, origin = shown.window, shown.clock_origin
    written = tuple((start + origin, end + origin) for start, end in step.spans)
    if step.throughout:
        written = (window, *written)
    boxes = [_box(box, written, shown) for box in step.boxes] if shown.boxes else []
    boxes += [CitedBox(None, None) for _ in step.unreadable_boxes if shown.boxes]
    return Citation(
        cue=step.cue,
        written=written,
        spans=tuple(widened(written, window, rules)),
        boxes=tuple(boxes),
        quotes=step.quotes,
        description=step.description,
        unreadable=bool(step.unreadable_times),
    )


def _box(box: TraceBox, written: tuple[Span, ...], shown: Shown) -> CitedBox:
    assert shown.boxes is not None
    assert shown.frame_size is not None
    xyxy = from_convention(box.numbers, shown.boxes, shown.frame_size)
    start, end = shown.window
    if start == end:
        return CitedBox(xyxy, start)
    if box.seconds is not None:
        return CitedBox(xyxy, _frame_meant(box.seconds + shown.clock_origin, shown))
    if written:
        return CitedBox(xyxy, sum(written[0]) / 2)
    return CitedBox(None, None)


def _frame_meant(seconds: float, shown: Shown) -> float:
    # Labels are rounded, and a hair too early is the frame before, perhaps of another shot.
    return next((real for real in shown.frame_seconds if abs(real - seconds) <= 0.0051), seconds)
