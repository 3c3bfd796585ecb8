"""Claims checked against what was shown: quotes, sounds, and times outside the clip."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from statistics import fmean

from anchor_av.core import spans
from anchor_av.core.references import Reference
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.scoring.evidence import Citation, Cited

# Scripts without spaces count each character as a word.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+"
)
# From this match on, a quote is taken to be an attempt at the reference's words.
_SAME_WORDS = 0.5
# Keeps the edit distance quick on a reply that loops inside quotation marks.
_LONGEST_QUOTE = 300


def check_claims(cited: Cited, reference: Reference, shown: Shown) -> dict[str, float]:
    slack = reference.rules.slack_seconds
    heard = [citation for citation in cited.citations if citation.cue == "audio"]
    scores = _quotes(heard, reference, shown)
    if shown.recorded:
        scores["phantom_sound"] = float(any(_in_silence(one, shown, slack) for one in heard))
    blind = shown.recorded and not shown.frame_seconds and shown.sound == "none"
    if shown.window[1] > shown.window[0] and not blind:
        moments = [t for c in cited.citations for span in c.written for t in span]
        moments += [box.seconds for box in cited.boxes if box.seconds is not None]
        inside = all(spans.covers([shown.window], moment, slack) for moment in moments)
        scores["outside_shown"] = float(not inside)
    return scores


def quote_match(quote: str, spoken: str) -> float:
    """1 less the word error rate of the quote against the passage of `spoken` that fits it best.

    >>> quote_match("the universal cooking system", "Debian, the universal operating system")
    0.75
    """
    said, words = _words(spoken), _words(quote)[:_LONGEST_QUOTE]
    if not words:
        return 0.0
    # The first row is all zeros because the passage may start anywhere.
    row = [0] * (len(said) + 1)
    for count, word in enumerate(words, start=1):
        above, row = row, [count]
        for index, other in enumerate(said):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return 1 - min(row) / len(words)


def _quotes(heard: Sequence[Citation], reference: Reference, shown: Shown) -> dict[str, float]:
    """The reference's quotes are truth. A transcript is only what the model was told."""
    known = sorted(
        (step.spans, step.quote) for step in reference.steps if step.quote and step.spans
    )
    told = [([(line.start, line.end)], line.text) for line in shown.transcript]
    found: dict[str, list[float]] = {}
    for citation in heard:
        when = spans.pad(citation.spans, reference.rules.slack_seconds)
        for quote in citation.quotes:
            true = _said_during(known, when)
            if true or any(quote_match(quote, words) > _SAME_WORDS for _, words in known):
                found.setdefault("quote_match", []).append(quote_match(quote, true))
            elif shown.sound in ("transcript", "subtitles"):
                agreement = quote_match(quote, _said_during(told, when))
                found.setdefault("quote_agreement", []).append(agreement)
    return {name: fmean(values) for name, values in found.items()}


def _said_during(speech: Iterable[tuple[Sequence[Span], str]], when: Sequence[Span]) -> str:
    return " ".join(words for during, words in speech if spans.intersect(during, when))


def _in_silence(citation: Citation, shown: Shown, slack: float) -> bool:
    if not citation.spans:
        return bool(citation.quotes or citation.description) and not shown.audible
    audible = spans.pad(shown.audible, slack)
    return any(not spans.intersect([span], audible) for span in citation.spans)


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(re.sub(r"['’]", "", plain))
