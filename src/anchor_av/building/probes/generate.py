"""Drawing and writing probe clips, for `anchor synth probe`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from anchor_av.building.probes.planning import Probe, ScenePlanner, as_item
from anchor_av.building.probes.scene import (
    FPS,
    SIZE,
    Colour,
    Look,
    Mixer,
    ProbeScene,
    Shape,
    probe_voice,
)
from anchor_av.building.probes.tasks import TASKS
from anchor_av.building.synthesis import Advance, SynthesisJob, fill_folder, require_some
from anchor_av.building.voices import Voice
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.media.encoding import write_video
from anchor_av.media.pictures import Pixels

_USUAL_SECONDS = (8, 12)


PALETTE: dict[Colour, tuple[int, int, int]] = {
    "red": (224, 40, 44),
    "yellow": (252, 208, 16),
    "green": (36, 168, 72),
    "blue": (32, 100, 228),
    "purple": (140, 56, 196),
}
# Grey, so that no colour named in a question can describe the background.
_BACKGROUND = 238
# Pillow draws hard edges, so outlines are drawn this many times larger and then averaged.
_OVERSAMPLING = 4
_STAR_WAIST = 0.46
_CROSS_ARM = 0.37


# Four options need four shots that each hold a sentence.
SHORTEST_SECONDS = 6
LONGEST_SECONDS = 3600


@dataclass(frozen=True)
class ProbeSpec:
    """The values that determine a probe and its clip: item `index` of a task under a seed.

    Without `seconds`, the length is drawn too.
    """

    task: str
    seed: int
    index: int
    seconds: float | None = None

    @property
    def group(self) -> str:
        """Return the name shared by all lengths of one item, which ask and answer the same."""
        return f"{self.task}-{self.seed}-{self.index:04}"

    @property
    def id(self) -> str:
        return self.group + ("" if self.seconds is None else f"-{self.seconds:g}s")

    @property
    def file_seconds(self) -> float:
        return self.seconds or Random(f"{self.group} length").randint(*_USUAL_SECONDS)

    def plan(self) -> Probe:
        return TASKS[self.task].plan(ScenePlanner(self.group, self.file_seconds))

    def item(self, mixer: Mixer) -> Item:
        return as_item(self.plan(), mixer, id=self.id, task=self.task, group=self.group)


def pictures(scene: ProbeScene, every: int = 1) -> Iterator[Pixels]:
    for shot in scene.shots:
        for frame in (frame for frame in shot.frames if frame % every == 0):
            picture = np.full((SIZE[1], SIZE[0], 3), _BACKGROUND, np.uint8)
            for actor in shot.actors:
                x, y = actor.corner(frame)
                picture[y : y + actor.side, x : x + actor.side] = _sprite(actor.look, actor.side)
            yield picture


def write_probes(specs: Sequence[ProbeSpec], mixer: Mixer, folder: Path) -> Path:
    """Write a clip for each spec and `items.jsonl`, and return its path."""
    jobs = [
        SynthesisJob(
            spec.id,
            f"{spec.id}.mp4",
            partial(spec.item, mixer),
            partial(_write_clip, spec, mixer),
            steps=math.ceil(spec.file_seconds),
        )
        for spec in specs
    ]
    return fill_folder(folder, lambda: jobs, "Seconds of video")


def synth_probe(
    out: str | Path,
    count: int,
    *,
    seed: int = 0,
    tasks: Sequence[str] = (),
    seconds: float | None = None,
) -> Path:
    """Write `count` clips and `items.jsonl` into the folder `out`, and return its path.

    The tasks take turns. An item depends only on the seed, its task, its number within that task
    and `seconds`, so a larger count in the same folder adds to what is there.

    Args:
        out: The folder. It is created if need be.
        count: The number of items in all.
        seed: Any whole number.
        tasks: Names such as `colour` or `speech`; all of them by default.
        seconds: Every clip's length, to a tenth of a second. By default each lasts 8 to 12 s.

    Raises:
        SetupError: An argument is out of range, or speech is needed and there is no voice.
        DataError: The folder cannot be written, or holds other items.
    """
    names = _chosen(tasks)
    require_some(count)
    if seconds is not None:
        if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
            raise SetupError(
                f"A probe cannot last {seconds:g} s. "
                f"Choose from {SHORTEST_SECONDS} to {LONGEST_SECONDS} seconds."
            )
        seconds = round(seconds * FPS) / FPS
    voice = _voice() if any(TASKS[name].spoken for name in names) else None
    turns = (divmod(number, len(names)) for number in range(count))
    specs = [ProbeSpec(names[turn], seed, index, seconds) for index, turn in turns]
    return write_probes(specs, Mixer(voice), Path(out))


@cache
def _sprite(look: Look, side: int) -> Pixels:
    large = side * _OVERSAMPLING
    points = _outline(look.shape)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) * large
    sprite = Image.new("RGB", (large, large), (_BACKGROUND,) * 3)
    ImageDraw.Draw(sprite).polygon(points.ravel().tolist(), fill=PALETTE[look.colour])
    return np.array(sprite.reduce(_OVERSAMPLING))


def _outline(shape: Shape) -> NDArray[np.float64]:
    """Return a shape's corners as rows of x and y, at any scale."""
    if shape == "cross":
        arm = _CROSS_ARM
        quarter = np.array([-arm - 1j, arm - 1j, arm - arm * 1j])
        corners = np.concatenate([quarter * 1j**turns for turns in range(4)])
        return np.column_stack([corners.real, corners.imag])
    count = {"circle": 180, "heart": 180, "square": 4, "triangle": 3, "star": 10}[shape]
    angles = 2 * np.pi * (np.arange(count) + (0.5 if shape == "square" else 0)) / count
    if shape == "heart":
        heights = np.cos(np.outer(angles, [1, 2, 3, 4])) @ [-13, 5, 2, 1]
        return np.column_stack([np.sin(angles) ** 3, heights])
    radii = np.resize([1.0, _STAR_WAIST if shape == "star" else 1.0], count)
    return np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])


def _write_clip(spec: ProbeSpec, mixer: Mixer, path: Path, advance: Advance) -> None:
    scene = spec.plan().scene

    def frames() -> Iterator[Pixels]:
        for number, picture in enumerate(pictures(scene)):
            if number % FPS == 0:
                advance()
            yield picture

    write_video(path, frames(), fps=FPS, sound=mixer.track(scene))


def _chosen(tasks: Sequence[str]) -> list[str]:
    """Return the named tasks in the order of `TASKS`, so that their given order is irrelevant."""
    named = [tasks] if isinstance(tasks, str) else tasks
    for name in named:
        if name not in TASKS:
            raise SetupError(f"There is no task `{name}`. Choose from: {', '.join(TASKS)}.")
    return [name for name in TASKS if name in named or not named]


def _voice() -> Voice:
    try:
        return probe_voice()
    except SetupError as error:
        silent = ", ".join(name for name, task in TASKS.items() if not task.spoken)
        raise SetupError(f"{error}\nThese tasks need no voice: {silent}.") from error
