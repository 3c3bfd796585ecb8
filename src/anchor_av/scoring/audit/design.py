"""The trials that can test one reply, in the order in which they are asked."""

import random
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, takewhile
from typing import NamedTuple

from anchor_av.core.audits import TrialKind
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Box
from anchor_av.core.references import Modality
from anchor_av.core.results import Shown
from anchor_av.core.views import Mask, Region, View
from anchor_av.media.frames import sample_frames
from anchor_av.media.workers import guarded
from anchor_av.running.ordering import reorderings
from anchor_av.running.planning import Task
from anchor_av.scoring.audit.controls import motion_of, sound_controls, visual_controls
from anchor_av.scoring.audit.footprints import Footprint

_MOTION_SIDE = 64
# Far less than the time between two frames.
_INSTANT = 1e-4
# Trials are numbered from here, past any repeat of a run, so that each is a draw of its own.
_FIRST_DRAW = 1000


class Draw(NamedTuple):
    """One trial of some kind: which of the kind's views it shows, and how it is asked."""

    view: int
    options: tuple[str, ...]
    repeat: int


@dataclass(frozen=True)
class Design:
    """Views are made only when a trial needs them, since most trials are never asked."""

    task: Task
    views: dict[TrialKind, list[Callable[[], View]]]
    draws: dict[TrialKind, list[Draw]]
    too_wide: tuple[Modality, ...]

    def trial(self, kind: TrialKind, draw: Draw) -> Task:
        item = self.task.item.model_copy(update={"options": draw.options})
        return replace(self.task, item=item, view=self.views[kind][draw.view](), repeat=draw.repeat)

    def bought(self, kind: TrialKind, stored: Container[str]) -> Iterator[Draw]:
        """Yield the trials in the run's own order of options whose responses are `stored`.

        They are the run's other repeats, and those of audits from before the order was varied.
        """
        draws = (
            Draw(number % len(self.views[kind]), self.task.item.options, number)
            for number in range(len(self.draws[kind]))
            if kind != "repeat" or number != self.task.repeat
        )
        return takewhile(lambda draw: self.trial(kind, draw).recipe in stored, draws)


def design_trials(
    task: Task,
    answer: str,
    shown: Shown,
    cited: Footprint | None,
    *,
    count: int,
    seed: int,
    noisy: bool,
) -> Design:
    """Design `count` trials of each kind, each with the next control and order of options.

    A model that is not `noisy` would only repeat itself, so it gets each distinct request once.
    """
    views, too_wide = _views(task, shown, cited, count, seed)
    options = task.item.options
    chance = random.Random(seed_of(seed, task.item.question, options))
    chosen = options.index(answer) if options else 0
    orders = list(islice(reorderings(options, chosen, chance), count))
    draws: dict[TrialKind, list[Draw]] = {}
    for kind, own in views.items():
        distinct = dict.fromkeys(
            Draw(own.index(own[number % len(own)]), order, _FIRST_DRAW + number if noisy else 0)
            for number, order in enumerate(orders)
        )
        if kind == "repeat":
            # To a greedy model, this would be the audited request itself.
            distinct.pop(Draw(0, options, 0), None)
        if distinct:
            draws[kind] = list(distinct)
    return Design(task, views, draws, too_wide)


def _views(
    task: Task, shown: Shown, cited: Footprint | None, count: int, seed: int
) -> tuple[dict[TrialKind, list[Callable[[], View]]], tuple[Modality, ...]]:
    """Return what each kind of trial shows, and the modalities in which no control fits.

    Such a modality is left as it is, and the other is tested alone.
    """
    views: dict[TrialKind, list[Callable[[], View]]] = {
        "blind": [lambda: View(window=task.view.window, pictures=False, sound=False)],
        "repeat": [lambda: task.view],
    }
    if cited is None:
        return views, ()
    controls, spared = _controls(task, shown, cited, count, seed)
    too_wide: tuple[Modality, ...] = (
        *(("visual",) if spared.patches else ()),
        *(("audio",) if spared.sound else ()),
    )
    tested = Footprint({} if spared.patches else cited.patches, () if spared.sound else cited.sound)
    if too_wide and tested == Footprint():
        return views, too_wide

    def masked(footprint: Footprint, keep: bool) -> View:
        if keep:
            footprint = Footprint(
                footprint.patches | spared.patches, footprint.sound + spared.sound
            )
        return task.view.model_copy(update={"mask": _mask(footprint, shown, keep)})

    def each(footprints: list[Footprint], keep: bool) -> list[Callable[[], View]]:
        """Equal footprints get the same function, by which their trials are known to be equal."""
        made = [cache(partial(masked, footprint, keep)) for footprint in footprints]
        return [made[footprints.index(footprint)] for footprint in footprints]

    views["cited hidden"], views["cited kept"] = each([tested], False), each([tested], True)
    views["control hidden"], views["control kept"] = each(controls, False), each(controls, True)
    return views, too_wide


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
