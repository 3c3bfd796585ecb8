"""Writing probes into a folder."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from anchor_av.building.probes.drawing import pictures
from anchor_av.building.probes.mixing import Mixer
from anchor_av.building.probes.recipes import Recipe
from anchor_av.building.probes.scene import FPS
from anchor_av.building.synthesis import Advance, Order, fill_folder
from anchor_av.media.encoding import write_video
from anchor_av.media.pictures import Pixels


def write_probes(recipes: Sequence[Recipe], mixer: Mixer, folder: Path) -> Path:
    """Write a clip for each recipe and `items.jsonl`, and return its path."""
    orders = [
        Order(
            recipe.id,
            f"{recipe.id}.mp4",
            partial(recipe.item, mixer),
            partial(_write_clip, recipe, mixer),
            steps=math.ceil(recipe.file_seconds),
        )
        for recipe in recipes
    ]
    return fill_folder(folder, lambda: orders, "Seconds of video")


def _write_clip(recipe: Recipe, mixer: Mixer, path: Path, advance: Advance) -> None:
    probe = recipe.plan()
    scenes = [probe.scene] if probe.lead_in is None else [probe.lead_in, probe.scene]

    def frames() -> Iterator[Pixels]:
        for number, picture in enumerate(chain.from_iterable(map(pictures, scenes))):
            if number % FPS == 0:
                advance()
            yield picture

    write_video(path, frames(), fps=FPS, sound=chain.from_iterable(map(mixer.track, scenes)))
