"""From 20 positions to the five waypoints that a model writes, and back."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.geometry import Point
from anchor_av.driving.motion import logged_future
from anchor_av.driving.records import FUTURE_STEPS, STEP_SECONDS, Frame

WAYPOINTS = 5
# t = 0.25 ... 5 s
FUTURE_SECONDS = STEP_SECONDS * np.arange(1, FUTURE_STEPS + 1)
_STEPS_APART = FUTURE_STEPS // WAYPOINTS


def waypoints_of(frame: Frame) -> tuple[Point, ...] | None:
    """The logged positions at t = 1 ... 5 s, rounded as written. None without a future."""
    future = logged_future(frame)
    if future is None:
        return None
    return tuple((_rounded(x), _rounded(y)) for x, y in future[_STEPS_APART - 1 :: _STEPS_APART])


def written(points: Iterable[Point]) -> str:
    """Positions as a model reads and writes them.

    >>> written([(5.64, -0.04), (10, 1)])
    '[5.6, 0.0], [10.0, 1.0]'
    """
    return ", ".join(f"[{_rounded(x):.1f}, {_rounded(y):.1f}]" for x, y in points)


def upsample(waypoints: Sequence[Point], frame: Frame) -> NDArray[np.float64]:
    """Positions at t = 0.25 ... 5 s, of shape (20, 2), on a curve that never overshoots.

    The last half second of history makes the curve leave the origin at the ego's real speed.
    """
    from scipy.interpolate import PchipInterpolator

    past = frame.past.positions
    history = past[-3:-1] if len(past) >= 3 else ()
    seconds = [*(STEP_SECONDS * np.arange(-len(history), 0)), *range(WAYPOINTS + 1)]
    curve = PchipInterpolator(seconds, [*history, (0.0, 0.0), *waypoints])
    return np.asarray(curve(FUTURE_SECONDS), np.float64)


def _rounded(metres: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(metres, 1) + 0.0
