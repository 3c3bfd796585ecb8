"""From a video to its scenes: cuts, then neighbouring shots of like colours joined.

The paper merged by a learned likeness, with code and thresholds that are not published. Colours
need no model, and shots from one place under one light share them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anchor_av.building.questions.records import Film, Recipe, Scene
from anchor_av.core.spans import Span
from anchor_av.media.footage import Footage, Reel, Stretch
from anchor_av.media.pictures import decode_picture
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.scenes import scene_cuts

_SAMPLED_AT = (0.1, 0.5, 0.9)
_SAMPLE_SIDE = 96
_LEVELS = 8


def find_scenes(film: Film, recipe: Recipe, footage: Footage) -> Film:
    """The film with scenes that cover it end to end. Raises `MediaError` if it is no video."""
    path = Path(film.media)
    reel, duration = Reel(path, content_digest(path), _SAMPLE_SIDE), probe(path).duration
    # The detector leaves the last shot as short as it is.
    cuts = [
        cut
        for cut in scene_cuts(path, reel.digest, recipe.min_scene_seconds)
        if 0 < cut <= duration - recipe.min_scene_seconds
    ]
    shots = list(pairwise([0.0, *cuts, duration]))
    merged = _merged(shots, [_colours(reel, shot, footage) for shot in shots], recipe)
    spans = [part for span in merged for part in _divided(span, recipe.max_scene_seconds)]
    scenes = (
        Scene(
            video=film.id,
            media=film.media,
            number=number,
            scenes_in_video=len(spans),
            start=start,
            end=end,
            cuts=tuple(cut for cut in cuts if start < cut < end),
        )
        for number, (start, end) in enumerate(spans)
    )
    return film.model_copy(update={"scenes": tuple(scenes)})


def _colours(reel: Reel, shot: Span, footage: Footage) -> NDArray[np.float64]:
    """The share of the shot's pixels in each cell of a coarse colour cube."""
    moments = tuple(shot[0] + share * (shot[1] - shot[0]) for share in _SAMPLED_AT)
    stills = footage.stills(reel, Stretch(shot, moments))
    pixels = np.concatenate([decode_picture(still.jpeg).reshape(-1, 3) for still in stills])
    cells = (pixels // (256 // _LEVELS)) @ np.array([_LEVELS**2, _LEVELS, 1])
    return np.bincount(cells, minlength=_LEVELS**3) / len(cells)


def _merged(
    shots: Sequence[Span], colours: Sequence[NDArray[np.float64]], recipe: Recipe
) -> list[Span]:
    scenes = [shots[0]]
    for shot, (before, own) in zip(shots[1:], pairwise(colours), strict=True):
        alike = round(float(np.minimum(before, own).sum()), 6) > recipe.merge_similarity
        if alike and shot[1] - scenes[-1][0] <= recipe.max_scene_seconds:
            scenes[-1] = (scenes[-1][0], shot[1])
        else:
            scenes.append(shot)
    return scenes


def _divided(span: Span, longest: float) -> Iterator[Span]:
    """One caption cannot hold an hour without a cut."""
    start, end = span
    parts = math.ceil((end - start) / longest)
    inner = (round(start + index * (end - start) / parts, 3) for index in range(1, parts))
    return pairwise([start, *inner, end])
