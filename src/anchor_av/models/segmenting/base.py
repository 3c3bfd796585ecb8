"""What detectors and trackers do, without torch. Boxes and points are in 0..1 of the picture."""

import re
from collections.abc import Iterable, Mapping, Sequence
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
        """Return whether it can look for this at all."""

    def detect(self, picture: Picture, name: str) -> list[Found]:
        """Return each such object that it is sure enough of, the surest first."""


class Tracker(Network, Protocol):
    def follow(self, pictures: Sequence[Picture], start: int, prompt: Xyxy | Point) -> list[Mask]:
        """Return, in each picture, the object that a box or a click marks in `pictures[start]`.

        A mask is empty where the object is not to be seen.
        """


def box_around(mask: Mask) -> Xyxy | None:
    """Return the box that holds a mask, strays apart. None if it is empty."""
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


# Which of a detector's fixed classes a phrase names. No class is better than a wrong one.

_ARTICLE = re.compile(r"^(?:the|an?)\s+", re.IGNORECASE)
# The thing itself is named before any of these: a "man on a horse" is no horse.
_AFTER_THE_HEAD = re.compile(
    r"\s(?:of|on|in|at|by|to|with|without|from|near|next|beside|behind|under|above|over|against"
    r"|inside|that|which|who|is|are|was|has|have|\w+ing (?:an?|the|his|her|its|their))\b|[,(]"
)
# Each word names a kind of the class, never the other way round: not every bird is a parrot.
_KINDS = {
    "person": "man men woman women boy girl child children kid baby people lady cyclist pedestrian",
    "bicycle": "bike",
    "motorcycle": "motorbike",
    "airplane": "aeroplane plane",
    "car": "taxi",
    "truck": "lorry",
    "dog": "puppy",
    "cat": "kitten",
    "bird": "parrot cockatoo pigeon duck seagull owl eagle",
    "couch": "sofa",
    "tv": "television",
    "cell phone": "smartphone",
}
_CLASS_OF = {word: label for label, words in _KINDS.items() for word in words.split()}


def plain_name(phrase: str) -> str:
    """Return a name as a prompt and a label: on one line, without an article."""
    return _ARTICLE.sub("", " ".join(phrase.split())).strip(" .")


def match_label(phrase: str, labels: Iterable[str]) -> str | None:
    """Return the longest label that the phrase's head ends in.

    >>> [match_label(p, ["dog", "hot dog"]) for p in ("white dogs", "a hot dog", "dog collar")]
    ['dog', 'hot dog', None]
    """
    words = _words(_AFTER_THE_HEAD.split(phrase.casefold())[0])
    if not words:
        return None
    known = {tuple(_words(label)): label for label in labels}
    *before, last = words
    singulars = [last, last.removesuffix("s"), re.sub(r"(?<=[sxh])es$", "", last)]
    for first in range(len(words)):
        for noun in singulars:
            if label := known.get((*before[first:], noun)):
                return label
    kinds = (known.get(tuple(_CLASS_OF[noun].split())) for noun in singulars if noun in _CLASS_OF)
    return next(filter(None, kinds), None)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['’]s)?", text.casefold())
