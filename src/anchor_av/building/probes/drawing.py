"""The pictures of a scene."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from anchor_av.building.probes.scene import SIZE, Colour, Look, Scene, Shape
from anchor_av.media.pictures import Pixels

_PALETTE: dict[Colour, tuple[int, int, int]] = {
    "red": (224, 40, 44),
    "yellow": (252, 208, 16),
    "green": (36, 168, 72),
    "blue": (32, 100, 228),
    "purple": (140, 56, 196),
}
# Grey, so that no colour named in a question can describe the background.
_BACKGROUND = 238
# Pillow draws hard edges, so outlines are drawn this many times larger and then averaged.
_OVERSAMPLING = 4
_STAR_WAIST = 0.46
_CROSS_ARM = 0.37


def pictures(scene: Scene) -> Iterator[Pixels]:
    for shot in scene.shots:
        for frame in shot.frames:
            picture = np.full((SIZE[1], SIZE[0], 3), _BACKGROUND, np.uint8)
            for actor in shot.actors:
                x, y = actor.corner(frame)
                picture[y : y + actor.side, x : x + actor.side] = _sprite(actor.look, actor.side)
            yield picture


@cache
def _sprite(look: Look, side: int) -> Pixels:
    large = side * _OVERSAMPLING
    points = _outline(look.shape)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) * large
    sprite = Image.new("RGB", (large, large), (_BACKGROUND,) * 3)
    ImageDraw.Draw(sprite).polygon(points.ravel().tolist(), fill=_PALETTE[look.colour])
    return np.array(sprite.reduce(_OVERSAMPLING))


def _outline(shape: Shape) -> NDArray[np.float64]:
    """A shape's corners as rows of x and y, at any scale."""
    if shape == "cross":
        arm = _CROSS_ARM
        quarter = np.array([-arm - 1j, arm - 1j, arm - arm * 1j])
        corners = np.concatenate([quarter * 1j**turns for turns in range(4)])
        return np.column_stack([corners.real, corners.imag])
    count = {"circle": 180, "heart": 180, "square": 4, "triangle": 3, "star": 10}[shape]
    angles = 2 * np.pi * (np.arange(count) + (0.5 if shape == "square" else 0)) / count
    if shape == "heart":
        heights = np.cos(np.outer(angles, [1, 2, 3, 4])) @ [-13, 5, 2, 1]
        return np.column_stack([np.sin(angles) ** 3, heights])
    radii = np.resize([1.0, _STAR_WAIST if shape == "star" else 1.0], count)
    return np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])
