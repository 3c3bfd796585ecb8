"""Whether what a reply cites lies in the reference's evidence, and what chance would get.

The measure is NExT-GQA's intersection over prediction, taken at the resolution of what was sent.
"""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from anchor_av.core import geometry, spans
from anchor_av.core.items import Step, Xyxy
from anchor_av.core.references import MODALITIES, Modality, Reference, widened
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.scoring.evidence import Cited, CitedBox
from anchor_av.scoring.resolution import scale_of

# More than this share must be evidence. Were half enough, two guesses would double one's chance.
THRESHOLD = 0.5
OTHER_THRESHOLDS = (0.3, 0.7)
_RANDOM_PLACINGS = 8
# A share of exactly one half must not pass for being computed as 0.5000000000000001.
_ROUNDING = 1e-9

_Times = Mapping[Modality, Sequence[Span]]


def passes(share: float, threshold: float = THRESHOLD) -> bool:
    return share > threshold + _ROUNDING


@dataclass(frozen=True)
class _Place:
    """One way to meet a step: its evidence in the units of its modality's scale."""

    cue: Modality
    evidence: Sequence[Span]
    boxed: bool


class Target:
    """What the replies to one item have to cite, given what was sent."""

    def __init__(self, reference: Reference, shown: Shown) -> None:
        self.reference = reference
        self._window = shown.window
        self._scales = {cue: scale_of(cue, shown, reference.rules) for cue in MODALITIES}
        self.has_boxes = bool(shown.boxes and shown.frame_size and reference.key_boxes)
        self._boxes_at = cache(reference.boxes_at)
        timed = list(filter(None, map(self._timed, reference.choices)))
        true = {
            cue: [span for choice in timed for s in choice if s.cue == cue for span in s.spans]
            for cue in MODALITIES
        }
        # Boxes with no span say where an object is, but not for how long it can be seen.
        self._boxes_alone = self.has_boxes and not true["visual"]
        if true["visual"]:
            untimed = (step for step in reference.steps if step.boxes and not step.spans)
            true["visual"] += [span for step in untimed for span in self._at_its_boxes(step).spans]
        self._seen = spans.merge(true["visual"])
        self._evidence = {cue: self._scales[cue].evidence(true[cue]) for cue in MODALITIES}
        self._near = {cue: self._scales[cue].surroundings(true[cue]) for cue in MODALITIES}
        self._steps = [list(self._places(choice)) for choice in timed]
        self.exists = bool(self._steps or self._boxes_alone or reference.cut_off)
        # Each step of which nothing was sent, with its alternatives.
        self.unsent = [c for c, sent in zip(timed, self._steps, strict=True) if not sent]
        known = (self._boxes_at(seconds, held=False) for seconds in shown.frame_seconds)
        if self._boxes_alone and shown.recorded and not any(known):
            reach = reference.rules.box_seconds
            near = tuple(
                (max(0, b.seconds - reach), b.seconds + reach) for b in reference.key_boxes
            )
            self.unsent.append([Step(cue="visual", spans=near)])
        self.was_sent = not (self.unsent or reference.cut_off)

    def needs(self, cue: Modality) -> bool:
        """Return whether a citation in this modality can bear on the finding."""
        return bool(self._evidence[cue]) or (cue == "visual" and self._boxes_alone)

    def share(self, cited: Cited) -> float:
        """Return the share of the citations that lies in the evidence, for the step where it is
        least.

        It is 0 if a step is not touched at all.
        """
        return self._share(_readable_times(cited), cited.boxes)

    def whole_clip_passes(self) -> bool:
        """Return whether citing everything passes, with the whole frame boxed wherever that fares
        best.
        """
        times = dict.fromkeys(MODALITIES, (self._window,))
        largest = max(self.reference.key_boxes, key=lambda b: geometry.area(b.xyxy), default=None)
        # Before a step's first key frame and after its last, a box goes unchecked.
        moments = [time for span in self.reference.spans("visual") for time in span]
        moments += [largest.seconds] if largest else self._window[:1]
        return any(passes(self._share(times, [CitedBox(geometry.WHOLE_FRAME, t)])) for t in moments)

    def chance(self, cited: Cited, seed: str) -> float:
        """Return how often these citations pass when each is moved to a random time and place."""
        times, boxes, draw = _readable_times(cited), cited.boxes, random.Random(seed)
        times = {cue: _distinct(own) for cue, own in times.items() if self.needs(cue)}
        seen, heard = times.get("visual", []), times.get("audio", [])
        # A sound that is cited with a sight stays with it, as one guess at when both happen.
        partners = [_overlapped(seen, span) for span in heard]
        passed, phase = 0, draw.random()
        for number in range(_RANDOM_PLACINGS):
            # The first span sweeps the clip evenly, which varies far less than drawing its place.
            fresh = chain([(number + phase) / _RANDOM_PLACINGS], iter(draw.random, None))
            places = [next(fresh) for _ in seen]
            others = (next(fresh) if index is None else places[index] for index in partners)
            moved: _Times = {
                "visual": list(map(self._moved, seen, places)),
                "audio": list(map(self._moved, heard, others)),
            }
            moves = list(zip(seen, moved["visual"], strict=True))
            placed = (self._placed(box, moves, draw) for box in boxes)
            passed += passes(self._share(moved, placed, floor=THRESHOLD))
        return passed / _RANDOM_PLACINGS

    def checkable(self, boxes: Sequence[CitedBox]) -> list[tuple[CitedBox, Sequence[Xyxy]]] | None:
        """Return the boxes that can be right or wrong, each with the reference's at its moment.

        None if there are boxes on the evidence, but only at moments where its place is not known.
        """
        found: list[tuple[CitedBox, Sequence[Xyxy]]] = []
        excused, claimed = False, Counter[float]()
        for box in boxes:
            if box.xyxy is None or box.seconds is None:
                found.append((box, ()))
                continue
            seconds = self._on_evidence(box.seconds)
            known = self._boxes_at(box.seconds if seconds is None else seconds, held=False)
            if known and (seconds is None or passes(geometry.share_inside(box.xyxy, known))):
                found.append((box, known))
            elif seconds is not None:
                # It may be meant for another object, whose place is not known at this moment.
                claimed[seconds] += 1
                if known and claimed[seconds] > self._unplaced_objects(seconds):
                    found.append((box, known))
                else:
                    excused = True
        return None if excused and not found else found

    def _on_evidence(self, seconds: float) -> float | None:
        """Return the moment of the visual evidence that a box stands for; None if it is not near
        any.
        """
        frame = self._scales["visual"].cited([(seconds, seconds)])
        if not spans.intersect(frame, self._near["visual"]):
            return None
        nearest = (min(max(seconds, start), end) for start, end in self._seen)
        return min(nearest, key=lambda moment: abs(moment - seconds))

    def _unplaced_objects(self, seconds: float) -> int:
        """Return how many things the reference speaks of at a moment, without knowing where they
        are.
        """
        count = len(self._boxes_at(seconds)) - len(self._boxes_at(seconds, held=False))
        if self.reference.loose_boxes:
            return count
        unboxed = (s for s in self.reference.steps if s.cue == "visual" and not s.boxes)
        return count + sum(spans.covers(step.spans, seconds) for step in unboxed)

    def _share(self, times: _Times, boxes: Iterable[CitedBox], floor: float = 0.0) -> float:
        """Return the share, or 0 as soon as it is known to be no more than `floor`."""
        cited: dict[Modality, Sequence[Span]] = {}
        touched = []
        # Most citations that were moved at random miss the first step.
        for step in self._steps:
            for place in step:
                if place.cue not in cited:
                    cited[place.cue] = self._scales[place.cue].cited(times[place.cue])
            touched.append([one for one in step if spans.intersect(cited[one.cue], one.evidence)])
            if not touched[-1]:
                return 0.0
        cues = {place.cue for step in touched for place in step}
        of_times = {cue: self._time_share(cue, cited[cue]) for cue in cues}
        if any(all(of_times[place.cue] <= floor for place in step) for step in touched):
            return 0.0
        boxed = self._boxes_alone or any(place.boxed for step in touched for place in step)
        of_boxes = self._box_share(list(boxes)) if boxed else 1.0
        shares = [
            max(min(of_times[place.cue], of_boxes if place.boxed else 1.0) for place in step)
            for step in touched
        ]
        return min([*shares, of_boxes if self._boxes_alone else 1.0])

    def _time_share(self, cue: Modality, cited: Sequence[Span]) -> float:
        # The margin is in the second sum alone, so it counts half. All of these are disjoint.
        both = (
            *spans.intersect(cited, self._evidence[cue]),
            *spans.intersect(cited, self._near[cue]),
        )
        return (
            sum(end - start for start, end in both) / 2 / sum(end - start for start, end in cited)
        )

    def _box_share(self, boxes: Sequence[CitedBox]) -> float:
        checked = self.checkable(boxes)
        if checked is None:
            return 1.0
        hits = [
            box.xyxy is not None and passes(geometry.share_inside(box.xyxy, true))
            for box, true in checked
        ]
        return sum(hits) / len(hits) if hits else 0.0

    def _timed(self, choice: Sequence[Step]) -> list[Step]:
        """Return the variants of a step that has times.

        One with boxes alone holds at their moments.
        """
        sensed = [step for step in choice if step.cue != "logic"]
        if not any(step.spans for step in sensed):
            return []
        return [step if step.spans else self._at_its_boxes(step) for step in sensed]

    def _at_its_boxes(self, step: Step) -> Step:
        instants = ((box.seconds, box.seconds) for box in step.boxes)
        times = widened(instants, self._window, self.reference.rules)
        return step.model_copy(update={"spans": tuple(times)})

    def _places(self, choice: Sequence[Step]) -> Iterable[_Place]:
        for cue in MODALITIES:
            for step in (step for step in choice if step.cue == cue):
                if evidence := self._scales[cue].evidence(step.spans):
                    placed = cue == "visual" and bool(step.boxes or self.reference.loose_boxes)
                    yield _Place(cue, evidence, self.has_boxes and placed)

    def _moved(self, span: Span, place: float) -> Span:
        """Return a span of the same length, from the start of the window at 0 to its end at 1."""
        first, last = self._window
        length = min(span[1] - span[0], last - first)
        start = first + place * (last - first - length)
        return start, start + length

    def _placed(
        self, box: CitedBox, moves: Sequence[tuple[Span, Span]], draw: random.Random
    ) -> CitedBox:
        """Return a box of the same size anywhere in the frame.

        It goes with the span that it lies in.
        """
        if box.xyxy is None or box.seconds is None:
            return box
        at = bisect_right(moves, box.seconds, key=lambda move: move[0][0]) - 1
        if at >= 0 and box.seconds <= moves[at][0][1]:
            seconds = box.seconds + moves[at][1][0] - moves[at][0][0]
        else:
            seconds = draw.uniform(*self._window)
        return CitedBox(geometry.placed_at_random(box.xyxy, draw), seconds)


def _readable_times(cited: Cited) -> dict[Modality, list[Span]]:
    """Return the times cited in each modality, or none if any is unreadable.

    A step with boxes and no timeframe cites the moments of its boxes.
    """
    times = {
        cue: [span for c in cited.citations if c.cue == cue for span in c.written]
        for cue in MODALITIES
    }
    alone = (box.seconds for c in cited.citations if not c.written for box in c.boxes)
    times["visual"] += [(seconds, seconds) for seconds in alone if seconds is not None]
    return {cue: [] if cited.unreadable(cue) else own for cue, own in times.items()}


def _overlapped(ordered: Sequence[Span], span: Span) -> int | None:
    """Return the index of one of the disjoint, ordered spans that this one overlaps."""
    index = bisect_right(ordered, span[1], key=lambda other: other[0]) - 1
    return index if index >= 0 and ordered[index][1] >= span[0] else None


def _distinct(written: Sequence[Span]) -> list[Span]:
    """Return the spans in order, with those that overlap joined.

    An instant in none of them stays.
    """
    lasting = spans.merge(written)
    instants = {s for s in written if s[0] == s[1] and _overlapped(lasting, s) is None}
    return sorted([*lasting, *instants])
