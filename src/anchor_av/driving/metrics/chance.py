"""The chance level of grounding: a model's own points, scored on frames of other scenes.

A point counts within a generous reach, and elements crowd the middle of the picture, so a model
that knows where things usually are finds many of them without looking.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from anchor_av.core.geometry import Size
from anchor_av.driving.records import Sighting

# A small run pairs each frame with several others, to reach this many pairs.
_FEWEST_PAIRS = 200


@dataclass(frozen=True)
class Pointing:
    """What a model pointed at in one frame."""

    scene: str
    size: Size
    sightings: Sequence[Sighting]

    def scaled_to(self, size: Size) -> list[Sighting]:
        across, down = size[0] / self.size[0], size[1] / self.size[1]
        return [
            seen.model_copy(update={"point": (seen.point[0] * across, seen.point[1] * down)})
            if seen.point
            else seen
            for seen in self.sightings
        ]


def borrowed_points(replies: Mapping[str, Pointing]) -> Iterator[tuple[str, list[list[Sighting]]]]:
    """For each frame, the sightings of replies to other scenes. None if there is only one scene."""
    by_scene = sorted(replies, key=lambda name: (replies[name].scene, name))
    places: dict[str, list[int]] = {}
    for place, name in enumerate(by_scene):
        places.setdefault(replies[name].scene, []).append(place)
    if len(places) < 2:
        return
    chance = Random(0)
    most = len(replies) - max(map(len, places.values()))
    draws = min(math.ceil(_FEWEST_PAIRS / len(replies)), most)
    for name in by_scene:
        own = places[replies[name].scene]
        drawn = chance.sample(range(len(replies) - len(own)), draws)
        others = (replies[by_scene[n if n < own[0] else n + len(own)]] for n in drawn)
        yield name, [other.scaled_to(replies[name].size) for other in others]
