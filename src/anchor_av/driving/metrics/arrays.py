"""A caller's trajectories as arrays, checked. Lists and arrays are both taken, ragged or not."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.errors import AnchorError

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
# Lists, tuples or arrays, nested as deep as the argument needs.
Nested = Sequence[Any] | NDArray[Any]


class ArrayError(AnchorError, ValueError):
    """An argument has the wrong shape, or a value that cannot be scored."""


def finite(values: Nested, name: str) -> Floats:
    """A regular array in which every value is a number."""
    try:
        array = _regular(values)
    except (TypeError, ValueError, OverflowError):
        raise ArrayError(f"`{name}` must hold only numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ArrayError(f"`{name}` holds NaN or infinity at {place}. Replace or drop it.")
    return array


def lengths(rows: Nested, name: str, shape: str) -> Numbers:
    try:
        return np.fromiter(map(len, rows), np.intp, len(rows))
    except TypeError:
        raise ArrayError(f"`{name}` must be {shape}.") from None


def joined(rows: Nested) -> Nested:
    """One level of nesting less."""
    if isinstance(rows, np.ndarray) and rows.ndim > 1:
        return rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:])
    return list(chain.from_iterable(rows))


def joined_points(trajectories: Nested, name: str) -> Floats:
    """The points of trajectories of any lengths, one after another, as rows of x and y."""
    try:
        if isinstance(trajectories, list) and isinstance(trajectories[0], np.ndarray):
            points = np.concatenate([one for one in trajectories if len(one)], dtype=float)
        else:
            points = _regular(joined(trajectories))
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ArrayError(f"Each trajectory in `{name}` must be a list of [x, y] points.")
    return points


def _regular(values: Nested) -> Floats:
    """As `np.asarray`, which takes several times as long over millions of short lists."""
    shape: list[int] = []
    rows: Any = [values]
    while isinstance(rows[0], list | tuple) and rows[0]:
        if set(map(len, rows)) != {len(rows[0])}:
            raise ValueError("The rows differ in length.")
        shape.append(len(rows[0]))
        if isinstance(rows[0][0], float | int):
            flat = np.fromiter(chain.from_iterable(rows), float, len(rows) * shape[-1])
            return flat.reshape(shape)
        rows = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    return np.asarray(values, float)
