"""Where the contents of a cited box have gone in the other frames of its span.

A reply gives a box for one moment. Whatever has moved since lies in pixels that have changed, so
the mask grows by each changed area that could be the object. It errs towards masking too much.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from anchor_av.core.items import Xyxy
from anchor_av.media.painting import box_slices
from anchor_av.media.pictures import Pixels

# Frames are compared at this size.
SIDE = 160
# A pixel has changed if a channel differs by more than this, which compression alone rarely does.
_CHANGED = 24
_LEVELS = 8
# An area could be the object if it holds this share of the colours that have left the box.
_LIKENESS = 0.1


def escapes(boxes: Iterable[Xyxy], then: Pixels, now: Pixels) -> Iterator[Xyxy]:
    """Yield the areas of the frame `now` that may hold what `boxes` held in the frame `then`.

    They are the changed areas that reach out of a box, or that have the colours which left it.
    """
    changed = np.abs(now.astype(np.int16) - then).max(axis=2) > _CHANGED
    labels, count = ndimage.label(ndimage.maximum_filter(changed, 3))
    before, after = _colours(then), _colours(now)
    held = np.bincount(
        (labels[changed] - 1) * _LEVELS**3 + after[changed], minlength=count * _LEVELS**3
    ).reshape(count, _LEVELS**3)
    sizes = np.bincount(labels.ravel())[1:]
    chosen = np.zeros(count, bool)
    for box in boxes:
        inside = box_slices(box, now.shape)
        if not changed[inside].any():
            continue
        was, has = (
            np.bincount(colours[inside][changed[inside]], minlength=_LEVELS**3)
            for colours in (before, after)
        )
        gone = np.maximum(was - has, 0)
        # A colour near the edge of one level can turn up in the next.
        like = ndimage.maximum_filter(gone.reshape((_LEVELS,) * 3), 3).ravel()
        resembles = np.minimum(held, like).sum(axis=1) > _LIKENESS * gone.sum()
        within = np.bincount(labels[inside].ravel(), minlength=count + 1)[1:]
        chosen |= (resembles | (within > 0)) & (within < sizes)
    height, width = changed.shape
    for wanted, (rows, columns) in zip(chosen, ndimage.find_objects(labels), strict=True):
        if wanted:
            yield (
                columns.start / width,
                rows.start / height,
                columns.stop / width,
                rows.stop / height,
            )


def _colours(pixels: Pixels) -> NDArray[np.int_]:
    """Each pixel's colour as one of `_LEVELS` cubed."""
    return np.asarray((pixels // (256 // _LEVELS)).astype(int) @ (_LEVELS**2, _LEVELS, 1))
