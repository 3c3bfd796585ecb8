"""What detectors and trackers do, without torch. Boxes and points are in 0..1 of the picture."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from anchor_av.core.geometry import Point
from anchor_av.core.items import Xyxy

Picture = NDArray[np.uint8]
Mask = NDArray[np.bool_]

# An island below this share of the largest one is a stray, and would stretch the box.
_SMALLEST_ISLAND = 0.05


class Found(NamedTuple):
    xyxy: Xyxy
    score: float


class Network(Protocol):
    """Weights are loaded on first use, by one thread at a time. Raises only `CallError`."""

    # Everything besides the input that can change a result, as JSON values.
    identity: Mapping[str, Any]

    def close(self) -> None:
        """Free the weights. A later call takes them up again."""


class Detector(Network, Protocol):
    def knows(self, name: str) -> bool:
        """Whether it can look for this at all."""

    def detect(self, picture: Picture, name: str) -> list[Found]:
        """Each such object that it is sure enough of, the surest first."""


class Tracker(Network, Protocol):
    def follow(self, pictures: Sequence[Picture], start: int, prompt: Xyxy | Point) -> list[Mask]:
        """In each picture, the object that a box or a click marks in `pictures[start]`.

        A mask is empty where the object is not to be seen.
        """


def box_around(mask: Mask) -> Xyxy | None:
    """The box that holds a mask, strays apart. None if it is empty."""
    islands, count = ndimage.label(mask)
    if not count:
        return None
    sizes = np.bincount(islands.ravel())[1:]
    kept = np.isin(islands, 1 + np.flatnonzero(sizes >= _SMALLEST_ISLAND * sizes.max()))
    rows, columns = np.flatnonzero(kept.any(axis=1)), np.flatnonzero(kept.any(axis=0))
    height, width = mask.shape
    return (
        int(columns[0]) / width,
        int(rows[0]) / height,
        int(columns[-1] + 1) / width,
        int(rows[-1] + 1) / height,
    )
