"""Reading times, and telling which of them are citations in a Timeframe field or in prose.

A time may be written as `0:03`, `1m30s`, `4.7-8.5 s` or `[4.7, 8.5]`.
"""

import re
from collections.abc import Iterator
from functools import partial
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

# Only this many characters before a time are consulted, which keeps the work linear.
_CONTEXT = 48
_ROUGHLY_BEFORE = (
    r"(?:(?:about|around|approximately|approx\.?|roughly|nearly|almost|only|just|over) |~ ?)?"
)
_MEDIA = "(?:clip|video|segment|recording|duration|footage|audio|scene|time|length)"

_pattern = partial(re.compile, flags=re.IGNORECASE)
_PLAIN_RANGE = re.compile(r"(\d{1,6}(?:\.\d{1,6})?)s - (\d{1,6}(?:\.\d{1,6})?)s")
_NOT_APPLICABLE = _pattern(
    r"[\s\[(<\"'`*_-]*+(?:n/?a\b|n\.a\.|none\b|null\b|nil\b|unknown\b|unavailable\b"
    r"|not (?:applicable|available|specified|provided|present|relevant)\b)"
)
_PLACEHOLDER = _pattern(
    r"\b(?:hh|mm?|xx?):(?:mm|ss|xx)\b|^(?:\.{2,}|…|\?+|_+|tbd)$|^[\[<{].*[\]>}]s?\.?$"
    r"|[\[<{] ?(?:start|end|time|from|seconds)"
    r"|^(?:start\w{0,8}|t\d|[xa]\w?|x\.xs?|\?+|_+s?)(?: time| s)? ?(?:[-–—]|to(?= [yb]s?\b))"
)
_THROUGHOUT = _pattern(
    rf"\b(?:throughout(?: the(?: entire| whole)? {_MEDIA})?"
    rf"|(?:entire|whole|full)(?: \d[\w.-]{{0,16}}(?: seconds?)?)? {_MEDIA}"
    r"|all (?:the )?(?:\d+ )?(?:frames|time)|(?:start|beginning) to (?:end|finish))\b"
    r"|^(?:all|entire|whole)\.?$"
)
_NEGATION = _pattern(r"\b(?:no|not|nothing|none|never|silent|silence)\b")
_DENIAL = _pattern(r"(?:there (?:is|are|was) )?(?:no|nothing)\b[^,;]*$")
_LISTED = _pattern(r"[ ,;&/]{0,4}(?:(?:and|or) )?")
_POINTS_AT = _pattern(
    r"(?:\b(?:at|around|near|by|from|until|till|after|before|since|time(?:stamp)?:?)\s"
    rf"|@ ?|\bt ?= ?|[(\[]){_ROUGHLY_BEFORE}(?:the )?$"
)
_POINTED_AT = _pattern(r" (?:mark|point|into|in(?=[,.]| the (?:clip|video)))\b|:| [-–—|]")
_LENGTH_BEFORE = _pattern(
    r"\b(?:for|lasts?|lasted|lasting|takes?|took|every|each|within|another|an?"
    r"|(?:duration|length|total|span|gap|pause)(?: of| is|:)?|(?:clip|video) (?:is|of))"
    rf" {_ROUGHLY_BEFORE}$"
)
_LENGTH_AFTER = _pattern(
    r"[ -](?:long|later|earlier|ago|apart|total|each|in (?:total|length|duration)"
    r"|(?:duration|intervals?|clip|video|pause|delay)\b|of\b(?! the (?:clip|video|audio)))"
)
_OFFSET_AFTER = _pattern(r" (?:after|before)\b")
_DECADE = re.compile(r"(?:1[6-9]|20)\d0s|\d0s")
_DECADE_BEFORE = _pattern(r"(?:\b(?:the|his|her|their|early|late|mid)[ -]|['’])$")
_DECADE_AFTER = _pattern(r"[ -](?:music|songs?|style|era|pop|rock|fashion|movie|film|look)\b")
_PLACE_BEFORE = _pattern(r"\b(?:point|coordinates?|position|located|location|pixel)\b[^.]*$")
_READING_BEFORE = _pattern(
    r"\b(?:(?:score|scoreboard|clock|watch|timer|display|ratio|odds)"
    r"(?: \w+){0,4}? (?:is|was|of|reads?|reading|shows?|showing|says|displays?|strikes)"
    r"|score(?: \w+){0,2} (?:stands|tied|level) at|(?:clock|alarm) (?:is )?set (?:at|to|for)"
    r"|score:?|ratio:?|leads?|leading|wins?|won|lost|beat \w+|verse) [\"“']?$"
)
_READING_AFTER = _pattern(
    r" ?(?:[ap]\.?m\b|o['’]clock|in the (?:morning|afternoon|evening)|at night"
    r"|(?:aspect|ratio|score|lead|win|victory|utc|gmt)\b)"
)
_SHORT_CLOCK = re.compile(r"\d+:\d")
_METRES = re.compile(r"[\d .–-]+m")
_OPEN_BEFORE = _pattern(
    rf"(?:\b(?:first|last|final|opening|initial) {_ROUGHLY_BEFORE}|(?:^|[\s(\[])[-−]"
    rf"|\b(?:start|beginning)(?: of the {_MEDIA})? ?{THROUGH} ?{_ROUGHLY_BEFORE})$"
)
_OPEN_AFTER = _pattern(rf" ?(?:onwards?\b|\+|{THROUGH} ?(?:the )?end\b)")
_FIELD_OPEN_BEFORE = _pattern(
    rf"(?:\b(?:after|before|until|till|since|up to) |[\d>?]s? ?{THROUGH} ?){_ROUGHLY_BEFORE}$"
)
_FIELD_OPEN_AFTER = _pattern(rf" ?{THROUGH} ?(?:$|[-\d?<\[.…]|n/a|nan|-?inf|[xm]{{1,2}}\b)")
_FIELD_WORD_BEFORE = _pattern(
    r"(?<![a-z])(?!(?:at|from|around|about|approximately|roughly|near|and|to|seconds?) )"
    r"[a-z]+ #?$"
)
_FIELD_WORD_AFTER = _pattern(r"[ -](?!(?:and|or|when|where|while|as|to|onwards?)\b)[a-z]")
_LONGEST_RANGES = 400
_ONLY_JOINS = _pattern(r"(?:[\s.,;()\[\]]|\b(?:from|in|at|and)\b)*+")
_ASIDE = _pattern(rf" ?\( ?{_ROUGHLY_BEFORE}")


class Time(NamedTuple):
    """A moment or a range at `text[start:end]`. `span` is None if it is reversed or impossible."""

    start: int
    end: int
    span: Span | None
    is_range: bool
    # Without a unit or a colon, only its context can make a number a time.
    bare: bool


class Timeframe(NamedTuple):
    """The spans that a Timeframe field cites, and the text of those that could not be read."""

    spans: tuple[Span, ...] = ()
    unreadable: tuple[str, ...] = ()
    throughout: bool = False


def read_timeframe(value: str) -> Timeframe:
    """Return the citations in a field that exists to hold times. Bare numbers are seconds.

    >>> read_timeframe("00:01-00:04, 7.5").spans
    ((1.0, 4.0), (7.5, 7.5))
    """
    value = value.strip()
    if (plain := _PLAIN_RANGE.fullmatch(value)) and float(plain[1]) <= float(plain[2]):
        return Timeframe(((float(plain[1]), float(plain[2])),))
    # The times in "no sound from 0s to 5s" say where the evidence is not.
    if is_not_applicable(value) or _DENIAL.match(value):
        return Timeframe()
    times, strays = _field_times(value)
    whole = _THROUGHOUT.search(value)
    throughout = whole is not None and _cites_everything(value, whole, times)
    if times:
        return timeframe_of(value, times)._replace(throughout=throughout)
    if throughout or _NEGATION.search(value):
        return Timeframe(throughout=throughout)
    return Timeframe(unreadable=(value,) if strays or _PLACEHOLDER.search(value) else ())


def cited_times(text: str) -> list[Time]:
    """Return the times that prose cites, without durations, scores, decades and times of day."""
    cited: list[Time] = []
    # Bare numbers that a later unit may yet make times, as in "at 2, 4 and 6 seconds".
    waiting: list[Time] = []
    for time in scan_times(text):
        before = text[max(0, time.start - _CONTEXT) : time.start]
        if waiting and not _LISTED.fullmatch(text, waiting[-1].end, time.start):
            waiting = []
        if time.bare:
            if time.is_range and "]" in text[time.end - 1 : time.end + 1]:
                cited += _bracketed(text, time, before)
            elif waiting or _POINTS_AT.search(before):
                waiting.append(time)
            continue
        if not _restates(text, time, cited):
            listed = bool(waiting or (cited and _LISTED.fullmatch(text, cited[-1].end, time.start)))
            if _is_citation(text, time, before, listed):
                if text[time.end - 1] in "sdc" and "m" not in text[time.start : time.end]:
                    cited += waiting
                cited.append(time._replace(span=None) if _is_open(text, time, before) else time)
        waiting = []
    return cited


def scan_times(text: str) -> Iterator[Time]:
    """Yield everything that has the shape of a time, whether or not it is meant as one."""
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


def is_not_applicable(value: str) -> bool:
    """Return whether a field is left blank on purpose."""
    return not value.strip(" -–—") or bool(_NOT_APPLICABLE.match(value))


def only_ranges(text: str) -> tuple[Span, ...]:
    """Return the spans of a text that holds nothing else. Whole numbers ("2-3") may be counts."""
    times = list(scan_times(text)) if len(text) <= _LONGEST_RANGES else []
    edges = [0, *(edge for time in times for edge in (time.start, time.end)), len(text)]
    around = " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    is_timed = all(
        time.is_range and (not time.bare or "." in text[time.start : time.end]) for time in times
    )
    return timeframe_of(text, times).spans if is_timed and _ONLY_JOINS.fullmatch(around) else ()


def timeframe_of(text: str, times: list[Time]) -> Timeframe:
    """Return the times found in `text`, each once, sorted into the readable and the rest."""
    return Timeframe(
        tuple(dict.fromkeys(time.span for time in times if time.span)),
        tuple(dict.fromkeys(text[time.start : time.end] for time in times if not time.span)),
    )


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


def _bracketed(text: str, time: Time, before: str) -> list[Time]:
    """Read a bracketed pair of bare numbers as a range, where it may be one.

    [4.7, 8.5] and [3-5] are ranges, but [120, 340] and [0.2, 0.6] could as well be points.
    """
    if _PLACE_BEFORE.search(before) or before.endswith(("],", "], ", "[[")):
        return []
    written = text[time.start : time.end]
    certain = "," not in written or ("." in written and time.span and time.span[1] > 1)
    return [time if certain else time._replace(span=None)]


def _is_citation(text: str, time: Time, before: str, listed: bool) -> bool:
    written = text[time.start : time.end]
    if _READING_AFTER.match(text, time.end) or _METRES.fullmatch(written):
        return False
    if ":" in written:
        is_length = not time.is_range and _LENGTH_BEFORE.search(before)
        return not (is_length or _SHORT_CLOCK.fullmatch(written) or _READING_BEFORE.search(before))
    if text.startswith(" mark", time.end):
        return True
    if _DECADE.fullmatch(written) and (
        len(written) > 3 or _DECADE_BEFORE.search(before) or _DECADE_AFTER.match(text, time.end)
    ):
        return False
    if _OPEN_BEFORE.search(before):
        return True
    if _LENGTH_BEFORE.search(before) or _LENGTH_AFTER.match(text, time.end):
        return False
    if listed or time.is_range or _POINTS_AT.search(before) or _POINTED_AT.match(text, time.end):
        return True
    # "3.5s" is how stamps are written, and "3 seconds" how lengths are.
    return written[-2].isdigit() and not _OFFSET_AFTER.match(text, time.end)


def _is_open(text: str, time: Time, before: str) -> bool:
    """Return whether a time is one end of a range whose other end only the media could give."""
    return bool(_OPEN_BEFORE.search(before) or _OPEN_AFTER.match(text, time.end))


def _restates(text: str, time: Time, earlier: list[Time]) -> bool:
    """Return whether a time only gives the length of the last one, as in "0:02-0:04 (2 s)"."""
    return bool(
        earlier and not time.is_range and _ASIDE.fullmatch(text, earlier[-1].end, time.start)
    )


def _field_times(value: str) -> tuple[list[Time], bool]:
    """Return a field's times, and whether it has numbers that are neither times nor lengths."""
    times: list[Time] = []
    stray: Time | None = None
    lengths = False
    for time in scan_times(value):
        before = value[max(0, time.start - _CONTEXT) : time.start]
        if time.bare and (
            _FIELD_WORD_BEFORE.search(before)
            or _FIELD_WORD_AFTER.match(value, time.end)
            or value.startswith((" (frame", "/"), time.end)
            or (stray and _LISTED.fullmatch(value, stray.end, time.start))
        ):
            stray = time
        elif _is_open(value, time, before) or _is_open_in_field(value, time, before):
            end = min(len(value), time.end + _CONTEXT)
            times.append(time._replace(start=time.start - len(before), end=end, span=None))
        elif _restates(value, time, times) or _is_length_in_field(value, time, before):
            lengths = True
        else:
            times.append(time)
    return times, stray is not None or (not lengths and any(map(str.isdigit, value)))


def _is_open_in_field(value: str, time: Time, before: str) -> bool:
    if _FIELD_OPEN_AFTER.match(value, time.end):
        return True
    return not time.is_range and bool(_FIELD_OPEN_BEFORE.search(before))


def _is_length_in_field(value: str, time: Time, before: str) -> bool:
    if time.is_range or value.startswith(" mark", time.end):
        return False
    return bool(_LENGTH_BEFORE.search(before) or _LENGTH_AFTER.match(value, time.end))


def _cites_everything(value: str, whole: re.Match[str], times: list[Time]) -> bool:
    """Return whether a word such as "throughout" cites the whole clip.

    It does not in "no sound throughout", or where a range says which stretch is meant.
    """
    if _NEGATION.search(value):
        return False
    if not times:
        return True
    between = value[whole.end() : times[0].start].strip(" ,:([")
    return whole.end() <= times[0].start and between not in ("", "from")
