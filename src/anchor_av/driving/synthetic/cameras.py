"""The three cameras of a car, and the pictures that they take of a list of faces."""

import math
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from anchor_av.core.geometry import Size
from anchor_av.driving.data.panorama import CAMERAS, Floats, Picture, rotation
from anchor_av.driving.records import PANORAMA, Calibration

_FOCAL, _HORIZON, _YAW_DEGREES = 1400.0, 625.0, 35.0
_NEAR_METRES = 1.5
_FRACTION_BITS = 3
_FINEST_WIDTH = 600


@dataclass(frozen=True)
class Camera:
    calibration: Calibration
    size: Size
    # Faces are painted through an ideal lens, this many times as large, which smooths edges.
    fineness: int
    # For each pixel, its place in that painting.
    lens: NDArray[np.float32]

    def take(self, corners: Floats, colours: Floats, backdrop: Floats) -> tuple[Picture, Picture]:
        """The picture of faces in the ego's frame, and the fourth part of their colours: a mark.

        `backdrop` has a colour for each of the camera's `slopes`.
        """
        width, height = (side * self.fineness for side in self.size)
        column = np.zeros((height, 1, 4), np.uint8)
        column[:, 0, :3] = backdrop
        canvas = np.repeat(column.view(np.uint32), width, axis=1).view(np.uint8)
        kept, outlines = self._outlines(corners, (width, height))
        for outline, colour in zip(outlines, colours[kept].tolist(), strict=True):
            cv2.fillConvexPoly(canvas, outline, colour, cv2.LINE_8, _FRACTION_BITS)
        smooth, exact = (
            np.asarray(
                cv2.remap(canvas, self.lens, None, way, borderMode=cv2.BORDER_REPLICATE), np.uint8
            )
            for way in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
        )
        return np.asarray(cv2.cvtColor(smooth, cv2.COLOR_RGBA2RGB), np.uint8), exact[..., 3]

    @property
    def slopes(self) -> Floats:
        """How steeply each row of the painting looks up."""
        rows = (np.arange(self.size[1] * self.fineness) + 0.5) / self.fineness - 0.5
        _, focal, _, centre = self.calibration.intrinsic[:4]
        return np.asarray((centre - rows) / focal + rotation(self.calibration)[2, 0])

    def _outlines(self, corners: Floats, size: Size) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """The faces that can be in view, and eight corners for each once it is cut at the lens."""
        f_u, f_v, c_u, c_v = self.calibration.intrinsic[:4]
        flat = corners.reshape(-1, 3) - self.calibration.extrinsic[3:12:4]
        seen = (flat @ rotation(self.calibration)).reshape(-1, 4, 3)
        ahead, reach = seen[..., 0] > _NEAR_METRES, seen[..., 0] * (0.55 * self.size[0] / f_u)
        beside = (seen[..., 1] > reach).all(axis=1) | (seen[..., 1] < -reach).all(axis=1)
        kept = np.flatnonzero(ahead.any(axis=1) & ~beside)
        points = _cut(seen[kept], ahead[kept])
        pixels = (c_u, c_v) - (f_u, f_v) * points[..., 1:] / points[..., :1]
        fine = (pixels + 0.5) * self.fineness - 0.5
        return kept, np.rint(fine * 2**_FRACTION_BITS).astype(np.int32, order="C")


def _cut(corners: Floats, ahead: NDArray[np.bool_]) -> Floats:
    """Each corner, then where its edge crosses the near plane. A gap repeats the point before."""
    points = np.repeat(corners, 2, axis=1)
    cut = ~ahead.all(axis=1)
    start, ahead = corners[cut], ahead[cut]
    step, crosses = np.roll(start, -1, axis=1) - start, ahead != np.roll(ahead, -1, axis=1)
    share = (_NEAR_METRES - start[..., 0]) / np.where(crosses, step[..., 0], 1)
    both = np.stack([start, start + share[..., None] * step], axis=2).reshape(-1, 8, 3)
    real = np.stack([ahead, crosses], axis=2).reshape(-1, 8)
    latest = np.maximum.accumulate(np.where(real, np.arange(8), -1), axis=1)
    latest = np.where(latest < 0, latest[:, -1:], latest)
    points[cut] = np.take_along_axis(both, latest[..., None], axis=1)
    return points


@lru_cache(maxsize=6)
def rig(car: int, scale: float) -> dict[str, Camera]:
    """Each car's cameras are mounted and ground a little differently."""
    rng = Random(car)
    size = round(PANORAMA[0] / 3 * scale), round(PANORAMA[1] * scale)
    return {name: _camera(rng, side, size) for name, side in zip(CAMERAS, (1, 0, -1), strict=True)}


def _camera(rng: Random, side: int, size: Size) -> Camera:
    scale = 3 * size[0] / PANORAMA[0]
    focal = (_FOCAL + rng.uniform(-10, 10)) * scale
    c_u, c_v = size[0] / 2 + rng.uniform(-5, 5) * scale, (_HORIZON + rng.uniform(-6, 6)) * scale
    distortion = (
        rng.uniform(-0.08, -0.05),
        0.02,
        rng.uniform(-1e-3, 1e-3),
        rng.uniform(-1e-3, 1e-3),
        0,
    )
    yaw, pitch = (
        math.radians(side * _YAW_DEGREES + rng.uniform(-0.3, 0.3)),
        rng.uniform(-3e-3, 3e-3),
    )
    pose = np.eye(4)
    pose[:3, :3] = (
        cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([0, pitch, 0]))[0]
    )
    pose[:3, 3] = 1.5 - 0.02 * abs(side), 0.04 * side, 2.1
    calibration = Calibration(
        intrinsic=tuple(round(value, 6) for value in (focal, focal, c_u, c_v, *distortion)),
        extrinsic=tuple(pose.round(9).ravel().tolist()),
    )
    fineness = 2 if size[0] < _FINEST_WIDTH else 1
    matrix = np.array([[focal, 0, c_u], [0, focal, c_v], [0, 0, 1]])
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1).astype(np.float32)
    ideal = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array(distortion), P=matrix)
    lens = (ideal.reshape(pixels.shape) + 0.5) * fineness - 0.5
    return Camera(calibration, size, fineness, lens.astype(np.float32))
