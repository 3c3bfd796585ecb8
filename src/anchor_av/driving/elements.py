"""The order of a frame's elements, and the pixels that each covers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from anchor_av.driving.records import Element

_UNRANKED = 99


def by_rank(elements: Sequence[Element]) -> list[int]:
    """Their places in the list, most important first. Ties keep the order of the file."""
    ranks = [_UNRANKED if element.rank is None else element.rank for element in elements]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def mask_pixels(element: Element) -> NDArray[np.int64]:
    """The x and y of each pixel of its mask, if it has one, as rows.

    They come straight from the runs: a distant light is a hundred of three million pixels.
    """
    if element.mask is None:
        return np.empty((0, 2), np.int64)
    counts = np.array(element.mask.counts, np.int64)
    lengths = counts[1::2]
    background_before = np.cumsum(counts[::2])[: len(lengths)]
    indices = np.arange(lengths.sum()) + np.repeat(background_before, lengths)
    return np.column_stack(np.divmod(indices, element.mask.size[1]))
