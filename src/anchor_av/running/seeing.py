"""The frames of a view."""

import random
from dataclasses import dataclass, field

from anchor_av.core.geometry import Size, placed_at_random
from anchor_av.core.spans import Span
from anchor_av.core.views import Paint, View
from anchor_av.media.footage import Footage, Reel, Still, Stretch
from anchor_av.media.painting import painted
from anchor_av.media.pictures import decode_picture, encode_jpeg
from anchor_av.running.planning import Task
from anchor_av.running.sampling import chunk_windows, frame_moments


@dataclass(frozen=True)
class Glimpse:
    """One frame as it is sent. It is labelled with another time than its own only if shuffled."""

    seconds: float
    label_seconds: float
    paint: Paint
    size: Size
    jpeg: bytes = field(repr=False)


def reel_of(task: Task) -> Reel:
    source, setup = task.source, task.setup
    return Reel(source.path, source.digest, setup.max_side, setup.key_frames)


def stretch_of(task: Task, window: Span) -> Stretch:
    """The frames that fill one window of a task, in the order in which they are sent."""
    slots = frame_moments(window, task.setup)
    if task.view.shuffle_seed is None:
        return Stretch(window, tuple(slots))
    return Stretch(task.view.window, tuple(_shuffled(task, slots)))


def see(task: Task, window: Span, footage: Footage) -> list[Glimpse]:
    if not task.view.pictures:
        return []
    stills = footage.stills(reel_of(task), stretch_of(task, window))
    shuffled = task.view.shuffle_seed is not None
    # A frame that came on screen before the window opens is timed from its opening.
    times = [still.seconds if shuffled else max(still.seconds, window[0]) for still in stills]
    # Frames that are spaced evenly for the model keep their slots, even where two are the same.
    labels = frame_moments(window, task.setup) if shuffled or task.setup.as_video else times
    frames = dict(zip(labels, zip(times, stills, strict=True), strict=True))
    return [_glimpse(task.view, label, *frame) for label, frame in frames.items()]


def _glimpse(view: View, label: float, seconds: float, still: Still) -> Glimpse:
    paint, jpeg = paint_at(view, seconds), still.jpeg
    if paint != Paint():
        jpeg = encode_jpeg(painted(decode_picture(jpeg), paint))
    return Glimpse(seconds, label, paint, still.size, jpeg)


def paint_at(view: View, seconds: float) -> Paint:
    outlined = tuple(box for region in view.outlines for box in region.at(seconds))
    if view.scatter_seed is not None:
        # Seeded for each box, so that it is steady from frame to frame.
        outlined = tuple(
            placed_at_random(box, random.Random(view.scatter_seed + number))
            for number, box in enumerate(outlined)
        )
    if view.mask is None:
        return Paint(outlined=outlined)
    masked = tuple(box for region in view.mask.regions for box in region.at(seconds))
    if view.mask.keep:
        return Paint(outlined=outlined, kept=masked)
    return Paint(outlined=outlined, hidden=masked)


def _shuffled(task: Task, slots: list[float]) -> list[float]:
    """The moments to show in these slots. All chunks are shuffled as one, and none stays put."""
    windows = chunk_windows(task.view.window, task.setup)
    order = [moment for window in windows for moment in frame_moments(window, task.setup)]
    random.Random(task.view.shuffle_seed).shuffle(order)
    successor = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [successor[slot] for slot in slots]
