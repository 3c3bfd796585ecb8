"""Stitch three cameras into a panorama, as seen through one level pinhole that faces forward."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anchor_av.core.geometry import Size
from anchor_av.driving.records import PANORAMA, Calibration, DrivingFrame

CAMERAS = ("FRONT_LEFT", "FRONT", "FRONT_RIGHT")
# For a frame with no calibrations, whose drawings are then only approximate. Our choice.
_USUAL_FOCAL, _USUAL_HORIZON, _USUAL_PLACE = 1115.0, 720.0, (1.5, 0.0, 1.8)
_AHEAD = 1e-6
_BORDER = 2

Floats = NDArray[np.float64]
Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Pinhole:
    """The panorama's camera. Whole coordinates are the centres of pixels."""

    focal: float
    centre: tuple[float, float]
    # In the ego's frame.
    place: tuple[float, float, float]

    @classmethod
    def of(cls, front: Calibration | None, size: Size) -> "Pinhole":
        if front is None:
            scale = size[0] / PANORAMA[0]
            return cls(_USUAL_FOCAL * scale, (size[0] / 2, _USUAL_HORIZON * scale), _USUAL_PLACE)
        x, y, z = front.extrinsic[3:12:4]
        return cls(front.intrinsic[0], (size[0] / 2, front.intrinsic[3]), (x, y, z))

    def rays(self, size: Size) -> Floats:
        """Return each pixel's direction in the ego's frame: (height, width, 3), with x = 1."""
        u, v = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
        left, up = (self.centre[0] - u) / self.focal, (self.centre[1] - v) / self.focal
        return np.stack([np.ones_like(left), left, up], axis=-1)


def project(points_xyz: ArrayLike, frame: DrivingFrame, size: Size) -> Floats:
    """Project points of the ego's frame, (..., 3), into the frame's panorama: (..., 2).

    NaN behind the camera. The road is at z = 0, and is seen from where FRONT is mounted.
    """
    pinhole = Pinhole.of(frame.calibrations.get("FRONT"), size)
    seen = np.asarray(points_xyz, dtype=float) - pinhole.place
    ahead = np.where(seen[..., :1] > _AHEAD, seen[..., :1], np.nan)
    pixels: Floats = pinhole.centre - pinhole.focal * seen[..., 1:] / ahead
    return pixels


def rotation(camera: Calibration) -> Floats:
    """Return the rotation from the camera's axes to the ego's."""
    return np.reshape(camera.extrinsic, (4, 4))[:3, :3]


def stitch(pictures: Mapping[str, Picture], calibrations: Mapping[str, Calibration]) -> Picture:
    """Return the panorama of the three `CAMERAS`: as high as FRONT's picture, and three times as
    wide.
    """
    import cv2

    cameras = tuple((calibrations[name], pictures[name].shape[1::-1]) for name in CAMERAS)
    whole, fraction = _maps(cameras)
    height = sum(pictures[name].shape[0] + _BORDER for name in CAMERAS)
    sheet = np.zeros((height, max(size[0] for _, size in cameras), 3), np.uint8)
    top = 0
    for name in CAMERAS:
        rows, columns = pictures[name].shape[:2]
        sheet[top : top + rows, :columns] = pictures[name]
        top += rows + _BORDER
    return np.asarray(cv2.remap(sheet, whole, fraction, cv2.INTER_LINEAR), np.uint8)


# Shards mix the frames of many vehicles. A full-size pair of maps takes 19 MB.
@lru_cache(maxsize=24)
def _maps(cameras: tuple[tuple[Calibration, Size], ...]) -> tuple[NDArray[Any], ...]:
    """Map each pixel of the panorama to its place on a sheet of the pictures, one under another.

    Undistorting and reprojecting are one look-up, so a pixel is interpolated only once.
    """
    import cv2

    front, (width, height) = cameras[CAMERAS.index("FRONT")]
    size = (3 * width, height)
    rays = Pinhole.of(front, size).rays(size).astype(np.float32)
    places = np.full((height, size[0], 2), -_BORDER, np.float32)
    straightest = np.full((height, size[0]), _AHEAD, np.float32)
    top = 0
    for camera, (columns, rows) in cameras:
        f_u, f_v, c_u, c_v = camera.intrinsic[:4]
        along, left, up = np.moveaxis(rays @ rotation(camera).astype(np.float32), -1, 0)
        x, y = -left / np.maximum(along, _AHEAD), -up / np.maximum(along, _AHEAD)
        best = (along > straightest) & _inside(c_u + f_u * x, c_v + f_v * y, columns, rows)
        x, y = _distorted(x[best], y[best], camera)
        u, v = c_u + f_u * x, c_v + f_v * y
        seen = _inside(u, v, columns, rows)[:, None]
        places[best] = np.where(seen, np.stack([u, v + top], axis=-1), -_BORDER)
        straightest[best] = along[best]
        top += rows + _BORDER
    return tuple(cv2.convertMaps(places[..., 0], places[..., 1], cv2.CV_16SC2))


def _inside(u: Floats, v: Floats, columns: int, rows: int) -> NDArray[np.bool_]:
    return (u >= 0) & (u <= columns - 1) & (v >= 0) & (v <= rows - 1)


def _distorted(x: Floats, y: Floats, camera: Calibration) -> tuple[Floats, Floats]:
    k1, k2, p1, p2, k3 = camera.intrinsic[4:]
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
    )
