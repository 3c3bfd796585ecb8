"""Convert masks between run lengths and pixels, and order a frame's elements."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from anchor_av.driving.records import Element, ElementMask, Xywh

_UNRANKED = 99


def to_pixels(mask: ElementMask) -> NDArray[np.bool_]:
    """Return an array of shape (height, width) that is true on the mask."""
    width, height = mask.size
    inside = np.arange(len(mask.counts)) % 2 == 1
    return np.repeat(inside, mask.counts).reshape(width, height).T


def from_pixels(pixels: NDArray[np.generic]) -> ElementMask | None:
    """Return the mask of what is not zero in an array of shape (height, width).

    None if nothing is.
    """
    height, width = pixels.shape
    down_columns = np.asarray(pixels, dtype=bool).ravel(order="F")
    if not down_columns.any():
        return None
    changes = np.flatnonzero(down_columns[1:] != down_columns[:-1]) + 1
    counts = np.diff(changes, prepend=0, append=down_columns.size).tolist()
    return ElementMask(
        size=(width, height), counts=(0, *counts) if down_columns[0] else tuple(counts)
    )


def box_of(mask: ElementMask) -> Xywh:
    """Return the smallest box that holds every pixel.

    A single pixel has a width and a height of 1.
    """
    height = mask.size[1]
    lengths = np.array(mask.counts[1::2])
    ends = np.cumsum(mask.counts)[1::2][lengths > 0]
    first_x, first_y = np.divmod(ends - lengths[lengths > 0], height)
    last_x, last_y = np.divmod(ends - 1, height)
    # A run that goes on into the next column touches both the bottom and the top.
    top, bottom = (0, height - 1) if (first_x < last_x).any() else (first_y.min(), last_y.max())
    left, right = first_x[0], last_x[-1]
    return float(left), float(top), float(right - left + 1), float(bottom - top + 1)


def by_rank(elements: Sequence[Element]) -> list[int]:
    """Return the elements' indices, most important first. Ties keep the order of the file."""
    ranks = [_UNRANKED if element.rank is None else element.rank for element in elements]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def mask_pixels(element: Element) -> NDArray[np.int64]:
    """Return the x and y of each pixel of its mask, if it has one, as rows.

    They come straight from the runs: a distant light is a hundred of three million pixels.
    """
    if element.mask is None:
        return np.empty((0, 2), np.int64)
    counts = np.array(element.mask.counts, np.int64)
    lengths = counts[1::2]
    background_before = np.cumsum(counts[::2])[: len(lengths)]
    indices = np.arange(lengths.sum()) + np.repeat(background_before, lengths)
    return np.column_stack(np.divmod(indices, element.mask.size[1]))
