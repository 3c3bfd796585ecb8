from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from anchor_av import load
from anchor_av.building.probes import generate
from anchor_av.core import spans
from anchor_av.core.geometry import boxes_at
from anchor_av.media.frames import sample_frames
from anchor_av.media.sound import SAMPLE_RATE, read_sound
from support.clips import tone
from support.pages import page_without_plots  # noqa: F401

# What a viewer knows, written apart from the generator.
COLOURS = {
    "red": (255, 0, 0),
    "yellow": (255, 220, 0),
    "green": (0, 170, 60),
    "blue": (0, 90, 255),
    "purple": (150, 40, 200),
}
# How much of its box a shape fills, and how far down its centre of mass lies.
BUILDS = {
    "square": (1, 0.5),
    "circle": (0.79, 0.5),
    "heart": (0.61, 0.38),
    "cross": (0.6, 0.5),
    "triangle": (0.5, 0.67),
    "star": (0.39, 0.55),
}


def hum(text):
    """A stand-in voice: longer for more letters, with silence before and after."""
    seconds = 0.6 + len(text) * 0.03
    return tone(seconds + 0.5, [(0.2, 0.2 + seconds)], hertz=300)


def nearest(table, value):
    return min(table, key=lambda name: np.abs(np.subtract(table[name], value)).sum())


def shapes_in(pixels):
    """The name and the box in pixels of each thing in a picture."""
    red, green, blue = pixels.transpose(2, 0, 1)
    inked = np.minimum(np.minimum(red, green), blue) < 140
    found = []
    for rows, columns in ndimage.find_objects(ndimage.label(inked, np.ones((3, 3)))[0]):
        patch = pixels[rows, columns]
        if min(patch.shape[:2]) > 10:
            colour = nearest(COLOURS, patch[len(patch) // 2, patch.shape[1] // 2].astype(int))
            mask = inked[rows, columns]
            shape = nearest(BUILDS, (mask.mean(), np.nonzero(mask)[0].mean() / len(mask)))
            found.append(
                (f"{colour} {shape}", (columns.start, rows.start, columns.stop, rows.stop))
            )
    return found


def check_boxes(item):
    """Every frame of a visual step shows its shapes in its boxes, and those around it do not."""
    for step in (step for step in item.reference if step.cue == "visual"):
        ((start, end),) = step.spans
        names = list({box.track: box.label for box in step.boxes}.values())
        moments = [t for t in np.arange(start - 0.05, end + 0.1, 0.1) if t > 0]
        for moment, frame in zip(moments, sample_frames(item.media, moments), strict=True):
            found = shapes_in(frame.pixels)
            if start <= frame.seconds < end:
                boxes = boxes_at(step.boxes, step.spans, frame.seconds, 0)
                for name, box in zip(names, boxes, strict=True):
                    (true,) = [corners for label, corners in found if label == name]
                    # The last pixels of a sharp point are mostly background.
                    assert true == pytest.approx(np.multiply(box, (512, 384, 512, 384)), abs=4)
            elif moment > (item.segment or (0,))[0]:
                assert not set(names) & {label for label, _ in found}


def level(path, start, end):
    return read_sound(path, start, end).std()


def check_sound_spans(item):
    """Sound begins and ends with each audio step, to within 40 ms."""
    for start, end in spans.merge(
        s for step in item.reference if step.cue == "audio" for s in step.spans
    ):
        samples = read_sound(item.media, start, end)
        edge = round(0.04 * SAMPLE_RATE)
        assert samples.std() == pytest.approx(0.07, rel=0.15)
        assert min(samples[:edge].std(), samples[-edge:].std()) > 0.0005
        assert level(item.media, end + 0.04, end + 0.06) < 0.001
        assert start == 0 or level(item.media, start - 0.06, start - 0.04) < 0.001


@pytest.fixture(scope="session")
def senses():
    return SimpleNamespace(
        hum=hum, shapes_in=shapes_in, check_boxes=check_boxes, check_sound_spans=check_sound_spans
    )


@pytest.fixture(scope="session")
def one_of_each(tmp_path_factory):
    """An item of every task, with the stand-in voice."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generate, "probe_voice", lambda: hum)
        folder = tmp_path_factory.mktemp("probes")
        items = load(generate.synth_probe(folder, len(generate.TASKS), seed=3, seconds=6.5))
    return {item.tags["task"]: item for item in items}
