"""Plan what a witness is shown and asked about a reply, and weigh its answers."""

import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from anchor_av.core import geometry, spans
from anchor_av.core.digests import digest
from anchor_av.core.geometry import WHOLE_FRAME
from anchor_av.core.items import Item, Line, Record, Xyxy
from anchor_av.core.results import Arm, Case, Shown, Testimony, Witness
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.running.planning import offerings
from anchor_av.running.presenting import frames_at_rate, spread
from anchor_av.running.store import Store
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.audit.controls import sound_controls
from anchor_av.scoring.evidence import Cited
from anchor_av.scoring.judges.panel import verdicts_on
from anchor_av.scoring.resolution import Frames, holds

# The boxes that stay visible, by the number of their frame.
_Crops = dict[int, list[Xyxy]]

# A reply that scatters its citations over the clip must not show the witness all of it.
MOST_FRAMES = 8
MOST_SOUNDS = 8
LONGEST_SOUND_SECONDS = 30
_FEW_LINES = 2
# The frames of a reply that was made elsewhere are not known, so they are taken at this rate.
_UNRECORDED_FPS = 2


class ExtractFrame(Record):
    """One frame, grey except for `kept`, and grey in `hidden` too."""

    seconds: float
    kept: tuple[Xyxy, ...]
    hidden: tuple[Xyxy, ...] = ()


class Extract(Record):
    """Parts of a clip, timed on the media's clock. With none, the witness is shown nothing."""

    shots: tuple[ExtractFrame, ...] = ()
    sound: tuple[Span, ...] = ()
    lines: tuple[Line, ...] = ()


def extracts_of(
    cited: Cited, shown: Shown, rules: Rules, witness: Witness, seed: str
) -> tuple[Extract, Extract]:
    """Return the extract that a reply cites, and a control of the same size that it does not cite.

    A modality is left out of both if so much of it is cited that no control fits.
    """
    chance = random.Random(seed)
    shots = _shots(cited, shown, rules, witness.max_frames, chance)
    own, control = Extract(shots=shots[0]), Extract(shots=shots[1])
    changes: Sequence[dict[str, object]] = ({}, {})
    if shown.sound in ("transcript", "subtitles"):
        changes = [{"lines": tuple(each)} for each in _lines(cited, shown, rules, chance)]
    elif witness.hears and (heard := cited_sound(cited, shown)):
        for elsewhere in sound_controls(heard, shown, 1, chance):
            changes = [{"sound": tuple(each)} for each in (heard, _sounds(elsewhere))]
    return own.model_copy(update=changes[0]), control.model_copy(update=changes[1])


def cited_sound(cited: Cited, shown: Shown) -> list[Span]:
    """Return the cited sound, if the model heard any there and there is room for a control."""
    heard = spans.intersect(cited.spans("audio"), [shown.window])
    if shown.recorded and not (shown.sound == "native" and spans.intersect(heard, shown.audible)):
        return []
    return _sounds(heard) if _leaves_half(heard, shown) else []


def _lines(
    cited: Cited, shown: Shown, rules: Rules, chance: random.Random
) -> tuple[Sequence[Line], Sequence[Line]]:
    """Return the cited lines, and as many others in a row if there are as many."""
    heard, said, free = cited.spans("audio"), list[Line](), list[Line]()
    for line in shown.transcript:
        (said if holds((line.start, line.end), heard, rules.slack_seconds) else free).append(line)
    # A clip may have only a line or two, and those may be all its evidence.
    too_many = len(said) > max(_FEW_LINES, len(free))
    if not said or too_many or not _leaves_half(heard, shown):
        return (), ()
    if not free:
        # The control is whatever line a citation of another time would have brought.
        elsewhere = next(iter(sound_controls(heard, shown, 1, chance)), ())
        free = [one for one in said if holds((one.start, one.end), elsewhere, rules.slack_seconds)]
    said, first = spread(said, MOST_SOUNDS), chance.randrange(len(free) or 1)
    others = [*free[first:], *free[:first]][: len(said)]
    return said, sorted(others, key=lambda line: line.start)


def _leaves_half(cited: Sequence[Span], shown: Shown) -> bool:
    return 2 * spans.length(cited) <= spans.length([shown.window])


def _shots(
    cited: Cited, shown: Shown, rules: Rules, most: int, chance: random.Random
) -> tuple[tuple[ExtractFrame, ...], tuple[ExtractFrame, ...]]:
    if not shown.recorded:
        (start, end), count = shown.window, frames_at_rate(shown.window, _UNRECORDED_FPS)
        moments = tuple(start + (n + 0.5) * (end - start) / count for n in range(count))
        shown = shown.model_copy(update={"frame_seconds": moments})
    if not shown.frame_seconds:
        return (), ()
    frames = Frames(shown, rules)
    crops, boxed = _crops(cited, frames)
    # A box is surest to hold its object on the frame that it was drawn on.
    first = spread(sorted(boxed), most)
    picked = sorted(first + spread(sorted(crops.keys() - boxed), most - len(first)))
    chosen = {number: crops[number] for number in picked}
    corners = _in_corners(chosen, chance)
    clear = (moved for moved in corners if not _overlaps(chosen, moved))
    control = next(clear, None) or _moved_in_time(chosen, crops, len(frames.times), chance)
    covered: _Crops = {}
    if not control and all(geometry.share_inside(WHOLE_FRAME, b) <= 0.5 for b in chosen.values()):
        # A box in the middle of the frame clears no corner, so the overlap is covered up.
        control, covered = next(iter(corners), {}), chosen
    if not control:
        return (), ()
    own, other = (
        tuple(
            ExtractFrame(
                seconds=frames.times[n], kept=tuple(kept[n]), hidden=tuple(hidden.get(n, ()))
            )
            for n in sorted(kept)
        )
        for kept, hidden in ((chosen, _Crops()), (control, covered))
    )
    return own, other


def _crops(cited: Cited, frames: Frames) -> tuple[_Crops, set[int]]:
    """Return each cited frame with its step's nearest boxes, and the frames that boxes were drawn
    on.
    """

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
                    drawn.setdefault(number, []).append(geometry.with_area(box.xyxy))
        boxed |= drawn.keys()
        for number in {*drawn, *(numbers(citation.written) if citation.cue == "visual" else ())}:
            nearest = min(drawn, key=lambda other: abs(other - number), default=None)
            crops.setdefault(number, []).extend(
                [WHOLE_FRAME] if nearest is None else drawn[nearest]
            )
    return {number: list(dict.fromkeys(boxes)) for number, boxes in crops.items()}, boxed


def _in_corners(crops: _Crops, chance: random.Random) -> list[_Crops]:
    """Return the boxes moved as one to each corner of their frames, in a random order."""
    boxes = [box for own in crops.values() for box in own]
    if not boxes:
        return []
    across, down = (
        (-min(box[axis] for box in boxes), 1 - max(box[axis + 2] for box in boxes))
        for axis in (0, 1)
    )
    return [
        {
            number: [(x1 + dx, y1 + dy, x2 + dx, y2 + dy) for x1, y1, x2, y2 in own]
            for number, own in crops.items()
        }
        for dx, dy in chance.sample([(dx, dy) for dx in across for dy in down], 4)
    ]


def _overlaps(crops: _Crops, moved: _Crops) -> bool:
    return any(geometry.box_iou(a, b) for n in crops for a in crops[n] for b in moved[n])


def _moved_in_time(chosen: _Crops, cited: _Crops, count: int, chance: random.Random) -> _Crops:
    """Return the same boxes on frames that are not cited, as far apart.

    Empty if too few are left.
    """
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
    return spread([(start, end) for start, end in pieces if end > start], MOST_SOUNDS)


# With four options, a witness that guesses is right every time once in 256.
ORDERS = 4
_NOTHING = Extract()
_ROTATING = Arm(model="", condition="", repeats=1, circular=True, setup=None)


@dataclass(frozen=True)
class WitnessTrial:
    """One request to the witness. The item's options are in the order offered."""

    item: Item
    answer: str
    extract: Extract
    # The key of the media, and the media time that the question knows as zero.
    media: str
    origin: float
    witness: str
    repeat: int

    @cached_property
    def key(self) -> str:
        shown = None if self.extract == _NOTHING else (self.media, self.extract, self.origin)
        asked = (self.item.question, self.item.options, self.repeat)
        return digest("witness", self.witness, shown, asked)


@dataclass(frozen=True)
class Examination:
    """The trials for one reply: with what it cited, with a control, and with nothing."""

    cited: Sequence[WitnessTrial] = ()
    control: Sequence[WitnessTrial] = ()
    nothing: Sequence[WitnessTrial] = ()
    # Why a failure to answer would not count against the reply, if it would not.
    handicap: str = ""

    @property
    def trials(self) -> list[WitnessTrial]:
        return [*self.cited, *self.control, *self.nothing]


@dataclass(frozen=True)
class Examiner:
    """Plans a witness's trials, and reads their stored replies. It makes no call."""

    witness: Witness
    rules: Rules
    store: Store
    # The key of each item's media, where it is known.
    digests: Mapping[str, str]

    def plan(self, item: Item, answer: str | None, cited: Cited, shown: Shown) -> Examination:
        # `answer` is the reply's own, which stands in where the item has none.
        answer = item.answer or answer
        if item.question_in_media:
            return Examination(handicap="The question is spoken, so it cannot be put to a witness.")
        if answer is None:
            return Examination(handicap="Neither the item nor the reply has an answer to look for.")
        media = self.digests.get(item.id, item.media)
        own, control = extracts_of(cited, shown, self.rules, self.witness, media + item.question)
        deaf = not self.witness.hears and cited_sound(cited, shown)
        handicap = "The reply cites sound, which the witness cannot hear." if deaf else ""
        if own == _NOTHING:
            return Examination(handicap=handicap)
        origin = shown.window[0] if item.clock == "segment" else 0.0
        kinds = (
            [
                WitnessTrial(offered, answer, extract, media, origin, self.witness.key, repeat)
                for offered, repeat in orders(item)
            ]
            for extract in (own, control, _NOTHING)
        )
        return Examination(next(kinds), next(kinds), next(kinds), handicap)

    def cases(self, trials: Sequence[WitnessTrial]) -> Iterator[Case]:
        """Return the open answers that the witness has to compare with the true one by their
        meaning.
        """
        return (found for trial in trials if isinstance(found := self._read(trial), Case))

    def testimony(self, examination: Examination) -> Testimony:
        if not examination.cited:
            reason = "It cites nothing that was sent, or so much that no control fits."
            return _not_supported(examination, reason, control=False)
        shares = []
        for trials in (examination.cited, examination.control, examination.nothing):
            outcomes = [self._outcome(trial) for trial in trials]
            if failure := next((o for o in outcomes if isinstance(o, str)), None):
                return Testimony(verdict=None, reason=failure)
            shares.append(outcomes.count(True) / len(outcomes))
        cited, control, nothing = shares
        if nothing > 0.5:
            return Testimony(verdict="undecided", reason="The witness answers without the clip.")
        if cited < 1:
            reason = "The witness cannot give the answer from what is cited."
            return _not_supported(examination, reason, control=control == 1 and cited <= 0.5)
        if control > 0.5:
            reason = "The witness answers as well from a part that is not cited."
            return Testimony(verdict="undecided", reason=reason)
        reason = "The witness gives the answer from what is cited, and not without it."
        return Testimony(verdict="supported", reason=reason)

    def _outcome(self, trial: WitnessTrial) -> bool | str:
        """Return whether the witness gave the answer, or why that is not known."""
        found = self._read(trial)
        if not isinstance(found, Case):
            return found
        (verdict,) = verdicts_on(found, [self.witness.model], self.store)
        if verdict.vetting == "withheld":
            # The witness failed its trial as a judge of meaning, so only the words can be compared.
            return _words(trial.answer) <= _words(found.reply)
        return verdict.reason if verdict.value is None else verdict.value > 0.5

    def _read(self, trial: WitnessTrial) -> bool | str | Case:
        response = self.store.find_response(trial.key)
        if response is None:
            return f"Not asked yet: score the run with --witness {self.witness.model}"
        reply = response.reply
        reading = read_reply(trial.item, reply)
        if reply.status != "answered" and reading.answer is None:
            return reply.reason or f"The witness's reply was {reply.status}."
        if trial.item.options:
            return reading.choice is not None and trial.item.options[reading.choice] == trial.answer
        said, true = (text.casefold().strip(' ."') for text in (reading.answer or "", trial.answer))
        if said in (true, "", "cannot tell"):
            return said == true
        return Case("correct", trial.item.question, trial.answer, reading.answer or "")


def orders(item: Item) -> list[tuple[Item, int]]:
    """Return the options in rotations as far apart as can be, so that a favourite letter gains
    nothing.
    """
    if not item.options:
        return [(item, 0)]
    turns = offerings(item, _ROTATING)
    stride = max(1, len(turns) // ORDERS)
    picked = [turns[number * stride % len(turns)] for number in range(ORDERS)]
    return [(one, picked[:number].count(one)) for number, one in enumerate(picked)]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold())) - {"a", "an", "the"}


def _not_supported(examination: Examination, reason: str, *, control: bool) -> Testimony:
    if examination.handicap:
        return Testimony(verdict="undecided", reason=examination.handicap)
    return Testimony(verdict="unsupported", reason=reason, control_supported=control)
