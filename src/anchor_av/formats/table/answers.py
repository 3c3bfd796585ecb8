"""Whether a column names the right option by its text, its letter or its position.

One row seldom tells: 2 is the second option or the third, or the option "2". The column does.
"""

import re
from collections.abc import Sequence
from string import ascii_letters
from typing import NamedTuple

from anchor_av.formats.options import named_by_letter, named_by_text
from anchor_av.formats.table.cells import CellError, TableError, either, flag
from anchor_av.formats.table.names import bare
from anchor_av.formats.values import finite, shown

_DESCRIPTIONS = {
    "text": "as text",
    "letter": "as a letter",
    "index0": "counting from 0",
    "index1": "counting from 1",
}
_POSITION = re.compile(r"(?:(?:option|choice)[ _]?)?\(?(\d\d?)(?:[.,]0+)?[.)]?", re.IGNORECASE)
_LETTERS = frozenset(ascii_letters)
_NOT_TEXT = re.compile(r"index|idx|letter")
# A way of reading is ruled out by this share of the rows, so that one slip does not decide for a
# large file, and only if this many times more rows speak against it than for it.
_SHARE_AGAINST = 0.02
_ODDS_AGAINST = 5


class Answer(NamedTuple):
    """An answer as written, and the option that it names in each way that fits."""

    line: int
    written: str
    options: Sequence[str]
    readings: dict[str, str]


def read_answer(line: int, written: str, options: Sequence[str]) -> Answer:
    readings = {}
    # One letter cannot be a longer option, and comparing it with each takes time.
    alike = [o for o in options if not o[2:]] if written in _LETTERS else options
    if len(named := named_by_text(written, alike)) == 1:
        readings["text"] = named[0]
    if (option := named_by_letter(written, options)) is not None:
        readings["letter"] = option
    if position := _POSITION.fullmatch(written):
        for first in (0, 1):
            if 0 <= (index := int(position[1]) - first) < len(options):
                readings[f"index{first}"] = options[index]
    return Answer(line, written, options, readings)


def choose_ways(answers: Sequence[Answer], column: str) -> list[str]:
    """The ways of reading that the column bears out. They agree wherever several fit."""
    ways = [way for way in _DESCRIPTIONS if way != "text" or not _NOT_TEXT.search(bare(column))]
    fitting = {way: {n for n, one in enumerate(answers) if way in one.readings} for way in ways}

    def rules_out(rival: str, way: str) -> bool:
        against, only = len(fitting[rival] - fitting[way]), len(fitting[way] - fitting[rival])
        return against >= max(1, _SHARE_AGAINST * len(answers)) and against > _ODDS_AGAINST * only

    ways = [way for way in ways if fitting[way] and not any(rules_out(r, way) for r in ways)]
    for answer in answers if len(ways) > 1 else ():
        readings = {way: answer.readings[way] for way in ways if way in answer.readings}
        if len(set(readings.values())) > 1:
            meanings = (f"{shown(text)} {_DESCRIPTIONS[way]}" for way, text in readings.items())
            raise TableError(
                f"the answers in {shown(column)} can be read in more than one way: on line "
                f"{answer.line}, {shown(answer.written)} is {either(meanings)}. "
                f"Give {either(flag(f'answer:{way}', column) for way in ways)}."
            )
    return ways


def option_meant(answer: Answer, ways: Sequence[str]) -> str:
    for way in ways:
        if way in answer.readings:
            return answer.readings[way]
    # A row may differ from its column, as long as nothing else could be meant.
    others = {answer.readings[way] for way in ("text", "letter") if way in answer.readings}
    could_be_slip = finite(answer.written) is not None or (
        len(answer.written) == 1 and min(map(len, answer.options)) == 1
    )
    if len(others) == 1 and not could_be_slip:
        return others.pop()
    how = f" {either(_DESCRIPTIONS[way] for way in ways)}" if ways else ""
    raise CellError(
        f"is {shown(answer.written)}, which{how} names no single one of the {len(answer.options)} "
        f"options, {shown(list(answer.options))}. Name one, in the same way as the other rows do."
    )


def points_at_option(written: str, ways: Sequence[str]) -> bool:
    """Whether the answer of a row without options is of the kind that names an option."""
    if "letter" in ways and re.fullmatch(r"\(?[A-H][.)]?", written):
        return True
    return any(way.startswith("index") for way in ways) and bool(_POSITION.fullmatch(written))
