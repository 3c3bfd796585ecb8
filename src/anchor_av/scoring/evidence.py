"""The evidence that a reply cites, on the media's clock and in 0..1 boxes."""

from dataclasses import dataclass

from anchor_av.core import spans
from anchor_av.core.geometry import from_convention
from anchor_av.core.items import Cue, Xyxy
from anchor_av.core.references import Modality, widened
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.core.traces.trace import Trace, TraceBox, TraceStep, denies_sound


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


def cited_in(trace: Trace, shown: Shown, rules: Rules) -> Cited:
    """The one place where a model's clock and box convention are converted."""
    claims = (
        step
        for step in trace.steps
        if step.cue != "audio" or step.quotes or not denies_sound(step.description)
    )
    citations = tuple(_citation(step, shown, rules) for step in claims)
    unplaced = any(c.cue == "logic" and (c.unreadable or c.spans) for c in citations)
    addressed = frozenset(() if trace.unreadable else (step.cue for step in trace.steps))
    return Cited(citations, trace.unreadable or unplaced, addressed)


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
    """Labels are rounded, and a hair too early is the frame before, perhaps of another shot."""
    return next((real for real in shown.frame_seconds if abs(real - seconds) <= 0.0051), seconds)
