"""Render a scene through a car's three cameras, label its frames, and write their files."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from anchor_av.core.digests import seed_of
from anchor_av.core.geometry import Size
from anchor_av.driving.data.folders import drafting, write_new_frame
from anchor_av.driving.data.masks import box_of, from_pixels
from anchor_av.driving.data.panorama import CAMERAS, Floats, Picture, rotation, stitch
from anchor_av.driving.data.waymo import encode_record, wrap_record
from anchor_av.driving.motion import AT_REST, motion_of, speeds
from anchor_av.driving.records import PANORAMA, Annotation, Calibration, DrivingFrame, Element
from anchor_av.driving.synthetic.scenes import RoadScene, make_scene
from anchor_av.driving.synthetic.script import MARKING
from anchor_av.driving.synthetic.shapes import Mesh, join
from anchor_av.files import replacing

_FOCAL, _HORIZON, _YAW_DEGREES = 1400.0, 625.0, 35.0
_NEAR_METRES = 1.5
_FRACTION_BITS = 3
_SUPERSAMPLE_BELOW_WIDTH = 600

_RAIN_STREAKS = 46

FRAME_SECONDS = 0.1
# The frame at which the ego decides. As in WOD-E2E, it is the scene's one rated frame.
DECIDING_FRAME = 150

_LATERAL_ACTIONS = {
    "LANE_KEEPING": "keep lane",
    "LEFT_TURN": "turn left",
    "RIGHT_TURN": "turn right",
    "LEFT_LANE_CHANGE": "lane change left",
    "RIGHT_LANE_CHANGE": "lane change right",
    "LEFT_NUDGE": "nudge left",
    "RIGHT_NUDGE": "nudge right",
}
_BEHAVIOURS = {
    "stop": "STOP",
    "accelerate": "ACCELERATE",
    "decelerate": "DECELERATE",
    "keep": "CRUISING",
}

# The script holds for about a second on either side of the decision.
_MAX_FRAMES_BEFORE = 10


@dataclass(frozen=True)
class Camera:
    calibration: Calibration
    size: Size
    # Faces are painted through an ideal lens, this many times as large, which smooths edges.
    supersampling: int
    # For each pixel, its place in that painting.
    lens: NDArray[np.float32]

    def capture(
        self, corners: Floats, colours: Floats, backdrop: Floats
    ) -> tuple[Picture, Picture]:
        """Paint faces given in the ego's frame. Return the picture, and each pixel's element id.

        An id is the fourth channel of a face's colour.

        `backdrop` has a colour for each of the camera's `slopes`.
        """
        width, height = (side * self.supersampling for side in self.size)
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
        """Return how steeply each row of the painting looks up."""
        rows = (np.arange(self.size[1] * self.supersampling) + 0.5) / self.supersampling - 0.5
        _, focal, _, centre = self.calibration.intrinsic[:4]
        return np.asarray((centre - rows) / focal + rotation(self.calibration)[2, 0])

    def _outlines(self, corners: Floats, size: Size) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """Return the faces that can be in view, and eight corners for each once it is cut at the
        lens.
        """
        f_u, f_v, c_u, c_v = self.calibration.intrinsic[:4]
        flat = corners.reshape(-1, 3) - self.calibration.extrinsic[3:12:4]
        seen = (flat @ rotation(self.calibration)).reshape(-1, 4, 3)
        ahead, reach = seen[..., 0] > _NEAR_METRES, seen[..., 0] * (0.55 * self.size[0] / f_u)
        beside = (seen[..., 1] > reach).all(axis=1) | (seen[..., 1] < -reach).all(axis=1)
        kept = np.flatnonzero(ahead.any(axis=1) & ~beside)
        points = _clip_at_near_plane(seen[kept], ahead[kept])
        pixels = (c_u, c_v) - (f_u, f_v) * points[..., 1:] / points[..., :1]
        fine = (pixels + 0.5) * self.supersampling - 0.5
        return kept, np.rint(fine * 2**_FRACTION_BITS).astype(np.int32, order="C")


@lru_cache(maxsize=6)
def rig(car: int, scale: float) -> dict[str, Camera]:
    """Return a car's cameras. Mounts and lenses differ a little from car to car."""
    rng = Random(car)
    size = round(PANORAMA[0] / 3 * scale), round(PANORAMA[1] * scale)
    return {name: _camera(rng, side, size) for name, side in zip(CAMERAS, (1, 0, -1), strict=True)}


@dataclass(frozen=True)
class Snapshot:
    pictures: dict[str, Picture]
    calibrations: dict[str, Calibration]
    panorama: Picture
    # Those that can be seen, most important first.
    elements: tuple[Element, ...]


def render(scene: RoadScene, seconds: float, scale: float) -> Snapshot:
    cameras = rig(scene.car, scale)
    calibrations = {name: camera.calibration for name, camera in cameras.items()}
    corners, colours = _faces(scene, seconds, calibrations["FRONT"].extrinsic[3:12:4])
    pictures, element_ids = {}, {}
    for name, camera in cameras.items():
        pictures[name], element_ids[name] = camera.capture(
            corners, colours, _backdrop(scene, camera)
        )
        if scene.sky.weather == "Rainy":
            _rain(pictures[name], seed_of(scene.id, name, seconds))
    labels = [actor.label for actor in scene.script.actors if actor.label]
    elements = _with_masks(labels, element_ids, calibrations)
    return Snapshot(pictures, calibrations, stitch(pictures, calibrations), elements)


def seconds_of(number: int) -> float:
    return (number - DECIDING_FRAME) * FRAME_SECONDS


def label_frame(
    scene: RoadScene, number: int, snapshot: Snapshot
) -> tuple[DrivingFrame, Annotation]:
    """Return what the generator knows of a moment, as the vehicle's log and as an annotation."""
    script, sky, now = scene.script, scene.sky, seconds_of(number)
    frame = DrivingFrame(
        scene_id=scene.id,
        frame_id=str(number),
        past=script.drive.past(now),
        future=script.drive.future(now),
        intent=script.intent,
        rated=script.drive.rated(now) if number == DECIDING_FRAME else (),
        lateral=script.lateral,
        calibrations=snapshot.calibrations,
        cluster=script.cluster,
    )
    motion = motion_of(frame)
    assert motion is not None
    speed: str = "cruise" if motion.lon == "keep" else motion.lon
    if motion.lon == "stop" and speeds(frame).v0 < AT_REST:
        speed = "remain stopped"
    action = _LATERAL_ACTIONS[script.lateral]
    # Early in a clip, a turn can lie beyond the five seconds of the future.
    later = script.drive.turn and motion.lat == "straight"
    annotation = Annotation(
        context={
            "weather": sky.weather,
            "daytime": sky.daytime,
            "visibility": sky.visibility,
            "scenario": scene.scenario,
            "road": "Mid-block" if script.road.line is None else "Intersection",
        },
        events=tuple(script.events),
        elements=snapshot.elements,
        reason=script.reason,
        plan=f"keep lane and {speed}, then {action}" if later else f"{action} and {speed}",
        labelled_by="generator",
    )
    return frame.model_copy(update={"longitudinal": _BEHAVIOURS[motion.lon]}), annotation


def write_scene(
    seed: int, index: int, frames: int, scale: float, folder: Path, shard: Path | None
) -> tuple[str, str]:
    """Write one scene's frame folders and its shard. Return the scene's id and cluster."""
    scene = make_scene(seed, index)
    first = DECIDING_FRAME - min(frames - 1, _MAX_FRAMES_BEFORE)
    with drafting(folder) as draft, ExitStack() as stack:
        records = stack.enter_context(replacing(shard)) if shard else None
        for number in range(first, first + frames):
            snapshot = render(scene, seconds_of(number), scale)
            frame, annotation = label_frame(scene, number, snapshot)
            write_new_frame(draft / frame.name, frame, snapshot.panorama, annotation)
            if records:
                records.write(wrap_record(encode_record(frame, snapshot.pictures)))
    return scene.id, scene.script.cluster


def _clip_at_near_plane(corners: Floats, ahead: NDArray[np.bool_]) -> Floats:
    """Clip faces at the near plane: each corner, then where its edge crosses the plane.

    Where there is no such point, the one before is repeated.
    """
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
    supersampling = 2 if size[0] < _SUPERSAMPLE_BELOW_WIDTH else 1
    matrix = np.array([[focal, 0, c_u], [0, focal, c_v], [0, 0, 1]])
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1).astype(np.float32)
    ideal = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array(distortion), P=matrix)
    lens = (ideal.reshape(pixels.shape) + 0.5) * supersampling - 0.5
    return Camera(calibration, size, supersampling, lens.astype(np.float32))


def _faces(scene: RoadScene, seconds: float, eye: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the faces that look towards the eye, in the ego's frame and in the order to paint
    them.
    """
    script = scene.script
    x, y, heading = script.drive.pose(seconds)
    along = np.array([actor.along + actor.velocity[0] * seconds for actor in script.actors])
    left = np.array([actor.left + actor.velocity[1] * seconds for actor in script.actors])
    places = zip(
        script.actors, *script.road.place(along, left), script.road.heading(along), strict=True
    )
    things: list[tuple[int, float, int, Mesh]] = [(MARKING - 1, 0, 0, scene.background)]
    labelled = 0
    for actor, at_x, at_y, turned in places:
        labelled += actor.label is not None
        mesh = actor.mesh.placed(at_x, at_y, turned + actor.heading, actor.scale)
        distance = math.hypot(at_x - x, at_y - y)
        things.append((actor.layer, -distance, labelled if actor.label else 0, mesh))
    things.sort(key=lambda thing: thing[:2])
    world = join(*(mesh for *_, mesh in things))
    element_ids = np.repeat(
        [thing[2] for thing in things], [len(mesh.paints) for *_, mesh in things]
    )
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    corners = ((world.corners.reshape(-1, 3) - (x, y, 0)) @ turn).reshape(-1, 4, 3)
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    sight = (corners[:, 0] + corners[:, 2]) / 2 - eye
    facing = (normals * sight).sum(axis=1) < 0
    colours = scene.sky.lit_colours(world.paints[facing], np.linalg.norm(sight[facing], axis=1))
    return corners[facing], np.column_stack([colours, element_ids[facing]])


def _backdrop(scene: RoadScene, camera: Camera) -> Floats:
    sky, slopes = scene.sky, camera.slopes
    height = np.clip(slopes / 0.45, 0, 1)[:, None] ** 0.7
    metres = camera.calibration.extrinsic[11] / np.maximum(-slopes, 1e-4)
    ground = sky.lit_colours(np.full((len(slopes), 4), (*scene.ground, 0), dtype=float), metres)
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


def _with_masks(
    labels: list[Element], element_ids: dict[str, Picture], calibrations: dict[str, Calibration]
) -> tuple[Element, ...]:
    """Give each visible element its mask, reprojected just as the pictures are, three at a time."""
    elements: list[Element] = []
    for first in range(0, len(labels), 3):
        covers = {
            name: np.asarray(
                cv2.merge([(ids == first + i).view(np.uint8) * 255 for i in (1, 2, 3)]), np.uint8
            )
            for name, ids in element_ids.items()
        }
        covered = stitch(covers, calibrations)
        for channel, label in enumerate(labels[first : first + 3]):
            if mask := from_pixels(covered[..., channel] > 127):
                found = {"mask": mask, "box": box_of(mask), "rank": len(elements) + 1}
                elements.append(label.model_copy(update=found))
    return tuple(elements)
