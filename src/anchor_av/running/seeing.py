"""The frames of a view."""

import random
from dataclasses import dataclass, field

from anchor_av.core.geometry import Size
from anchor_av.core.items import Xyxy
from anchor_av.core.spans import Span
from anchor_av.core.views import Paint, View
from anchor_av.media.frames import Frame, sample_frames
from anchor_av.media.painting import painted
from anchor_av.media.pictures import encode_jpeg
from anchor_av.running.memo import Memo
from anchor_av.running.planning import Task
from anchor_av.running.sampling import chunk_windows, frame_moments

_REMEMBERED = 8


@dataclass(frozen=True)
class Glimpse:
    """One frame as it is sent. It is labelled with another time than its own only if shuffled."""

    seconds: float
    label_seconds: float
    paint: Paint
    size: Size
    jpeg: bytes = field(repr=False)


class Viewer:
    """Decodes frames once for all the models and conditions that are asked side by side."""

    def __init__(self) -> None:
        self._decoded: Memo[list[Frame]] = Memo(_REMEMBERED)

    def see(self, task: Task, window: Span) -> list[Glimpse]:
        if not task.view.pictures:
            return []
        slots = frame_moments(window, task.setup)
        if task.view.shuffle_seed is None:
            # A frame that came on screen before the window opens is timed from its opening.
            frames = {max(frame.seconds, window[0]): frame for frame in self._decode(task, slots)}
        else:
            frames = dict(zip(slots, self._decode(task, _shuffled(task, slots)), strict=True))
        glimpses = []
        for label, frame in frames.items():
            seconds = label if task.view.shuffle_seed is None else frame.seconds
            paint = paint_at(task.view, seconds)
            height, width = frame.pixels.shape[:2]
            jpeg = encode_jpeg(painted(frame.pixels, paint))
            glimpses.append(Glimpse(seconds, label, paint, (width, height), jpeg))
        return glimpses

    def _decode(self, task: Task, moments: list[float]) -> list[Frame]:
        side = task.setup.max_side
        key = (task.source.digest, tuple(moments), side)
        return self._decoded.get(key, lambda: sample_frames(task.source.path, moments, side))


def paint_at(view: View, seconds: float) -> Paint:
    outlined = tuple(box for region in view.outlines for box in region.at(seconds))
    if view.scatter_seed is not None:
        outlined = tuple(_moved(box, view.scatter_seed + n) for n, box in enumerate(outlined))
    if view.mask is None:
        return Paint(outlined=outlined)
    masked = tuple(box for region in view.mask.regions for box in region.at(seconds))
    if view.mask.keep:
        return Paint(outlined=outlined, kept=masked)
    return Paint(outlined=outlined, hidden=masked)


def _moved(box: Xyxy, seed: int) -> Xyxy:
    """A box of the same size at a random place, which is steady from frame to frame."""
    chance = random.Random(seed)
    width, height = box[2] - box[0], box[3] - box[1]
    left, top = chance.random() * (1 - width), chance.random() * (1 - height)
    return left, top, left + width, top + height


def _shuffled(task: Task, slots: list[float]) -> list[float]:
    """The moments to show in these slots. All chunks are shuffled as one, and none stays put."""
    windows = chunk_windows(task.view.window, task.setup)
    order = [moment for window in windows for moment in frame_moments(window, task.setup)]
    random.Random(task.view.shuffle_seed).shuffle(order)
    successor = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [successor[slot] for slot in slots]
