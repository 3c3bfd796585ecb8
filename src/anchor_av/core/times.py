"""Time stamps and ranges as they are written: `0:03`, `1m30s`, `4.7-8.5 s`, `[4.7, 8.5]`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anchor_av.core.spans import Span

_NUMBER = r"(?>\.?\d+(?:[.:]\d+)*(?:(?<=:\d\d),\d{3}(?![\d:]))?)"
_HOURS, _MINUTES, _SECONDS = "(?:hours?|hrs?|h)", "(?:minutes?|mins?|m)", "(?:seconds?|secs?|s)"
_UNIT = rf"(?:milliseconds?|ms|{_SECONDS}|{_MINUTES}|{_HOURS}|秒)"
# "4,5 s" is a decimal to some writers and a list to others. It is taken whole, to be refused.
_COMMA_NUMBER = rf"\d++,\d++(?=(?: ?[-–] ?\d++,\d++)? ?{_UNIT}\b)"
_STAMP = (
    rf"(?>(?:{_COMMA_NUMBER}|{_NUMBER})"
    rf"(?: ?{_HOURS} ?{_NUMBER}(?= ?(?:{_MINUTES}|{_SECONDS})(?![a-z])))?"
    rf"(?: ?{_MINUTES},? ?(?:and )?{_NUMBER}(?= ?{_SECONDS}\b))?"
    rf"(?:(?:-| {{0,2}}){_UNIT}(?![a-z]))?)(?![a-z\d%])"
)
_GAP = r"[ \t\u00a0\u202f]{0,4}"
THROUGH = r"(?:[-‐‑‒–—−]{1,2}>?|[~～〜→]|\.{2,3}|(?:up |through )?(?:to|until)\b|till\b|through\b)"
_ENDING = r"[,;]? ?(?:and )?(?:ends?|ending|stops?|lasts|continues)(?: time| at| until)?[:=]?"
_ROUGHLY = r"(?:(?:about|around|approximately|approx\.?|roughly|the) |~|t ?= ?)?"
_TIME = re.compile(
    rf"(?=[\d.\[(b])(?:"
    rf"[\[(] ?(?P<low>{_STAMP}) ?, ?(?P<high>{_STAMP}) ?[\])](?P<unit> ?{_UNIT}\b)?"
    rf"|\bbetween {_ROUGHLY}(?P<early>{_STAMP}) and {_ROUGHLY}(?P<late>{_STAMP})"
    rf"|(?<![a-z\d])(?<!\d[.:])(?!(?<=[.)])\.)(?P<start>{_STAMP})"
    rf"(?:(?: mark|[\]>)]s?)?{_GAP}(?:{THROUGH}|{_ENDING}){_GAP}[\[<]?{_ROUGHLY}(?P<end>{_STAMP}))?"
    rf")",
    re.IGNORECASE,
)
_PART = re.compile(r"([\d.,:]*\d)[ -]{0,2}(?!and)([a-z秒]*)")
_DECIMAL = re.compile(r"\d{1,6}(?:\.\d+)?|\.\d+")
_CLOCK = re.compile(r"(?:(\d{1,2}):(?=[0-5]?\d:))?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)")
_WORD_FOLLOWS = re.compile(r" [a-z]", re.IGNORECASE)


class Time(NamedTuple):
    """A moment or a range at `text[start:end]`. `span` is None if it is reversed or impossible."""

    start: int
    end: int
    span: Span | None
    is_range: bool
    # Without a unit or a colon, only its context can make a number a time.
    bare: bool


def scan_times(text: str) -> Iterator[Time]:
    """Everything that has the shape of a time, whether or not it is meant as one."""
    for match in _TIME.finditer(text):
        first = match["start"] or match["low"] or match["early"]
        last = match["end"] or match["high"] or match["late"]
        end = match.end()
        if last and match["unit"] and _is_bare(last):
            last += match["unit"]
        # In "0:03 - 2 dogs run" the dash is punctuation.
        if (
            match["end"]
            and _is_bare(last)
            and not _is_bare(first)
            and _WORD_FOLLOWS.match(text, end)
        ):
            last, end = None, match.end("start")
        bare = _is_bare(first) and (not last or _is_bare(last))
        span = _span(first.lower(), (last or first).lower())
        yield Time(match.start(), end, span, bool(last), bare)


def _is_bare(stamp: str) -> bool:
    return stamp[-1].isdigit() and ":" not in stamp


def _span(first: str, last: str) -> Span | None:
    if _is_bare(first) != _is_bare(last):
        bare, other = (first, last) if _is_bare(first) else (last, first)
        parts = _PART.findall(other)
        if len(parts) == 1 and ":" not in other:
            first, last = (
                (first + parts[0][1], last) if bare is first else (first, last + parts[0][1])
            )
        elif bare != "0":
            # The 1 of "1 - 2:30" may be a second or a minute.
            return None
    start, end = _seconds(first), _seconds(last)
    if start is None or end is None or end < start:
        return None
    return start, end


def _seconds(stamp: str) -> float | None:
    total = 0.0
    for number, unit in _PART.findall(stamp):
        if _DECIMAL.fullmatch(number):
            total += float(number) * _seconds_per(unit)
        elif (clock := _CLOCK.fullmatch(number)) and not unit.startswith("h"):
            hours, minutes, seconds = clock.groups("0")
            total += int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
        else:
            return None
    return round(total, 6)


def _seconds_per(unit: str) -> float:
    if unit == "ms" or unit.startswith("milli"):
        return 0.001
    return {"h": 3600, "m": 60}.get(unit[:1], 1)
