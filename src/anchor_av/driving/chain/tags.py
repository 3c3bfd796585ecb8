"""Finds the chain's tags in a reply, in one pass, however they are nested or left open."""

import re
from collections.abc import Iterator
from typing import NamedTuple

BLOCK = "obj"
BLOCK_FIELDS = ("point", "rank", "location", "intention", "state", "content", "implication")
_FRAME_FIELDS = (
    "ego_state", "context", "events", "has_objects", "n_objects", "reason", "final_plan", "motion",
    "traj",
)  # fmt: skip
_TAG = re.compile(
    rf"<\s*+(?P<closes>/?)\s*+(?P<name>{'|'.join([*_FRAME_FIELDS, *BLOCK_FIELDS, BLOCK])})\b"
    r"(?P<rest>[^<>]*+)>",
    re.IGNORECASE | re.ASCII,
)


class Field(NamedTuple):
    """What one tag holds. The edges of a block are fields too, named `obj` and `/obj`."""

    name: str
    text: str
    # Whether it had its own closing tag.
    closed: bool


def find_fields(text: str) -> Iterator[Field]:
    """A closed field holds all up to its closing tag, other tags included, as text.

    One left open ends at the next tag. If there is none the reply was cut off within it, and only
    a trajectory is kept, since its brackets show which pairs are whole.
    """
    tags = list(_TAG.finditer(text))
    namesakes = _next_of_same_name(tags)
    index = 0
    while index < len(tags):
        tag, partner = tags[index], namesakes[index]
        name = tag["name"].lower()
        index += 1
        if name == BLOCK:
            yield Field(tag["closes"] + name, tag["rest"], closed=False)
        elif tag["closes"]:
            continue
        elif partner is not None and tags[partner]["closes"]:
            yield Field(name, text[tag.end() : tags[partner].start()], closed=True)
            index = partner + 1
        elif index < len(tags):
            yield Field(name, text[tag.end() : tags[index].start()], closed=False)
        elif name == "traj":
            yield Field(name, text[tag.end() :], closed=False)


def _next_of_same_name(tags: list[re.Match[str]]) -> list[int | None]:
    following: list[int | None] = [None] * len(tags)
    latest: dict[str, int] = {}
    for index, tag in enumerate(tags):
        name = tag["name"].lower()
        if name in latest:
            following[latest[name]] = index
        latest[name] = index
    return following
