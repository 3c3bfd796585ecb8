"""The two views of a frame, as shapes for the page: the panorama, and the road from above."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.ndimage import binary_dilation, find_objects, label

from anchor_av.core.errors import MediaError
from anchor_av.core.geometry import Size
from anchor_av.core.intervals import Floats
from anchor_av.driving.data.panorama import project
from anchor_av.driving.elements import mask_pixels
from anchor_av.driving.records import Sample
from anchor_av.media.pictures import encode_jpeg, read_still

# Both views are drawn in units of about a pixel of the page, whatever the panorama's own size.
_CANVAS_WIDTH = 810
_ABOVE: Size = (240, 300)
_MARGIN = 18
_LEAST_METRES = 16.0
_PICTURE_SIDE = 1620
_MASK_COLOUR, _MASK_OPACITY = np.array([255, 214, 10]), 0.15
# Steps are cut up, so that the one that enters the picture from under the camera is drawn too.
_CUTS = 8
_FARTHEST_UNITS = 10_000


class Track(NamedTuple):
    """Positions on the road from t = 0.25 s. `kind` is its class on the page."""

    kind: str
    title: str
    points: Floats


class Shape(NamedTuple):
    kind: str
    title: str
    # As SVG writes them.
    points: str


@dataclass(frozen=True)
class Above:
    size: Size
    origin: tuple[float, float]
    # Metres ahead, each with its height on the page.
    rungs: list[tuple[str, float]]
    regions: list[Shape]
    lines: list[Shape]
    dots: list[tuple[str, float, float]]
    labels: list[tuple[str, float, float]]


def canvas_of(size: Size) -> Size:
    return _CANVAS_WIDTH, round(_CANVAS_WIDTH * size[1] / size[0])


def on_canvas(pixels: ArrayLike, size: Size) -> Floats:
    scaled = np.asarray(pixels, float) * _CANVAS_WIDTH / size[0]
    return np.asarray(np.clip(scaled, -_FARTHEST_UNITS, _FARTHEST_UNITS).round(1))


def outlined(sample: Sample) -> bytes:
    """The panorama as a JPEG, with its masks drawn in. Raises `MediaError`."""
    pixels = read_still(sample.picture, _PICTURE_SIDE)
    if pixels is None:
        raise MediaError(f"{sample.picture} is not a picture.")
    scale = pixels.shape[1] / sample.size[0]
    for element in sample.annotation.elements if sample.annotation else ():
        inside = np.zeros(pixels.shape[:2], bool)
        x, y = np.minimum(mask_pixels(element) * scale, np.subtract(inside.shape[::-1], 1)).T
        inside[y.astype(int), x.astype(int)] = True
        # A strong fill would change the colour of a light, which the reader has to check.
        pixels[inside] = pixels[inside] * (1 - _MASK_OPACITY) + _MASK_COLOUR * _MASK_OPACITY
        pixels[binary_dilation(inside, iterations=max(1, len(pixels) // 300)) & ~inside] = (
            _MASK_COLOUR
        )
    return encode_jpeg(pixels, quality=82)


def projected(tracks: Iterable[Track], sample: Sample) -> Iterator[Shape]:
    """On the road, which is taken to be level. A line breaks where it is behind the camera."""
    for kind, title, points in tracks:
        path = np.vstack([(0, 0), points])
        steps = np.linspace(0, len(points), _CUTS * len(points) + 1)
        x, y = (np.interp(steps, np.arange(len(path)), side) for side in path.T)
        pixels = project(np.column_stack([x, y, np.zeros_like(x)]), sample.frame, sample.size)
        for stretch in find_objects(label(np.isfinite(pixels[:, 0]))[0]):
            yield Shape(kind, title, _written(on_canvas(pixels[stretch], sample.size)))


def from_above(
    tracks: Sequence[Track], regions: Sequence[Track], labels: Sequence[tuple[str, Floats]]
) -> Above:
    """At one scale on both axes. A model's path may widen the view, but at most to twice."""
    known = [track.points for track in (*tracks, *regions) if track.kind != "model"]
    low, high = _extent(np.vstack([(0, 0), *known]))
    reach = max(_LEAST_METRES, *(high - low)) / 2
    own = [np.clip(t.points, low - reach, high + reach) for t in tracks if t.kind == "model"]
    low, high = _extent(np.vstack([low, high, *own]))
    ahead, across = np.maximum(high - low, (_LEAST_METRES, _LEAST_METRES / 2))
    scale = min((_ABOVE[1] - 2 * _MARGIN) / ahead, (_ABOVE[0] - 4 * _MARGIN) / across)

    def placed(points: ArrayLike) -> Floats:
        offsets = (np.asarray(points, float) - (low + high) / 2)[..., ::-1] * scale
        found: Floats = np.divide(_ABOVE, 2) - np.clip(offsets, -_FARTHEST_UNITS, _FARTHEST_UNITS)
        return found.round(1)

    middle, half = (low[0] + high[0]) / 2, (_ABOVE[1] / 2 - _MARGIN / 1.5) / scale
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(middle - half, middle + half)
    return Above(
        size=_ABOVE,
        origin=tuple(placed((0, 0)).tolist()),
        rungs=[(f"{m + 0.0:g}", placed((m, 0))[1]) for m in ticks if abs(m - middle) <= half],
        regions=[Shape(kind, title, _written(placed(points))) for kind, title, points in regions],
        lines=[Shape(k, title, _written(placed([(0, 0), *points]))) for k, title, points in tracks],
        dots=[
            (t.kind, x, y) for t in tracks if t.kind == "model" for x, y in placed(t.points[3::4])
        ],
        labels=_apart([(text, placed(point)) for text, point in labels]),
    )


def _extent(points: Floats) -> tuple[Floats, Floats]:
    return points.min(axis=0), points.max(axis=0)


def _apart(labels: Iterable[tuple[str, Floats]]) -> list[tuple[str, float, float]]:
    """Each to the right of its point, and further if it would cover an earlier one."""
    kept: list[tuple[str, float, float]] = []
    for text, point in labels:
        x, y = point[0] + 7, point[1] + 3
        while any(math.dist((x, y), other[1:]) < 13 for other in kept):
            x += 15
        kept.append((text, x, y))
    return kept


def _written(points: Floats) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)
