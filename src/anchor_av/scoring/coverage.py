"""Before a run: the items whose evidence would not be sent, and the settings that would send it.

The advice is a frame rate for the whole run. Frames are never chosen from a reference.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anchor_av.core.items import Line, Step
from anchor_av.core.references import reference_of
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.models.base import Model
from anchor_av.running.planning import Task
from anchor_av.running.presenting import chunk_windows, frame_moments
from anchor_av.scoring.faithfulness import Target

# A frame comes on screen a little before the moment that it is taken for.
_HEADROOM = 1.25
_BETWEEN_FRAMES = "It falls between the frames"
_OTHER_CAUSES = {
    "segment": ("It lies outside the segment or the clip", "Correct the item"),
    "pictures": ("It is seen, and no pictures are sent", "A condition that shows pictures"),
    "none": ("It is heard, and no sound is sent", "Media, a condition and --audio with sound"),
    "transcript": (
        "It quotes no speech, so a transcript may lack it",
        "A model that hears, with --audio native",
    ),
    "subtitles": ("No subtitle covers it", "--audio native, or --audio transcript for speech"),
}


@dataclass(frozen=True)
class Shortfall:
    """The items of one model and condition that have unsent evidence for one cause."""

    cause: str
    remedy: str
    items: int
    # How many items have reference evidence at all.
    referenced: int


def shortfalls(tasks: Sequence[Task], model: Model, rules: Rules) -> Iterator[Shortfall]:
    # `tasks` has one for each item, all of one model under one condition.
    pairs = [(task, _target(task, rules)) for task in tasks]
    pairs = [(task, target) for task, target in pairs if target.exists]
    causes = [cause for task, target in pairs for cause in _causes(task, target)]
    for cause in sorted(set(causes)):
        words = _OTHER_CAUSES.get(cause) or (_BETWEEN_FRAMES, _denser_frames(pairs, model))
        yield Shortfall(*words, causes.count(cause), len(pairs))


def _target(task: Task, rules: Rules) -> Target:
    # By what the task will send, as far as that is known without decoding.
    view, setup, item = task.view, task.setup, task.item
    windows = chunk_windows(view.window, setup) if view.pictures else []
    reference = reference_of(item, view.window, rules)
    quoted = (span for step in reference.steps if step.quote for span in step.spans)
    spoken = tuple(Line(start=start, end=end, text="") for start, end in quoted)
    shown = Shown(
        window=view.window,
        frame_seconds=tuple(moment for part in windows for moment in frame_moments(part, setup)),
        frame_size=task.source.info.size,
        sound=setup.sound if view.sound else "none",
        audible=(view.window,),
        transcript=spoken if setup.sound == "transcript" else task.subtitles,
        boxes=setup.boxes if view.pictures else None,
    )
    return Target(reference, shown)


def _causes(task: Task, target: Target) -> set[str]:
    def cause(choice: Sequence[Step]) -> str:
        if task.view.pictures and any(step.cue == "visual" for step in choice):
            return "frames"
        if any(step.cue == "audio" for step in choice):
            return task.setup.sound if task.view.sound else "none"
        return "pictures"

    return {*map(cause, target.unsent), *(["segment"] if target.reference.cut_off else [])}


def _denser_frames(pairs: Sequence[tuple[Task, Target]], model: Model) -> str:
    """Return flags that put a frame in every step of every item, wherever in its clip it lies."""
    lengths = [
        max(end - start for start, end in seen)
        for task, target in pairs
        if task.view.pictures
        for choice in (*target.reference.choices, *target.unsent)
        if (seen := [span for step in choice if step.cue == "visual" for span in step.spans])
    ]
    setup, config = pairs[0][0].setup, model.config
    fps = max(setup.fps, math.ceil(10 * _HEADROOM / max(min(lengths), 0.02)) / 10)
    longest = max(
        end - start for task, _ in pairs for start, end in chunk_windows(task.view.window, setup)
    )
    as_video = setup.as_video and fps <= (setup.max_fps or fps)
    frames = math.ceil(longest * fps)
    most = (config.max_video_frames if as_video else config.max_images) or frames
    flags = ["--video frames"] if setup.as_video and not as_video else []
    flags += [f"--fps {fps:g}", f"--max-frames {min(frames, most)}"]
    flags += [f"--chunk-seconds {max(2, math.floor(most / fps))}"] if frames > most else []
    return " ".join(flags) + (", without --key-frames" if setup.key_frames else "")
