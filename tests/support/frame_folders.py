"""Small frame folders: a grey panorama with a red block, and an ego that cruises straight on."""

from pathlib import Path

import numpy as np
from PIL import Image

from anchor_av.driving.data.folders import write_annotation, write_frame
from anchor_av.driving.data.masks import from_pixels
from anchor_av.driving.records import DrivingFrame, States

SIZE = (405, 150)
BLOCK = (100, 50, 40, 30)
_COVERED = np.zeros(SIZE[::-1], bool)
_COVERED[50:80, 100:140] = True


def block_mask(covered=_COVERED):
    return from_pixels(covered)


def write_frames(annotations, root="frames", partition="p1--test"):
    """A frame for each name. None leaves it bare."""
    past, future = (
        States(pos_x=[2.0 * step for step in steps], pos_y=[0.0] * len(steps))
        for steps in (range(-15, 1), range(1, 21))
    )
    pixels = np.where(_COVERED[..., None], (230, 20, 20), 110).astype(np.uint8)
    for name, annotation in annotations.items():
        scene, _, number = name.rpartition("-")
        folder = Path(root, partition, scene, name)
        write_frame(folder, DrivingFrame(scene_id=scene, frame_id=number, past=past, future=future))
        Image.fromarray(pixels).save(folder / "panorama_geo.png")
        if annotation:
            write_annotation(folder, annotation, SIZE)
    return Path(root)


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
