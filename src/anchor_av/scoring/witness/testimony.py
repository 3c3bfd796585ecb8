"""The questions that a witness is asked about one reply, and what its answers come to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.results import Arm, Shown, Testimony, Witness
from anchor_av.core.settings import Rules
from anchor_av.running.ordering import offerings
from anchor_av.running.store import Store
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.cases import Case
from anchor_av.scoring.evidence import Cited
from anchor_av.scoring.panel import verdicts_on
from anchor_av.scoring.witness.extracts import Extract, cited_sound, extracts_of

# With four options, a witness that guesses is right every time once in 256.
ORDERS = 4
_NOTHING = Extract()
_ROTATING = Arm(model="", condition="", repeats=1, circular=True, setup=None)


@dataclass(frozen=True)
class Trial:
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

    cited: Sequence[Trial] = ()
    control: Sequence[Trial] = ()
    nothing: Sequence[Trial] = ()
    # Why a failure to answer would not count against the reply, if it would not.
    handicap: str = ""

    @property
    def trials(self) -> list[Trial]:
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
        """`answer` is the reply's own, which stands in where the item has none."""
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
                Trial(offered, answer, extract, media, origin, self.witness.key, repeat)
                for offered, repeat in orders(item)
            ]
            for extract in (own, control, _NOTHING)
        )
        return Examination(next(kinds), next(kinds), next(kinds), handicap)

    def cases(self, trials: Sequence[Trial]) -> Iterator[Case]:
        """The open answers that the witness has to compare with the true one by their meaning."""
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

    def _outcome(self, trial: Trial) -> bool | str:
        """Whether the witness gave the answer, or why that is not known."""
        found = self._read(trial)
        if not isinstance(found, Case):
            return found
        (verdict,) = verdicts_on(found, [self.witness.model], self.store)
        if verdict.vetting == "withheld":
            # The witness failed its trial as a judge of meaning, so only the words can be compared.
            return _words(trial.answer) <= _words(found.reply)
        return verdict.reason if verdict.value is None else verdict.value > 0.5

    def _read(self, trial: Trial) -> bool | str | Case:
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
    """The options in rotations as far apart as can be, so that a favourite letter gains nothing."""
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
