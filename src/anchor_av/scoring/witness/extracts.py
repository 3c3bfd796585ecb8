"""What a witness is shown: the cited frames and sound, or as much from elsewhere in the clip."""

import math
import random
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from anchor_av.core import geometry, spans
from anchor_av.core.geometry import WHOLE_FRAME
from anchor_av.core.items import Line, Record, Xyxy
from anchor_av.core.results import Shown, Witness
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.running.sampling import frames_wanted
from anchor_av.scoring.audit.controls import sound_controls
from anchor_av.scoring.evidence import Cited
from anchor_av.scoring.resolution import Frames, holds

T = TypeVar("T")
# The boxes that stay visible, by the number of their frame.
_Crops = dict[int, list[Xyxy]]

# A reply that scatters its citations over the clip must not show the witness all of it.
MOST_FRAMES = 8
MOST_SOUNDS = 8
LONGEST_SOUND_SECONDS = 30
# The frames of a reply that was made elsewhere are not known, so they are taken at this rate.
_UNRECORDED_FPS = 2
# A cited point stands for a square of this side around it.
_POINT_SIDE = 0.2


class Shot(Record):
    """One frame, grey except for `kept`."""

    seconds: float
    kept: tuple[Xyxy, ...]


class Extract(Record):
    """Parts of a clip, timed on the media's clock. With none, the witness is shown nothing."""

    shots: tuple[Shot, ...] = ()
    sound: tuple[Span, ...] = ()
    lines: tuple[Line, ...] = ()


def extracts_of(
    cited: Cited, shown: Shown, rules: Rules, witness: Witness, seed: str
) -> tuple[Extract, Extract]:
    """The extract that a reply cites, and a control of the same size that it does not cite.

    A modality is left out of both if so much of it is cited that no control fits.
    """
    chance = random.Random(seed)
    shots = _shots(cited, shown, rules, witness.max_frames, chance)
    heard = spans.intersect(cited.spans("audio"), [shown.window])
    in_words = shown.sound in ("transcript", "subtitles")
    elsewhere: Sequence[Span] = ()
    if heard and (in_words or (witness.hears and had_sound(shown))):
        heard = _sounds(heard) if 2 * spans.length(heard) <= spans.length([shown.window]) else []
        elsewhere = next(iter(sound_controls(heard, shown, 1, chance)), ()) if heard else ()
    if not elsewhere:
        return Extract(shots=shots[0]), Extract(shots=shots[1])
    if not in_words:
        return Extract(shots=shots[0], sound=tuple(heard)), Extract(
            shots=shots[1], sound=tuple(_sounds(elsewhere))
        )
    said, others = (
        [
            line
            for line in shown.transcript
            if holds((line.start, line.end), own, rules.slack_seconds)
        ]
        for own in (heard, elsewhere)
    )
    return Extract(shots=shots[0], lines=tuple(said)), Extract(
        shots=shots[1], lines=tuple(line for line in others if line not in said)
    )


def had_sound(shown: Shown) -> bool:
    """Whether the model heard the sound itself, or may have."""
    return shown.sound == "native" or not shown.recorded


def _shots(
    cited: Cited, shown: Shown, rules: Rules, most: int, chance: random.Random
) -> tuple[tuple[Shot, ...], tuple[Shot, ...]]:
    if not shown.recorded:
        (start, end), count = shown.window, frames_wanted(shown.window, _UNRECORDED_FPS)
        moments = tuple(start + (n + 0.5) * (end - start) / count for n in range(count))
        shown = shown.model_copy(update={"frame_seconds": moments})
    if not shown.frame_seconds:
        return (), ()
    frames = Frames(shown, rules)
    crops, boxed = _crops(cited, frames)
    # A box is surest to hold its object on the frame that it was drawn on.
    first = _spread(sorted(boxed), most)
    picked = sorted(first + _spread(sorted(crops.keys() - boxed), most - len(first)))
    chosen = {number: crops[number] for number in picked}
    control = _moved_in_frame(chosen, chance) or _moved_in_time(
        chosen, crops, len(frames.times), chance
    )
    if not control:
        return (), ()
    own, other = (
        tuple(Shot(seconds=frames.times[n], kept=tuple(each[n])) for n in sorted(each))
        for each in (chosen, control)
    )
    return own, other


def _crops(cited: Cited, frames: Frames) -> tuple[_Crops, set[int]]:
    """Each cited frame with its step's nearest boxes, and the frames that boxes were drawn on."""

    def numbers(written: Sequence[Span]) -> list[int]:
        inside = spans.intersect(frames.cited(written), [(0, len(frames.times))])
        return [number for first, last in inside for number in range(int(first), int(last))]

    crops: _Crops = {}
    boxed: set[int] = set()
    for citation in cited.citations:
        drawn: _Crops = {}
        for box in citation.boxes:
            if box.xyxy and box.seconds is not None:
                for number in numbers([(box.seconds, box.seconds)]):
                    drawn.setdefault(number, []).append(_with_area(box.xyxy))
        boxed |= drawn.keys()
        for number in {*drawn, *(numbers(citation.written) if citation.cue == "visual" else ())}:
            nearest = min(drawn, key=lambda other: abs(other - number), default=None)
            crops.setdefault(number, []).extend(
                [WHOLE_FRAME] if nearest is None else drawn[nearest]
            )
    return {number: list(dict.fromkeys(boxes)) for number, boxes in crops.items()}, boxed


def _moved_in_frame(crops: _Crops, chance: random.Random) -> _Crops:
    """The boxes moved as one to a corner of their frames, clear of themselves. Empty if none is."""
    boxes = [box for own in crops.values() for box in own]
    if not boxes:
        return {}
    across, down = (
        (-min(box[axis] for box in boxes), 1 - max(box[axis + 2] for box in boxes))
        for axis in (0, 1)
    )
    for dx, dy in chance.sample([(dx, dy) for dx in across for dy in down], 4):
        moved = {
            number: [(x1 + dx, y1 + dy, x2 + dx, y2 + dy) for x1, y1, x2, y2 in own]
            for number, own in crops.items()
        }
        if not any(geometry.box_iou(a, b) for n in crops for a in crops[n] for b in moved[n]):
            return moved
    return {}


def _moved_in_time(chosen: _Crops, cited: _Crops, count: int, chance: random.Random) -> _Crops:
    """The same boxes on frames that are not cited, as far apart. Empty if too few are left."""
    free = [number for number in range(count) if number not in cited]
    if not cited or len(free) < len(cited):
        return {}
    first, ranks = chance.randrange(len(free)), {n: rank for rank, n in enumerate(sorted(cited))}
    return {free[(first + ranks[n]) % len(free)]: boxes for n, boxes in chosen.items()}


def _sounds(heard: Sequence[Span]) -> list[Span]:
    pieces: list[Span] = []
    for start, end in heard:
        count = math.ceil((end - start) / LONGEST_SOUND_SECONDS)
        pieces += pairwise(round(start + n * (end - start) / count, 3) for n in range(count + 1))
    return _spread([(start, end) for start, end in pieces if end > start], MOST_SOUNDS)


def _with_area(box: Xyxy) -> Xyxy:
    if geometry.area(box):
        return box
    left, top = (min(max(value - _POINT_SIDE / 2, 0.0), 1 - _POINT_SIDE) for value in box[:2])
    return left, top, left + _POINT_SIDE, top + _POINT_SIDE


def _spread(values: Sequence[T], count: int) -> list[T]:
    """At most `count` of the values, evenly spaced."""
    if len(values) <= count:
        return list(values)
    return [values[int((index + 0.5) * len(values) / count)] for index in range(count)]
