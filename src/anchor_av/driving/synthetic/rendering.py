"""One moment of a scene: the cameras' pictures, their panorama, and each element's mask."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from anchor_av.core.digests import seed_of
from anchor_av.driving.data.masks import box_of, from_pixels
from anchor_av.driving.data.panorama import Floats, Picture, stitch
from anchor_av.driving.records import Calibration, Element
from anchor_av.driving.synthetic.cameras import Camera, rig
from anchor_av.driving.synthetic.scenes import Scene
from anchor_av.driving.synthetic.script import MARKING
from anchor_av.driving.synthetic.shapes import Mesh, join

_RAIN_STREAKS = 46


@dataclass(frozen=True)
class Shot:
    pictures: dict[str, Picture]
    calibrations: dict[str, Calibration]
    panorama: Picture
    # Those that can be seen, most important first.
    elements: tuple[Element, ...]


def render(scene: Scene, seconds: float, scale: float) -> Shot:
    cameras = rig(scene.car, scale)
    calibrations = {name: camera.calibration for name, camera in cameras.items()}
    corners, colours = _faces(scene, seconds, calibrations["FRONT"].extrinsic[3:12:4])
    pictures, marks = {}, {}
    for name, camera in cameras.items():
        pictures[name], marks[name] = camera.take(corners, colours, _backdrop(scene, camera))
        if scene.sky.weather == "Rainy":
            _rain(pictures[name], seed_of(scene.id, name, seconds))
    labels = [actor.label for actor in scene.script.actors if actor.label]
    elements = _outlined(labels, marks, calibrations)
    return Shot(pictures, calibrations, stitch(pictures, calibrations), elements)


def _faces(scene: Scene, seconds: float, eye: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The faces that look towards the eye, in the ego's frame and in the order to paint them."""
    script = scene.script
    x, y, heading = script.drive.pose(seconds)
    along = np.array([actor.along + actor.velocity[0] * seconds for actor in script.actors])
    left = np.array([actor.left + actor.velocity[1] * seconds for actor in script.actors])
    places = zip(
        script.actors, *script.road.place(along, left), script.road.heading(along), strict=True
    )
    things: list[tuple[int, float, int, Mesh]] = [(MARKING - 1, 0, 0, scene.stage)]
    labelled = 0
    for actor, at_x, at_y, turned in places:
        labelled += actor.label is not None
        mesh = actor.mesh.placed(at_x, at_y, turned + actor.heading, actor.scale)
        distance = math.hypot(at_x - x, at_y - y)
        things.append((actor.layer, -distance, labelled if actor.label else 0, mesh))
    things.sort(key=lambda thing: thing[:2])
    world = join(*(mesh for *_, mesh in things))
    marks = np.repeat([thing[2] for thing in things], [len(mesh.paints) for *_, mesh in things])
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    corners = ((world.corners.reshape(-1, 3) - (x, y, 0)) @ turn).reshape(-1, 4, 3)
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    sight = (corners[:, 0] + corners[:, 2]) / 2 - eye
    facing = (normals * sight).sum(axis=1) < 0
    colours = scene.sky.seen(world.paints[facing], np.linalg.norm(sight[facing], axis=1))
    return corners[facing], np.column_stack([colours, marks[facing]])


def _backdrop(scene: Scene, camera: Camera) -> Floats:
    sky, slopes = scene.sky, camera.slopes
    height = np.clip(slopes / 0.45, 0, 1)[:, None] ** 0.7
    metres = camera.calibration.extrinsic[11] / np.maximum(-slopes, 1e-4)
    ground = sky.seen(np.full((len(slopes), 4), (*scene.ground, 0), dtype=float), metres)
    return np.where(slopes[:, None] > 0, height * sky.zenith + (1 - height) * sky.horizon, ground)


def _rain(picture: Picture, seed: int) -> None:
    height, width = picture.shape[:2]
    tops = np.random.default_rng(seed).random((_RAIN_STREAKS, 1, 2)) * (width, height)
    streaks = np.concatenate([tops, tops + np.array([-0.012, 0.055]) * height], axis=1)
    wet = picture.copy()
    cv2.polylines(
        wet, list(streaks.astype(np.int32)), False, (214, 222, 234), 1 + height // 800, cv2.LINE_AA
    )
    cv2.addWeighted(wet, 0.35, picture, 0.65, 0, dst=picture)


def _outlined(
    labels: list[Element], marks: dict[str, Picture], calibrations: dict[str, Calibration]
) -> tuple[Element, ...]:
    """Masks pass through the very reprojection that the pictures do, three at a time."""
    elements: list[Element] = []
    for first in range(0, len(labels), 3):
        covers = {
            name: np.asarray(
                cv2.merge([(mark == first + i).view(np.uint8) * 255 for i in (1, 2, 3)]), np.uint8
            )
            for name, mark in marks.items()
        }
        covered = stitch(covers, calibrations)
        for channel, label in enumerate(labels[first : first + 3]):
            if mask := from_pixels(covered[..., channel] > 127):
                found = {"mask": mask, "box": box_of(mask), "rank": len(elements) + 1}
                elements.append(label.model_copy(update=found))
    return tuple(elements)
