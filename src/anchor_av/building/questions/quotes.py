"""Quoted words, and the line of a transcript that has them."""

import re
from collections.abc import Sequence

from anchor_av.core.choices.options import normalise
from anchor_av.core.items import Line, Step
from anchor_av.core.spans import Span
from anchor_av.scoring.claims import quote_match

QUOTED = re.compile(r"[\"“]([^\"“”]+)[\"”]")
_SAME_LINE = 0.7


def plain(text: str) -> str:
    """What is left to compare without letter case and punctuation."""
    return " ".join(re.findall(r"\w+", normalise(text).casefold()))


def line_with(words: str, lines: Sequence[Line]) -> Line | None:
    """The line that has the most of these words, the earliest among equals, if it has enough."""
    best = max(lines, key=lambda line: quote_match(words, line.text), default=None)
    return best if best and quote_match(words, best.text) >= _SAME_LINE else None


def quoted_lines(text: str, lines: Sequence[Line]) -> list[Line]:
    found = (line_with(words, lines) for words in QUOTED.findall(text))
    return list(dict.fromkeys(line for line in found if line))


def heard(line: Line, segment: Span) -> Step:
    span = max(line.start, segment[0]), min(line.end, segment[1])
    return Step(cue="audio", spans=(span,), quote=line.text)
