"""Match a model's points to the annotated elements."""

import math
from collections.abc import Sequence

import numpy as np

from anchor_av.core.geometry import Point, Size, pixel_distance
from anchor_av.core.items import Record
from anchor_av.driving.data.masks import by_rank, mask_pixels
from anchor_av.driving.records import PANORAMA, Element, Sighting


class Match(Record):
    """Indices into `Annotation.elements` and `Chain.sightings`, and their distance in pixels."""

    element: int
    sighting: int
    distance: float


class Matcher:
    """A matcher for one frame. It measures each element's distance to each sighting once."""

    def __init__(
        self, elements: Sequence[Element], sightings: Sequence[Sighting], size: Size
    ) -> None:
        points = {index: one.point for index, one in enumerate(sightings) if one.point is not None}
        self._elements, self._size = elements, size
        self._distances = [_distances(element, points) for element in elements]

    def matches(self, reach_factor: float = 1.0) -> tuple[Match, ...]:
        """Match each element, in rank order, to the nearest unused point in reach, of any type."""
        taken: dict[int, Match] = {}
        for index in by_rank(self._elements):
            free = [(d, one) for one, d in self._distances[index].items() if one not in taken]
            distance, sighting = min(free, default=(math.inf, 0))
            if distance <= reach_factor * reach_pixels(self._elements[index], self._size):
                taken[sighting] = Match(element=index, sighting=sighting, distance=distance)
        return tuple(taken.values())


def reach_pixels(element: Element, size: Size) -> float:
    """Return how far a point may be and still be matched: the paper's tau_assign."""
    return _size_aware(element, size, 1.5, 60, 300)


def near_pixels(element: Element, size: Size) -> float:
    """Return how far a matched point may be and still be near: the paper's tau_loc."""
    return _size_aware(element, size, 0.5, 15, 60)


def _size_aware(element: Element, size: Size, diagonals: float, least: int, most: int) -> float:
    scale = size[0] / PANORAMA[0]
    return min(max(diagonals * math.hypot(*element.box[2:]), least * scale), most * scale)


def _distances(element: Element, points: dict[int, Point]) -> dict[int, float]:
    pixels = mask_pixels(element) if points else np.empty((0, 2), np.int64)
    if not len(pixels):
        x, y, width, height = element.box
        corners = (x, y, x + width, y + height)
        return {index: pixel_distance(point, corners, (1, 1)) for index, point in points.items()}
    xs, ys = pixels.T
    return {
        index: 0.0
        if ((xs == round(x)) & (ys == round(y))).any()
        else math.sqrt(((xs - x) ** 2 + (ys - y) ** 2).min())
        for index, (x, y) in points.items()
    }
