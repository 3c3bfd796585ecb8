"""Hand-made frames to train on, and a recipe that trains on them in a moment."""

import numpy as np
from PIL import Image

from anchor_av.driving.data.folders import write_annotation, write_frame
from anchor_av.driving.data.masks import from_pixels
from anchor_av.driving.records import Annotation, DrivingFrame, Element, States

SIZE = (96, 32)
QUICK = {
    "style.picture_size": [96, 32],
    "data.with_elements_every": 1,
    "data.dev_scenes": 0,
    "training.batch": 2,
    "training.max_tokens": 4,
    "stage1.steps": 2,
    "stage1.scene_share": 0.5,
    "stage1.rate": 1e-2,
    "stage2.steps": 2,
    "stage2.rate": 1e-2,
}


def car(state="cruising", left=10, **changes):
    pixels = np.zeros(SIZE[::-1], bool)
    pixels[8:20, left : left + 12] = True
    fields = {
        "category": "vehicle",
        "type": "Car",
        "box": (left, 8, 12, 12),
        "mask": from_pixels(pixels),
        "location": "front",
        "state": state,
        "intention": "stopping",
        "implication": "It is in the way.",
    }
    return Element(**fields | changes)


def write_sample(root, scene="a", number=150, speeds=(4, 4), frame=None, **annotation):
    """The ego has gone at the first speed, and goes on at the second."""
    folder = root / "p1" / scene / f"{scene}-{number}"
    past = States(
        pos_x=[speeds[0] * step / 4 for step in range(-15, 1)],
        pos_y=[0] * 16,
        vel_x=[speeds[0]] * 16,
        vel_y=[0] * 16,
    )
    future = States(pos_x=[speeds[1] * step / 4 for step in range(1, 21)], pos_y=[0] * 20)
    fields = {"scene_id": scene, "frame_id": str(number), "past": past, "future": future}
    write_frame(folder, DrivingFrame(**fields | (frame or {})))
    labels = {
        "context": {"weather": "Sunny"},
        "elements": [car()],
        "reason": "A car.",
        "plan": "keep lane and cruise",
    }
    write_annotation(folder, Annotation(**labels | annotation), SIZE)
    noise = np.random.default_rng([number, *scene.encode()]).integers(256, size=(*SIZE[::-1], 3))
    Image.fromarray(noise.astype(np.uint8)).save(folder / "panorama_geo.png")
    return folder


def write_scenes(root, count=5):
    """Their targets differ in length and in weight."""
    for index in range(count):
        cars = [car(), car("backing", left=50)][: 1 + index % 2]
        write_sample(root, f"s{index}", speeds=(4, index), elements=cars)
    return root
