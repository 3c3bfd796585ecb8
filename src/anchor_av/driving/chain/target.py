"""Build the reference chain from a frame's labels, and split its text where the loss weight
changes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from anchor_av.core.geometry import Point, Size
from anchor_av.driving.chain.prompt import write_point
from anchor_av.driving.data.masks import by_rank, mask_pixels
from anchor_av.driving.motion import ego_state, format_positions, motion_of, waypoints_of
from anchor_av.driving.records import Annotation, Chain, Element, Sample, Sighting, Style
from anchor_av.driving.vocabulary import ATTRIBUTES, CONTEXT, UNKNOWN, attributes_of, fine_type

_NAMED = {"lt": "<", "gt": ">", "amp": "&"}
_LOOKS_ESCAPED = re.compile(r"&(?=lt|gt|amp|#)")
# The last semicolon of a context value is stripped as a separator, so it may be missing.
_ENTITY = re.compile(r"&(?:(lt|gt|amp)|#([0-9]{1,4}))(?:;|\Z)")
# Some models open their thinking with this in place of `<`.
_OTHER_BRACKET = "◁"

Part = Literal["drive", "perceive", "attribute"]


def one_line(text: str | None) -> str | None:
    """Return the text on one line, or None if it is blank."""
    return " ".join((text or "").split()) or None


def escape(text: str, separators: str = "") -> str:
    """Escape what would be read as a tag or a separator. Ordinary text is left alone.

    >>> escape("gap < 2 m & closing")
    'gap &lt; 2 m & closing'
    """
    table = {ord(mark): f"&#{ord(mark)};" for mark in separators + _OTHER_BRACKET}
    table[ord("<")] = "&lt;"
    return "&amp;".join(piece.translate(table) for piece in _LOOKS_ESCAPED.split(text))


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda found: _NAMED[found[1]] if found[1] else chr(int(found[2])), text)


@dataclass(frozen=True)
class TargetPart:
    """A stretch of the target that has one weight."""

    text: str
    field: str
    # The label as it was before escaping, for a field of free text.
    value: str | None = None
    # Its place in `Chain.waypoints`, from 0: the position at `waypoint + 1` seconds.
    waypoint: int | None = None
    # True from `<traj>` on.
    in_trajectory: bool = False


def reference_chain(sample: Sample, rng: np.random.Generator | None = None) -> Chain:
    """Return the chain that a frame's labels give. A field without a label or a future is None.

    With `rng`, each point is a random pixel of the mask; without, the one nearest its centroid.
    """
    frame, motion = sample.frame, motion_of(sample.frame)
    driven = Chain(
        ego_state=ego_state(frame),
        motion=str(motion) if motion else None,
        waypoints=waypoints_of(frame),
    )
    if sample.annotation is None:
        return driven
    return driven.model_copy(update=_annotated_fields(sample.annotation, rng))


def segments(chain: Chain, style: Style, size: Size, part: Part = "drive") -> list[TargetPart]:
    """Split the target text into parts. A field that is None is left out with its tags.

    `perceive` is the target of Stage I. `attribute` answers a question about the first sighting.
    """
    if part == "attribute":
        return list(_sighting(chain.sightings[0], style, size, explained=False))
    reasons, drives = style.chain != "trajectory", part == "drive"
    found: list[TargetPart] = []
    if reasons and drives:
        found += _text("ego_state", chain.ego_state)
    if reasons:
        found += _scene(chain)
    if style.chain == "grounded":
        found += _sightings(chain, style, size, explained=drives)
    if reasons and drives:
        found += _text("reason", chain.reason)
        found += _text("final_plan", chain.plan)
        found += _text("motion", chain.motion)
    if drives and chain.waypoints:
        found += _trajectory(chain.waypoints)
    return found


def _annotated_fields(annotation: Annotation, rng: np.random.Generator | None) -> dict[str, object]:
    elements = [annotation.elements[index] for index in by_rank(annotation.elements)]
    return {
        "context": {name: one_line(annotation.context.get(name)) or UNKNOWN for name in CONTEXT},
        "events": tuple(dict.fromkeys(filter(None, map(one_line, annotation.events)))),
        "has_objects": bool(elements),
        "sightings": tuple(_sighting_of(one, place, rng) for place, one in enumerate(elements, 1)),
        "count": len(elements) or None,
        "reason": one_line(annotation.reason),
        "plan": one_line(annotation.plan),
    }


def _sighting_of(element: Element, place: int, rng: np.random.Generator | None) -> Sighting:
    return Sighting(
        type=fine_type(element.type),
        point=_point(element, rng),
        rank=place if element.rank is None else element.rank,
        implication=one_line(element.implication),
        **{name: one_line(getattr(element, name)) for name in attributes_of(element.type)},
    )


def _point(element: Element, rng: np.random.Generator | None) -> Point:
    pixels = mask_pixels(element)
    if not len(pixels):
        x, y, width, height = element.box
        return x + width / 2, y + height / 2
    if rng is None:
        # The centroid itself can lie off the mask, as it does for a ring.
        x, y = pixels[((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    else:
        x, y = pixels[rng.integers(len(pixels))]
    return float(x), float(y)


def _tagged(tag: str, inside: TargetPart) -> list[TargetPart]:
    return [TargetPart(f"<{tag}>", "struct"), inside, TargetPart(f"</{tag}>", "struct")]


def _text(tag: str, value: str | None) -> list[TargetPart]:
    return _tagged(tag, TargetPart(escape(value), tag, value)) if value else []


def _scene(chain: Chain) -> Iterator[TargetPart]:
    if chain.context:
        pairs = (f"{name}={escape(value, ';,|=:')}" for name, value in chain.context.items())
        yield from _tagged("context", TargetPart(";".join(pairs), "context"))
    if chain.events is not None:
        names = ",".join(escape(name, ",;") for name in chain.events)
        yield from _tagged("events", TargetPart(names or "none", "events"))


def _sightings(chain: Chain, style: Style, size: Size, *, explained: bool) -> Iterator[TargetPart]:
    if chain.has_objects is not None:
        yield from _tagged(
            "has_objects", TargetPart("yes" if chain.has_objects else "no", "presence")
        )
    for sighting in chain.sightings:
        yield from _sighting(sighting, style, size, explained=explained)
    if chain.count is not None:
        yield from _tagged("n_objects", TargetPart(str(chain.count), "count"))


def _sighting(
    sighting: Sighting, style: Style, size: Size, *, explained: bool
) -> Iterator[TargetPart]:
    yield TargetPart("<obj type=", "obj_open")
    yield TargetPart(fine_type(sighting.type), "type")
    yield TargetPart(">", "struct")
    if sighting.point is not None:
        yield from _tagged("point", TargetPart(write_point(sighting.point, style, size), "point"))
    if sighting.rank is not None:
        yield from _tagged("rank", TargetPart(str(sighting.rank), "rank"))
    for name in ATTRIBUTES:
        yield from _text(name, getattr(sighting, name))
    if explained:
        yield from _text("implication", sighting.implication)
    yield TargetPart("</obj>", "struct")


def _trajectory(waypoints: tuple[Point, ...]) -> Iterator[TargetPart]:
    yield TargetPart("<traj>", "struct", in_trajectory=True)
    for index, point in enumerate(waypoints):
        text = (", " if index else "") + format_positions([point])
        yield TargetPart(text, "traj", waypoint=index, in_trajectory=True)
    yield TargetPart("</traj>", "struct", in_trajectory=True)
