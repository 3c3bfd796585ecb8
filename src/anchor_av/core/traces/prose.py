"""Steps from running prose, in which the words of each sentence give the modality."""

import re
from collections.abc import Iterator
from itertools import pairwise

from anchor_av.core.senses import first_sense_word, senses
from anchor_av.core.times import Time
from anchor_av.core.traces.boxes import boxes_in_prose
from anchor_av.core.traces.quotes import blank_quotes, spoken_quotes
from anchor_av.core.traces.times import cited_times, timeframe_of
from anchor_av.core.traces.trace import TraceStep

_SENTENCE_END = re.compile(r"\n|(?<!approx)(?<!\bMr)(?<!\bDr)[.!?\"] {1,4}(?=[A-Z])|。")
_CLAUSE_END = re.compile(r";|,? (?:and|but|then|while|whereas|before|after|followed)\b|, ")
_SAME_CLAUSE = re.compile(r"(?:[\W_]|\b(?:and|or|again|then|also|at|from|around|about)\b){0,16}")
_WORTH_READING = re.compile(r"[\d\"“'‘«「]")
_BULLET = re.compile(r"^\s*+(?:[-*•]|\d{1,3}[.)])\s")


def read_prose(text: str) -> Iterator[TraceStep]:
    """A step for each clause that cites a time, a box or spoken words.

    Where the words do not tell sight from sound, the step is `logic`.
    """
    if not _WORTH_READING.search(text):
        return
    own_words = blank_quotes(text)
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(own_words)), len(text)]
    for start, end in pairwise(edges):
        if _WORTH_READING.search(own_words, start, end):
            yield from _read_sentence(text[start:end], own_words[start:end])


def _read_sentence(sentence: str, own_words: str) -> Iterator[TraceStep]:
    times = cited_times(own_words)
    clauses = _clauses(own_words, times)
    overall = senses(own_words) if times else ()
    cues = (
        [senses(own_words[start:end]) for start, end, _ in clauses]
        if len(clauses) > 1
        else [overall]
    )
    agreed = len(overall) == 1 and all(found in ((), overall) for found in cues)
    for (start, end, cited), found in zip(clauses, cues, strict=True):
        description = _BULLET.sub("", sentence[start:end]).strip(" ,;\n")
        boxes = boxes_in_prose(own_words[start:end])
        quotes = spoken_quotes(description)
        found = found or (overall if agreed else ())
        if not found and bool(boxes) != bool(quotes):
            found = ("visual",) if boxes else ("audio",)
        spans, unreadable, _ = timeframe_of(sentence, cited)
        if "visual" in found and (cited or boxes):
            yield TraceStep("visual", spans, boxes, (), description, "", unreadable)
        elif boxes:
            yield TraceStep("visual", boxes=boxes, description=description)
        if "audio" in found and (cited or quotes):
            yield TraceStep("audio", spans, (), quotes, description, "", unreadable)
        if cited and not found:
            yield TraceStep("logic", spans, description=description, unreadable_times=unreadable)


def _clauses(sentence: str, times: list[Time]) -> list[tuple[int, int, list[Time]]]:
    """The sentence cut between its times, as in "we see it at 2s | and hear it at 5s"."""
    clauses = []
    start, group = 0, times[:1]
    # Words belong to the time before them if the sentence opens with a time, else to the next.
    times_lead = len(times) > 1 and times[0].start < first_sense_word(sentence)
    for earlier, later in pairwise(times):
        cuts = [cut.start() for cut in _CLAUSE_END.finditer(sentence, earlier.end, later.start)]
        if cuts and not _SAME_CLAUSE.fullmatch(sentence, earlier.end, later.start):
            cut = cuts[-1] if times_lead else cuts[0]
            clauses.append((start, cut, group))
            start, group = cut, []
        group.append(later)
    return [*clauses, (start, len(sentence), group)]
