"""Time as finely as a model was given it: frame by frame, line by line, or as it runs.

A model that saw an event in one frame cannot know where between its neighbours the event began. So
evidence and citations are both put on the scale of what was sent before they are compared.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Protocol

from anchor_av.core import spans
from anchor_av.core.items import Line
from anchor_av.core.references import Modality
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span

# A reference that starts on a frame may have rounded that frame's time up.
_ROUNDING = 0.005


class Scale(Protocol):
    """Turns spans of seconds into spans of its own units."""

    def evidence(self, true: Sequence[Span]) -> list[Span]:
        """Return the part of the reference's spans that was sent. Empty if none was."""

    def surroundings(self, true: Sequence[Span]) -> list[Span]:
        """Return the evidence, with the margin into which it could reach for all the model can
        tell.
        """

    def cited(self, written: Iterable[Span]) -> list[Span]:
        """Return what a reply means by these spans."""


def scale_of(cue: Modality, shown: Shown, rules: Rules) -> Scale:
    if not shown.recorded:
        return Seconds([shown.window], rules)
    if cue == "visual":
        return Frames(shown, rules) if shown.frame_seconds else Seconds([], rules)
    if shown.sound in ("transcript", "subtitles"):
        return Lines(shown.transcript, rules)
    return Seconds(shown.audible if shown.sound == "native" else [], rules)


class Frames:
    """Frame number i is the span (i, i + 1). A cited time means the frame nearest to it."""

    def __init__(self, shown: Shown, rules: Rules) -> None:
        self.times = sorted(set(shown.frame_seconds))
        self._midpoints = [(first + second) / 2 for first, second in pairwise(self.times)]
        start, end = shown.window
        self._start, self._end = start - rules.slack_seconds, end + rules.slack_seconds
        self._spacing = (end - start) / len(self.times) or 1.0

    def evidence(self, true: Sequence[Span]) -> list[Span]:
        return spans.merge(map(self._within, true))

    def surroundings(self, true: Sequence[Span]) -> list[Span]:
        return spans.merge(
            (max(0, first - 1), min(len(self.times), last + 1))
            for first, last in map(self._within, true)
        )

    def cited(self, written: Iterable[Span]) -> list[Span]:
        found = []
        for start, end in written:
            # A time halfway between two frames means the one inside the span.
            first = self._beyond(start) or bisect_right(self._midpoints, start)
            last = self._beyond(end) or bisect_left(self._midpoints, end)
            found.append((first, max(first, last) + 1))
        return spans.merge(found)

    def _within(self, span: Span) -> Span:
        # The frame at a span's very end is often the first of the next shot.
        start, end = span
        return bisect_left(self.times, start - _ROUNDING), bisect_left(self.times, end - _ROUNDING)

    def _beyond(self, seconds: float) -> int:
        """Return the number that a frame would have outside the window; 0 for a time inside it."""
        if seconds < self._start:
            return -math.ceil((self._start - seconds) / self._spacing)
        if seconds > self._end:
            return len(self.times) - 1 + math.ceil((seconds - self._end) / self._spacing)
        return 0


class Seconds:
    """Plain seconds: for sound that a model heard, and for replies that were made elsewhere."""

    def __init__(self, sent: Sequence[Span], rules: Rules) -> None:
        self._sent = sent
        self._margin = rules.instant_seconds / 2

    def evidence(self, true: Sequence[Span]) -> list[Span]:
        return list(true) if spans.intersect(true, self._sent) else []

    def surroundings(self, true: Sequence[Span]) -> list[Span]:
        return spans.pad([*true, *self.evidence(true)], self._margin)

    def cited(self, written: Iterable[Span]) -> list[Span]:
        # Without a least length, many tiny spans would touch every step and weigh nothing.
        return spans.merge(
            (min(start, middle - self._margin), max(end, middle + self._margin))
            for start, end in written
            for middle in [(start + end) / 2]
        )


class Lines(Seconds):
    """Seconds of a transcript. It has no times within a line, so a line is evidence as a whole."""

    def __init__(self, transcript: Sequence[Line], rules: Rules) -> None:
        super().__init__([(line.start, line.end) for line in transcript], rules)
        self._slack = rules.slack_seconds

    def evidence(self, true: Sequence[Span]) -> list[Span]:
        lines = [line for line in self._sent if holds(line, true, self._slack)]
        return spans.merge([*true, *lines]) if lines else []


def holds(line: Span, wanted: Sequence[Span], slack: float) -> bool:
    """Return whether a line of speech overlaps one of these spans by more than a ragged edge."""
    return any(
        min(line[1], end) - max(line[0], start)
        >= min(slack, (line[1] - line[0]) / 2, (end - start) / 2)
        for start, end in wanted
    )
