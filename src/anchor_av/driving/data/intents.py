"""Intent smoothing. It looks at later frames, so its result is a label and never an input."""

from collections.abc import Sequence
from itertools import groupby

from anchor_av.driving.motion import UNDER_WAY, speeds
from anchor_av.driving.records import Frame, Intent

_ANCHOR_FRAMES = 5


def smoothed_intents(frames: Sequence[Frame]) -> list[Intent]:
    """For a scene's frames, in order: a slow frame takes the intent of the next anchor.

    Failing that, it takes the previous anchor's. An anchor is five or more consecutive frames
    under way with one intent. A gap in the frames' numbers breaks one.
    """
    fast = [speeds(frame).v0 >= UNDER_WAY for frame in frames]

    def run(index: int) -> tuple[bool, Intent, int]:
        number = frames[index].frame_id
        return fast[index], frames[index].intent, int(number) - index if number.isdecimal() else 0

    runs = [(key, list(members)) for key, members in groupby(range(len(frames)), run)]
    anchors = [
        (members[0], intent)
        for (under_way, intent, _), members in runs
        if under_way and len(members) >= _ANCHOR_FRAMES
    ]
    return [
        frame.intent
        if fast[index] or not anchors
        else next((intent for start, intent in anchors if start > index), anchors[-1][1])
        for index, frame in enumerate(frames)
    ]
