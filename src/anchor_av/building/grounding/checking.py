"""Checking a draft against its media: what cannot be true is removed, and the rest is flagged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from anchor_av.building.grounding.drafting import (
    Doubt,
    EvidenceDraft,
    Fault,
    ObjectSighting,
    doubt,
    is_refusal,
)
from anchor_av.building.grounding.sounds import events_in
from anchor_av.building.pipeline import RejectedError, source_of
from anchor_av.core import spans
from anchor_av.core.geometry import area
from anchor_av.core.items import Box, Item, Line, Step
from anchor_av.core.references import Reference
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.media.reader import MediaReader
from anchor_av.models.segmenting.base import plain_name
from anchor_av.parsing.trace import Trace, TraceStep
from anchor_av.parsing.yes_no import lenient_answer
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.scoring.answers import Reading, read_reply
from anchor_av.scoring.evidence import Citation, Cited, cited_in
from anchor_av.scoring.grounding import check_claims, quote_match

_MAX_NAME_CHARACTERS = 80
# A transcriber mishears too, so a quote need not match it throughout.
_MIN_MATCH = 0.6
# To be moved, a quote has to match better, and be too long to do so by chance.
_MIN_MATCH_TO_MOVE = 0.8
_MIN_WORDS_TO_MOVE = 3
_MAX_LINES_QUOTED = 3
_BROAD_SHARE = 0.9
_BROAD_FROM_SECONDS = 5.0


# A model that loops could otherwise keep the tracker busy for hours.
_MAX_SPANS = 100


class _StepChecker:
    """Checks a draft's steps one by one. `transcribed` is None if there is no transcript."""

    def __init__(
        self,
        reader: MediaReader,
        rules: Rules,
        source: ItemMedia,
        shown: Shown,
        transcribed: Sequence[Line] | None,
        sounds: Sequence[Line],
    ) -> None:
        self._reader, self._rules = reader, rules
        self._source, self._shown, self._transcribed, self._sounds = (
            source,
            shown,
            transcribed,
            sounds,
        )
        self.steps: list[Step] = []
        self.sightings: list[ObjectSighting] = []
        self.doubts: list[Doubt] = []

    def add(self, written: TraceStep) -> None:
        cited = cited_in(Trace((written,)), self._shown, self._rules).citations
        if not cited or not (written.description or written.analysis or cited[0].spans):
            return
        step = Step(
            cue=written.cue,
            description=written.description,
            analysis=written.analysis,
            labelled_by="model",
        )
        if written.cue == "visual":
            self._add_visual(step, cited[0], [box.label for box in written.boxes])
        elif written.cue == "audio":
            self._add_audio(step, cited[0])
        else:
            self.steps.append(step)

    def _add_visual(self, step: Step, citation: Citation, labels: Sequence[str]) -> None:
        if not self._shown.frame_seconds:
            self._flag(Fault.UNSEEN, step.description)
            return
        still = self._source.info.kind == "image"
        when = [] if still else self._spans_inside(citation)
        if not (when or still):
            return
        boxes: dict[str, list[Box]] = {}
        for label, box in zip(labels, citation.boxes, strict=False):
            name = plain_name(label)[:_MAX_NAME_CHARACTERS].rstrip()
            own = boxes.setdefault(name, [])
            if box.xyxy and area(box.xyxy) and box.seconds is not None:
                timely = spans.covers(when, box.seconds, self._rules.slack_seconds)
                if still or (timely and spans.covers([self._shown.window], box.seconds)):
                    own.append(Box(seconds=round(box.seconds, 6), xyxy=box.xyxy, label=name))
        self.sightings += [
            ObjectSighting(step=len(self.steps), name=name, boxes=tuple(each))
            for name, own in boxes.items()
            for each in _split_objects(own)
            if name or each
        ]
        self.steps.append(step.model_copy(update={"spans": tuple(when)}))

    def _add_audio(self, step: Step, citation: Citation) -> None:
        quote = " ".join(citation.quotes) or None
        if quote and (placed := self._place_quote(quote, citation)):
            citation = placed
        elif quote:
            self._flag(Fault.UNHEARD, quote)
            # A model that was only told the words has made them up.
            if self._shown.sound != "native":
                return
            quote = None
        if not (when := self._spans_inside(citation)):
            return
        heard = [span for span in when if not self._claim_errors(span).get("phantom_sound")]
        if heard != when:
            self._flag(Fault.SILENCE, step.description)
        if not heard:
            return
        told = [(line.start, line.end) for line in (*self._shown.transcript, *self._sounds)]
        if self._shown.sound != "native" and not spans.intersect(heard, told):
            self._flag(Fault.DEAF, step.description)
        snapped = spans.merge(self._snapped(span) for span in heard)
        self.steps.append(step.model_copy(update={"spans": tuple(snapped), "quote": quote}))

    def _place_quote(self, quote: str, citation: Citation) -> Citation | None:
        """Return the citation at the time that its words are said, or None if they never are."""
        if self._transcribed is None:
            self._flag(Fault.UNCHECKED, quote)
            return citation
        near = spans.pad(citation.spans, self._rules.slack_seconds)
        during = [
            line for line in self._transcribed if spans.intersect([(line.start, line.end)], near)
        ]
        if all(quote_match(words, _spoken(during)) >= _MIN_MATCH for words in citation.quotes):
            return citation
        if len(quote.split()) < _MIN_WORDS_TO_MOVE:
            return None
        lines = max(
            _passages(self._transcribed), key=lambda p: quote_match(quote, _spoken(p)), default=()
        )
        if quote_match(quote, _spoken(lines)) < _MIN_MATCH_TO_MOVE:
            return None
        self._flag(Fault.MOVED, quote)
        span = (lines[0].start, lines[-1].end)
        return replace(citation, written=(span,), spans=(span,), unreadable=False)

    def _spans_inside(self, citation: Citation) -> list[Span]:
        window = self._shown.window
        when = _rounded(spans.intersect(citation.spans, [window]))
        if citation.unreadable or not citation.spans:
            self._flag(Fault.UNTIMED, citation.description)
        for start, end in citation.written:
            if self._claim_errors((start, end)).get("outside_shown") or not when:
                self._flag(Fault.OUTSIDE, f"{start:g} s to {end:g} s")
        seconds = window[1] - window[0]
        if seconds >= _BROAD_FROM_SECONDS and spans.length(when) >= _BROAD_SHARE * seconds:
            self._flag(Fault.BROAD)
        return when

    def _claim_errors(self, span: Span) -> dict[str, float]:
        """Return the flags that scoring would give to a reply that cited a sound in this span."""
        cited = Cited((Citation("audio", (span,), (span,)),), garbled=False)
        return check_claims(cited, Reference((), (), self._rules), self._shown)

    def _snapped(self, span: Span) -> Span:
        """Trim silence from a span, and snap it to a nearby onset and to the end of the sound."""
        slack, (start, end) = self._rules.slack_seconds, span
        if self._shown.sound == "subtitles" or not self._source.info.has_sound:
            return span
        reach = spans.intersect([(start - slack, end + slack)], [self._shown.window])
        audible = spans.intersect(self._shown.audible, [span]) or spans.intersect(
            self._shown.audible, reach
        )
        if not audible:
            return span
        start, end = audible[0][0], audible[-1][1]
        (near,) = spans.intersect([(start - 2 * slack, start + 2 * slack)], [self._shown.window])
        onsets = [
            event.start
            for event in events_in(self._reader, self._source, near)
            if abs(event.start - start) <= slack and event.start < end
        ]
        start = min(onsets, key=lambda onset: abs(onset - start), default=start)
        end = next((last for _, last in self._shown.audible if end <= last <= end + slack), end)
        return round(start, 3), round(end, 3)

    def _flag(self, fault: Fault, detail: str = "") -> None:
        self.doubts.append(doubt(fault, detail[:200]))


@dataclass(frozen=True)
class Checker:
    """The stage that rejects a useless draft, and records what is doubtful in the others."""

    library: Library
    reader: MediaReader
    rules: Rules
    transcript: Callable[[EvidenceDraft], tuple[Line, ...] | None]

    def check(self, draft: EvidenceDraft) -> EvidenceDraft:
        assert draft.response is not None
        reply, shown = draft.response.reply, draft.response.shown
        assert shown is not None
        if is_refusal(draft.item, reply):
            raise RejectedError(f"The model refused: {reply.text[:200] or reply.reason}")
        reading = read_reply(draft.item, reply)
        answer, doubts = _check_answer(draft.item, reading)
        written = reading.trace.steps
        if sum(max(1, len(s.spans)) * max(1, len(s.boxes)) for s in written) > _MAX_SPANS:
            raise RejectedError(f"Too much is cited: over {_MAX_SPANS} spans and objects.")
        transcribed = shown.transcript if shown.sound != "native" else None
        if transcribed is None and any(step.quotes for step in written):
            transcribed = self.transcript(draft)
        source = source_of(self.library, draft.item)
        checker = _StepChecker(self.reader, self.rules, source, shown, transcribed, draft.sounds)
        for step in written:
            checker.add(step)
        if all(step.cue == "logic" for step in checker.steps):
            faults = "; ".join(dict.fromkeys(each.fault for each in checker.doubts))
            raise RejectedError(f"No evidence holds: {faults}" if faults else "Nothing is cited")
        doubts += [*checker.doubts, *([doubt(Fault.GUIDED)] if shown.guided else [])]
        found = {"steps": tuple(checker.steps), "sightings": tuple(checker.sightings)}
        draft = draft.model_copy(update={"answer": answer, **found})
        return draft.model_copy(update={"doubts": (*doubts, *_unrelated(draft))})


def _split_objects(boxes: list[Box]) -> list[list[Box]]:
    """Group boxes of one name by object. They are one, unless two of them share a moment."""
    if len({box.seconds for box in boxes}) == len(boxes):
        return [boxes]
    return [[box] for box in boxes if box.seconds == boxes[0].seconds]


def _passages(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    """Yield each run of lines, the shortest first, so that they win a tie."""
    for count in range(1, _MAX_LINES_QUOTED + 1):
        yield from (lines[first : first + count] for first in range(len(lines) - count + 1))


def _spoken(lines: Sequence[Line]) -> str:
    return " ".join(line.text for line in lines)


def _rounded(found: Sequence[Span]) -> list[Span]:
    return spans.merge((round(start, 6), round(end, 6)) for start, end in found)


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


def _unrelated(draft: EvidenceDraft) -> Iterator[Doubt]:
    for each in draft.sightings:
        step = draft.steps[each.step]
        text = f"{draft.item.question} {draft.answer} {step.description} {step.analysis}"
        if each.name and not quote_match(each.name, text):
            yield doubt(Fault.UNRELATED, each.name)
