"""The trials that test one reply."""

import random
from dataclasses import dataclass, replace

from anchor_av.core.audits import TrialKind
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Box
from anchor_av.core.references import Modality
from anchor_av.core.results import Shown
from anchor_av.core.views import Mask, Region, View
from anchor_av.media.frames import sample_frames
from anchor_av.media.workers import guarded
from anchor_av.running.planning import Task
from anchor_av.scoring.audit.controls import motion_of, sound_controls, visual_controls
from anchor_av.scoring.audit.footprints import Footprint

_MOTION_SIDE = 64
# Far less than the time between two frames.
_INSTANT = 1e-4


@dataclass(frozen=True)
class Design:
    trials: list[tuple[TrialKind, Task]]
    too_wide: tuple[Modality, ...] = ()


def design_trials(
    task: Task, shown: Shown, cited: Footprint | None, *, repeats: int, seed: int, noisy: bool
) -> Design:
    """`repeats` trials of each kind, each control a different one.

    A model that is not `noisy` would only repeat itself, so it gets each request once. Where no
    control fits in one modality, that modality is left as it is and the other is tested alone.
    """
    draws = range(repeats if noisy else 1)
    others = [number for number in range(repeats + 1) if number != task.repeat][:repeats]
    nothing = View(window=task.view.window, pictures=False, sound=False)
    trials: list[tuple[TrialKind, Task]] = [
        ("blind", replace(task, view=nothing, repeat=draw)) for draw in draws
    ]
    if noisy:
        trials += [("repeat", replace(task, repeat=number)) for number in others]
    if cited is None:
        return Design(trials)
    controls, spared = _controls(task, shown, cited, repeats, seed)
    too_wide: tuple[Modality, ...] = (
        *(("visual",) if spared.patches else ()),
        *(("audio",) if spared.sound else ()),
    )
    tested = Footprint({} if spared.patches else cited.patches, () if spared.sound else cited.sound)
    if too_wide and tested == Footprint():
        return Design(trials, too_wide)

    def trial(footprint: Footprint, keep: bool, draw: int) -> Task:
        if keep:
            footprint = Footprint(
                footprint.patches | spared.patches, footprint.sound + spared.sound
            )
        view = task.view.model_copy(update={"mask": _mask(footprint, shown, keep)})
        return replace(task, view=view, repeat=draw)

    for draw in draws:
        trials += [
            ("cited hidden", trial(tested, False, draw)),
            ("cited kept", trial(tested, True, draw)),
        ]
    for number, control in enumerate(controls):
        draw = number if noisy else 0
        trials.append(("control hidden", trial(control, False, draw)))
        trials.append(("control kept", trial(control, True, draw)))
    return Design(trials, too_wide)


def _controls(
    task: Task, shown: Shown, cited: Footprint, count: int, seed: int
) -> tuple[list[Footprint], Footprint]:
    """The controls, and the part of what is cited for which none fits."""
    chance = random.Random(seed_of(seed, task.source.digest, shown.window, task.item.question))
    visual, sound = [], []
    if cited.patches:
        frames = guarded(sample_frames, task.source.path, shown.frame_seconds, _MOTION_SIDE)
        motion = motion_of([frame.pixels for frame in frames])
        visual = visual_controls(cited.patches, motion, count, chance)
    if cited.sound:
        sound = sound_controls(cited.sound, shown, count, chance)
    controls = [
        Footprint(visual[n] if visual else {}, sound[n] if sound else ()) for n in range(count)
    ]
    return controls, Footprint({} if visual else cited.patches, () if sound else cited.sound)


def _mask(footprint: Footprint, shown: Shown, keep: bool) -> Mask:
    regions = []
    for frame, boxes in footprint.patches.items():
        seconds = shown.frame_seconds[frame]
        keys = tuple(Box(seconds=seconds, xyxy=_tidy(box)) for box in boxes)
        regions.append(Region(boxes=keys, reach=_INSTANT))
    return Mask(regions=tuple(regions), sound=footprint.sound, keep=keep)


def _tidy(box: tuple[float, ...]) -> tuple[float, float, float, float]:
    """Moving a box to the edge can leave it a rounding error beyond."""
    x1, y1, x2, y2 = (min(1.0, max(0.0, round(value, 9))) for value in box)
    return x1, y1, x2, y2
