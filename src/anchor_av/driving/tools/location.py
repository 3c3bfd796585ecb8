"""The direction of an element, by five fixed regions of the panorama."""

import re

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.geometry import Size
from anchor_av.driving.records import Xywh

DIRECTIONS = ("left", "front left", "front", "front right", "right")

# Each region ends at a distance from the panorama's centre line, given at these heights. All are
# shares of the picture. Below the horizon, the front widens as the ego's lane does.
_HEIGHTS = (0.0, 0.62, 1.0)
_FRONT_ENDS = (0.03, 0.03, 0.10)
_FRONT_SIDE_ENDS = (0.30, 0.30, 0.36)
_CLOSE_SCORES = 0.05
_ROWS = 200
_SIDE = r"(?:left|right)\b(?![\s-]+(?:(?:turn|adjacent|hand|most)[\s-]+)?lanes?\b)"
_PREFIX = re.compile(
    rf"\s*(?:(?:front|ahead)\b(?:[\s-]+{_SIDE})?|{_SIDE}(?:[\s-]+front\b)?)", re.IGNORECASE
)


def direction(box: Xywh, size: Size) -> str:
    """The region that holds most of the box; in a close call, that of its bottom centre.

    >>> direction((1400, 600, 120, 90), (2916, 1079)), direction((0, 600, 90, 90), (2916, 1079))
    ('front', 'left')
    """
    x, y, width, height = (value / size[axis % 2] for axis, value in enumerate(box))
    if width > 0:
        rows = y + height * (np.arange(_ROWS) + 0.5) / _ROWS
        covered = np.diff(np.clip(_borders(rows), x, x + width), axis=0)
        scores = covered.mean(axis=1) / width
        second, best = np.sort(scores)[-2:]
        if round(best - second, 9) > _CLOSE_SCORES:
            return DIRECTIONS[int(scores.argmax())]
    inner = _borders(np.array([y + height]))[1:-1, 0]
    return DIRECTIONS[int(np.searchsorted(inner, x + width / 2))]


def split_location(location: str | None) -> tuple[str, str]:
    """The direction that it opens with, and the lane relation. Either can be empty.

    >>> split_location("front left at the roadside"), split_location("left turn lane")
    (('front left', 'at the roadside'), ('', 'left turn lane'))
    """
    text = location or ""
    end = found.end() if (found := _PREFIX.match(text)) else 0
    return text[:end].strip(), text[end:].strip()


def _borders(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """The six borders from left to right, at each of these heights."""
    front, side = (np.interp(rows, _HEIGHTS, ends) for ends in (_FRONT_ENDS, _FRONT_SIDE_ENDS))
    beyond = np.full_like(front, np.inf)
    return 0.5 + np.stack([-beyond, -side, -front, front, side, beyond])
