"""Multiple choice as data sets write it: lettered options, and answers that name one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from unicodedata import normalize

from anchor_av.formats.values import finite

_LETTER_THEN_TEXT = re.compile(
    r"(?:option\s+)?[(\[]?([a-z])(?:[)\].:]+\s*(.*))?", re.IGNORECASE | re.DOTALL
)
_LETTERED = re.compile(r"[(\[]?([A-Za-z])[)\].:]\s+(\S.*)", re.DOTALL)
# How a list marks its entries. One list keeps to one style.
_STYLES = (r"\(({})\)[.:]?\s*", r"\[({})\]\s*", r"({})\)\s*", r"({})\.\s+", r"({}):\s+", r"({}) - ")
_MARKERS = [
    (re.compile(rf"(?<![^\s,;?:|])(?:[-*] )?{style.format(letters)}(?=\S)"), first)
    for letters, first in (("[A-Z]", "A"), ("[a-z]", "a"))
    for style in _STYLES
]
_HEADING = re.compile(
    r"(?:^|(?<=[\s?.]))(?:the )?(?:answer |possible )?(?:options|choices|candidates|answers)"
    r"(?: are)?\s?:\Z",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(
    r"\n|(?<=\s)(?=(?:Please )?(?:[Aa]nswer|[Ss]elect|[Cc]hoose|[Rr]espond|[Rr]eply)\b"
    r".{0,60}\b(?:letter|option|choice))"
)


@dataclass(frozen=True)
class Choice:
    """A question with its options taken out."""

    question: str
    options: tuple[str, ...]


def _plain(words: str) -> str:
    return " ".join(normalize("NFC", words).casefold().split()).removesuffix(".")


def options_named(answer: str, options: Sequence[str]) -> list[str]:
    """Return every option that the answer could mean: by its text, its letter, or both.

    The exact text wins outright. Otherwise more than one result means that it is ambiguous.
    """
    answer = answer.strip()
    if answer in options:
        return [answer]
    named = [*named_by_text(answer, options), named_by_letter(answer, options)]
    return [option for option in dict.fromkeys(named) if option is not None]


def named_by_text(answer: str, options: Sequence[str]) -> list[str]:
    """Return the different options that are this text; failing that, in another case or
    spelling.
    """
    if answer in options:
        return [answer]
    number, plain = finite(answer), _plain(answer)
    if number is not None:
        return [option for option in dict.fromkeys(options) if finite(option) == number]
    return [option for option in dict.fromkeys(options) if _plain(option) == plain]


def named_by_letter(answer: str, options: Sequence[str]) -> str | None:
    """Return the option that `B`, `(b)` or `B. the wind` names."""
    if lettered := _LETTER_THEN_TEXT.fullmatch(answer):
        index = ascii_uppercase.find(lettered[1].upper())
        words = _plain(lettered[2] or "")
        if 0 <= index < len(options) and (not words or words == _plain(options[index])):
            return options[index]
    return None


def without_letters(options: Sequence[str]) -> list[str] | None:
    """Return the options bare, if they are lettered in order from A. Else None."""
    bare = []
    for letter, option in zip(ascii_uppercase, options, strict=False):
        lettered = _LETTERED.fullmatch(option)
        if not lettered or lettered[1].upper() != letter:
            return None
        bare.append(lettered[2])
    return bare if len(bare) == len(options) > 1 else None


def split_question(question: str) -> Choice | None:
    """Return the options that a question lists in its own text. None if that is in any doubt."""
    for marker, first in _MARKERS:
        found = list(marker.finditer(question))
        on_own_line = [mark for mark in found if _starts_line(question, mark.start())]
        for marks in (on_own_line, found):
            letters = [ord(mark[1]) - ord(first) for mark in marks]
            if len(marks) > 1 and letters == list(range(len(marks))):
                return _split(question, marks, inline=marks is found)
    return None


def split_options(text: str) -> list[str] | None:
    """Return the options of a text that is nothing but lettered options."""
    for marker, first in _MARKERS:
        if not marker.match(text):
            continue
        found = list(marker.finditer(text))
        on_own_line = [found[0], *(mark for mark in found if _starts_line(text, mark.start()))]
        for marks in (on_own_line, found):
            if marks[1:] and [ord(mark[1]) - ord(first) for mark in marks] == [*range(len(marks))]:
                ends = [*(mark.start() for mark in marks[1:]), None]
                options = (text[mark.end() : end] for mark, end in zip(marks, ends, strict=True))
                return [option.strip().rstrip(",;|").strip() for option in options]
    return None


def _starts_line(question: str, at: int) -> bool:
    return question[max(0, at - 20) : at].rstrip(" \t").endswith("\n")


def _split(question: str, marks: list[re.Match[str]], *, inline: bool) -> Choice | None:
    stem = question[: marks[0].start()].strip()
    # In "Is it (a) red or (b) blue?" the letters are part of the sentence.
    if (
        inline
        and not stem.endswith(("?", ":", "."))
        and not _starts_line(question, marks[0].start())
    ):
        return None
    ends = [mark.start() for mark in marks[1:]]
    options = [question[mark.end() : end] for mark, end in zip(marks, ends, strict=False)]
    last, *after = _INSTRUCTION.split(question[marks[-1].end() :], maxsplit=1)
    options = [option.strip().rstrip(",;").strip() for option in [*options, last]]
    stem = _HEADING.sub("", stem).strip()
    # A question in parts, one that follows a dialogue, or initials: "A. Smith and B. Jones".
    doubtful = any(part.rstrip().endswith(("?", " or", " and")) for part in [*options, *after])
    repeats = len(set(options)) < (len(options) if inline else 2)
    if doubtful or repeats or not stem or not all(options):
        return None
    return Choice("\n".join([stem, *after]).strip(), tuple(options))
