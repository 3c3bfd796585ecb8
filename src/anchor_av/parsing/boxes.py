"""Reading boxes and points from text, each with its time and its label."""

import re
from typing import NamedTuple

from anchor_av.parsing.times import Time, is_not_applicable, scan_times
from anchor_av.parsing.trace import TraceBox

_NUMBER = r"-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})"
_NAMED = rf"(?:\"?[xy](?:[12]|_?min|_?max)?\"? ?[=:] ?)?{_NUMBER}"
_PAIR = rf"[\[(] ?{_NAMED}, ?{_NAMED} ?[\])]"
_FOUR = rf"{_NAMED}(?:, ?{_NAMED}){{3}}"
_CORNERS = rf"{_PAIR}(?:, ?| to | ?- ?)?{_PAIR}"
_GROUP = re.compile(
    rf"{_CORNERS}|\[[^\[\]]*+\]|\((?:[-\d., ]++|{_FOUR})\)"
    rf"|(?<![\w.:\[(-])(?<!\d,)(?<!\d, ){_FOUR}(?![\w%]|[.,] ?\d)"
)
_COORDINATES = re.compile(
    rf"[\[( ]*+{_NAMED}"
    rf"(?:[\])]?(?: to | ?- ?(?=[\[(])|[, ]*+)[\[(]?(?<![\d.]){_NAMED}){{1,3}}[\]) ]*+"
)
_VALUE = re.compile(rf"(?<![a-z\d]){_NUMBER}")
_PLAIN = re.compile(
    rf"\[({_NUMBER}), ({_NUMBER}), ({_NUMBER}), ({_NUMBER})\] at (\d{{1,6}}(?:\.\d{{1,6}})?)s"
)
_IN_PROSE = re.compile(rf"[\[(] ?{_FOUR} ?[\])]")
_AT = re.compile(r"(?:\bat|@|\bt ?=|\b(?:time(?:stamp)?|seconds)\"? ?[:=]) ?$", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:at|and|for|around|label|time(?:stamp)?|seconds|b?box(?:_2d)?)\b|\bt ?=|<[^<>]*>"
    r"|[@:=,;()\[\]{}\"“”`]| [-–—] ",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"(?:no|not|nothing)\b", re.IGNORECASE)


class Boxes(NamedTuple):
    """The boxes that a Box field cites, and the text of those that could not be read."""

    boxes: tuple[TraceBox, ...] = ()
    unreadable: tuple[str, ...] = ()


def read_boxes(value: str) -> Boxes:
    """Return the boxes in a Box field.

    >>> read_boxes("dog [1, 2, 3, 4] at 0:05").boxes
    (TraceBox(numbers=(1.0, 2.0, 3.0, 4.0), seconds=5.0, label='dog'),)
    """
    value = value.strip()
    if plain := _PLAIN.fullmatch(value):
        *numbers, seconds = map(float, plain.groups())
        return Boxes((TraceBox(tuple(numbers), seconds),))
    if is_not_applicable(value) or value == "[]":
        return Boxes()
    boxes: list[TraceBox] = []
    unreadable: list[str] = []
    for part in re.split(r"[;\n]", value):
        if groups := [
            group for group in _GROUP.finditer(part) if _looks_like_coordinates(group[0])
        ]:
            found = _read_groups(part, groups)
            boxes += found.boxes
            unreadable += found.unreadable
    if not boxes and not unreadable and not _DECLINED.match(value):
        unreadable.append(value)
    return Boxes(tuple(dict.fromkeys(boxes)), tuple(unreadable))


def boxes_in_prose(text: str) -> tuple[TraceBox, ...]:
    """Return the boxes that prose gives as four numbers in brackets.

    Two numbers could be a range as well as a point, so they are not read.
    """
    if "," not in text or not (groups := list(_IN_PROSE.finditer(text))):
        return ()
    return tuple(TraceBox(box.numbers, box.seconds) for box in _read_groups(text, groups).boxes)


def _looks_like_coordinates(group: str) -> bool:
    """Return whether a bracket is meant as coordinates, unlike "[dog]" or "[2.9s]"."""
    if "," not in group and len(_VALUE.findall(group)) < 4:
        return False
    return not re.search(r"\d(?: ?s\b|:\d)", group)


def _read_groups(text: str, groups: list[re.Match[str]]) -> Boxes:
    edges = [0, *(edge for group in groups for edge in group.span()), len(text)]
    gaps = [_read_gap(text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    times, labels = [gap[0] for gap in gaps], [gap[1] for gap in gaps]
    # A line that opens with a time or a label puts each before its box; any other, after it.
    owned = _fill_times(times[:-1]) if times[0] else _fill_times(times[:0:-1])[::-1]
    labels = labels[:-1] if labels[0] else labels[1:]
    boxes: list[TraceBox] = []
    unreadable: list[str] = []
    for group, own_times, label in zip(groups, owned, labels, strict=True):
        numbers = _numbers(group[0])
        if numbers is None:
            unreadable.append(group[0])
        elif not own_times:
            boxes.append(TraceBox(numbers, None, label))
        elif (span := own_times.span) is None:
            unreadable.append(group[0])
        else:
            boxes.append(TraceBox(numbers, span[0] if span[0] == span[1] else None, label))
    return Boxes(tuple(boxes), tuple(unreadable))


def _fill_times(times: list[Time | None]) -> list[Time | None]:
    """Fill each missing time with the one before it, as "at 2s: [...] and [...]" needs."""
    spread: list[Time | None] = []
    for time in times:
        spread.append(time or (spread[-1] if spread else None))
    return spread


def _read_gap(gap: str) -> tuple[Time | None, str]:
    """Return the time and the label in the words between boxes."""
    found = None
    for time in scan_times(gap):
        if not time.bare or _AT.search(gap[max(0, time.start - 16) : time.start]):
            found, gap = time, f"{gap[: time.start]} {gap[time.end :]}"
            break
    return found, " ".join(_FILLER.sub(" ", gap).split()).strip(" .*<>-–—")


def _numbers(group: str) -> tuple[float, ...] | None:
    if len(group) > 200 or not _COORDINATES.fullmatch(group):
        return None
    numbers = tuple(map(float, _VALUE.findall(group)))
    if re.findall("[xy]", group) == ["x", "x", "y", "y"]:
        # Named by axis, which no convention orders them by.
        numbers = numbers[::2] + numbers[1::2]
    return numbers if len(numbers) in (2, 4) else None
