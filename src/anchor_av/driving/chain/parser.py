"""Parse a chain from whatever a model wrote.

Tags are found in one pass, however they are nested or left open. The parser never raises, and never
guesses a number.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from anchor_av.core.geometry import Point, Size
from anchor_av.driving.chain.prompt import read_point
from anchor_av.driving.chain.target import one_line, unescape
from anchor_av.driving.motion import WAYPOINTS
from anchor_av.driving.records import Chain, Sighting, Style
from anchor_av.driving.vocabulary import ATTRIBUTES, CONTEXT, EVENTS, fine_type, spelled, words
from anchor_av.parsing.markup import split_thinking

_BLOCK = "obj"
_BLOCK_FIELDS = ("point", "rank", "location", "intention", "state", "content", "implication")
_FRAME_FIELDS = (
    "ego_state", "context", "events", "has_objects", "n_objects", "reason", "final_plan", "motion",
    "traj",
)  # fmt: skip
_TAG = re.compile(
    rf"<\s*+(?P<closes>/?)\s*+(?P<name>{'|'.join([*_FRAME_FIELDS, *_BLOCK_FIELDS, _BLOCK])})\b"
    r"(?P<rest>[^<>]*+)>",
    re.IGNORECASE | re.ASCII,
)

MAX_SIGHTINGS = 100
# No vehicle covers this in 5 s, and no picture is this wide.
MAX_METRES = 1000
_MAX_POINT_UNITS = 100_000

_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[-+]?+[0-9]++)?+"
_PAIR = re.compile(
    rf"(?:x ?[=:] ?)?({_NUMBER})(?: ?m)?(?: ?, ?| )(?:y ?[=:] ?)?({_NUMBER})(?: ?m)?", re.IGNORECASE
)
_SQUARE = re.compile(r"\[([^\[\]]*+)\]")
_ROUND = re.compile(r"\(([^()]*+)\)")
_DIMENSION = re.compile(rf"\b({'|'.join(CONTEXT)})\s*+[=:]", re.IGNORECASE | re.ASCII)
_EVENT = re.compile(r"(?:&#?\w{1,4};|[^,;\n])++")
_TYPE = re.compile(r"type\s*+[=:]\s*+(?:\"([^\"]*+)\"|'([^']*+)'|(.*))", re.IGNORECASE | re.DOTALL)
_WHOLE_NUMBER = re.compile(r"#?(-?[0-9]{1,6})\.?")
_PRESENCE = {"yes": True, "true": True, "no": False, "false": False, "none": False}
# A second one of these, after elements were listed, is the model starting over.
_OPENINGS = ("ego_state", "context", "has_objects")

_Value = TypeVar("_Value")


class _TaggedField(NamedTuple):
    """A tag's name and content. The edges of a block are fields too, named `obj` and `/obj`."""

    name: str
    text: str
    # Whether it had its own closing tag.
    closed: bool


def _find_fields(text: str) -> Iterator[_TaggedField]:
    """Yield the tagged fields of a reply, in order.

    A closed field holds everything up to its closing tag, other tags included, as text.

    One left open ends at the next tag. If there is none the reply was cut off within it, and only
    a trajectory is kept, since its brackets show which pairs are whole.
    """
    tags = list(_TAG.finditer(text))
    next_same_name = _next_of_same_name(tags)
    index = 0
    while index < len(tags):
        tag, partner = tags[index], next_same_name[index]
        name = tag["name"].lower()
        index += 1
        if name == _BLOCK:
            yield _TaggedField(tag["closes"] + name, tag["rest"], closed=False)
        elif tag["closes"]:
            continue
        elif partner is not None and tags[partner]["closes"]:
            yield _TaggedField(name, text[tag.end() : tags[partner].start()], closed=True)
            index = partner + 1
        elif index < len(tags):
            yield _TaggedField(name, text[tag.end() : tags[index].start()], closed=False)
        elif name == "traj":
            yield _TaggedField(name, text[tag.end() :], closed=False)


def parse_chain(text: str, style: Style, size: Size) -> Chain:
    """Parse a reply, with points in pixels of a panorama of `size`. What cannot be read is None.

    Of a field that is written more than once, the first readable one counts.
    """
    fields = list(_find_fields(split_thinking(text)[0]))
    blocks = islice(_blocks(fields), MAX_SIGHTINGS)
    return Chain(
        ego_state=_first(fields, "ego_state", _text),
        context=_first(fields, "context", _context) or {},
        events=_first(fields, "events", _events),
        has_objects=_first(fields, "has_objects", lambda text: _PRESENCE.get(words(text))),
        sightings=tuple(_sighting(block, style, size) for block in blocks),
        count=_first(fields, "n_objects", _whole_number),
        reason=_first(fields, "reason", _text),
        plan=_first(fields, "final_plan", _text),
        motion=_first(fields, "motion", _text),
        waypoints=_first(fields, "traj", _waypoints),
    )


def _next_of_same_name(tags: list[re.Match[str]]) -> list[int | None]:
    following: list[int | None] = [None] * len(tags)
    latest: dict[str, int] = {}
    for index, tag in enumerate(tags):
        name = tag["name"].lower()
        if name in latest:
            following[latest[name]] = index
        latest[name] = index
    return following


def _first(
    fields: Iterable[_TaggedField], name: str, read: Callable[[str], _Value | None]
) -> _Value | None:
    # An open tag may only be a mention in a preamble, so closed ones go first.
    named = sorted((field for field in fields if field.name == name), key=lambda f: not f.closed)
    return next((value for field in named if (value := read(field.text)) is not None), None)


def _blocks(fields: Iterable[_TaggedField]) -> Iterator[list[_TaggedField]]:
    """Yield each closed `<obj>` block: its opening tag, then its fields."""
    block: list[_TaggedField] = []
    opened: set[str] = set()
    listed = False
    for field in fields:
        if field.name == _BLOCK:
            block = [field]
        elif block and field.name in _BLOCK_FIELDS:
            block.append(field)
        elif block and field.name == f"/{_BLOCK}":
            yield block
            block, listed = [], True
        elif field.name in _OPENINGS and field.closed:
            if listed and field.name in opened:
                return
            opened.add(field.name)


def _sighting(block: list[_TaggedField], style: Style, size: Size) -> Sighting:
    named = _TYPE.search(block[0].text)
    point = _first(block, "point", lambda text: _point(text, style))
    return Sighting(
        type=fine_type("".join(named.groups("")) if named else block[0].text),
        point=None if point is None else read_point(point, style, size),
        rank=_first(block, "rank", _whole_number),
        **{name: _first(block, name, _text) for name in (*ATTRIBUTES, "implication")},
    )


def _point(text: str, style: Style) -> Point | None:
    """Parse a point.

    Numbers that are named x and y keep their names, whatever order was asked for.
    """
    point = _pair(text, _MAX_POINT_UNITS)
    named = style.points == "thousandths-yx" and "x" in text.lower()
    return (point[1], point[0]) if point and named else point


def _text(text: str) -> str | None:
    return one_line(unescape(text))


def _context(text: str) -> dict[str, str] | None:
    found: dict[str, str] = {}
    pieces = _DIMENSION.split(text)
    for name, written in zip(map(str.lower, pieces[1::2]), pieces[2::2], strict=True):
        if name not in found and (value := _text(" ".join(written.split()).strip(" ;,|"))):
            found[name] = spelled(value, CONTEXT[name])
    return found or None


def _events(text: str) -> tuple[str, ...]:
    names = dict.fromkeys(filter(None, map(_text, dict.fromkeys(_EVENT.findall(text)))))
    events = (spelled(name, EVENTS) for name in names if words(name) not in ("none", "n a"))
    return tuple(dict.fromkeys(events))


def _whole_number(text: str) -> int | None:
    found = _WHOLE_NUMBER.fullmatch(text.strip())
    return int(found[1]) if found else None


def _pair(text: str, limit: float) -> Point | None:
    found = _PAIR.fullmatch(" ".join(text.replace("\N{MINUS SIGN}", "-").split()).strip("[]() "))
    if found is None:
        return None
    x, y = float(found[1]), float(found[2])
    return (x, y) if max(abs(x), abs(y)) <= limit else None


def _waypoints(text: str) -> tuple[Point, ...] | None:
    """Parse the five waypoints, or return None if any cannot be read.

    Skipping a bad pair would move the later ones a second early.
    """
    for brackets in (_SQUARE, _ROUND):
        pairs = (_pair(one[1], MAX_METRES) for one in islice(brackets.finditer(text), WAYPOINTS))
        if len(points := tuple(filter(None, pairs))) == WAYPOINTS:
            return points
    return None
