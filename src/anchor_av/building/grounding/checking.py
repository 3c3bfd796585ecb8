"""Whether a draft is of any use, and what is doubtful in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from anchor_av.building.grounding.drafting import is_refusal
from anchor_av.building.grounding.drafts import Doubt, Draft, Fault, doubt
from anchor_av.building.grounding.inquiry import Inquiry
from anchor_av.building.workshop import RejectedError, source_of
from anchor_av.core.items import Item, Line
from anchor_av.core.settings import Rules
from anchor_av.media.footage import Footage
from anchor_av.models.segmenting.vocabulary import plain_name
from anchor_av.running.sources import Library
from anchor_av.scoring.answers import Reading, read_reply
from anchor_av.scoring.claims import quote_match
from anchor_av.scoring.yes_no import lenient_answer

# A model that loops could otherwise keep the tracker busy for hours.
_MOST_SPANS = 100


@dataclass(frozen=True)
class Checker:
    library: Library
    footage: Footage
    rules: Rules
    transcript: Callable[[Draft], tuple[Line, ...] | None]

    def check(self, draft: Draft) -> Draft:
        assert draft.response is not None
        reply, shown = draft.response.reply, draft.response.shown
        assert shown is not None
        if is_refusal(draft.item, reply):
            raise RejectedError(f"The model refused: {reply.text[:200] or reply.reason}")
        reading = read_reply(draft.item, reply)
        answer, doubts = _check_answer(draft.item, reading)
        written = reading.trace.steps
        if sum(max(1, len(s.spans)) * max(1, len(s.boxes)) for s in written) > _MOST_SPANS:
            raise RejectedError(f"Too much is cited: over {_MOST_SPANS} spans and objects.")
        said = shown.transcript if shown.sound != "native" else None
        if said is None and any(step.quotes for step in written):
            said = self.transcript(draft)
        source = source_of(self.library, draft.item)
        inquiry = Inquiry(self.footage, self.rules, source, shown, said, draft.sounds)
        for step in written:
            inquiry.take(step)
        if all(step.cue == "logic" for step in inquiry.steps):
            faults = "; ".join(dict.fromkeys(each.fault for each in inquiry.doubts))
            raise RejectedError(f"No evidence holds: {faults}" if faults else "Nothing is cited")
        doubts += [*inquiry.doubts, *([doubt(Fault.GUIDED)] if shown.guided else [])]
        found = {"steps": tuple(inquiry.steps), "sightings": tuple(inquiry.sightings)}
        draft = draft.model_copy(update={"answer": answer, **found})
        return draft.model_copy(update={"doubts": (*doubts, *_unrelated(draft))})


def _check_answer(item: Item, reading: Reading) -> tuple[str, list[Doubt]]:
    given = reading.trace.final_answer or ""
    given = given if reading.choice is None else item.options[reading.choice]
    if item.answer is None:
        return given, [doubt(Fault.NO_ANSWER, f"the draft says {given}")]
    opposite = {lenient_answer(given), lenient_answer(item.answer)} == {"Yes", "No"}
    if opposite or (reading.choice is not None and given != item.answer):
        raise RejectedError(f"The draft argues for another answer: {given}")
    # Without a judge, other words may still mean the same, and more words may mean the opposite.
    known, own = plain_name(item.answer), plain_name(given)
    same = min(quote_match(known, own), quote_match(own, known)) == 1
    return given, [] if same or given == item.answer else [doubt(Fault.OTHER_WORDS, given)]


def _unrelated(draft: Draft) -> Iterator[Doubt]:
    for each in draft.sightings:
        step = draft.steps[each.step]
        text = f"{draft.item.question} {draft.answer} {step.description} {step.analysis}"
        if each.name and not quote_match(each.name, text):
            yield doubt(Fault.UNRELATED, each.name)
