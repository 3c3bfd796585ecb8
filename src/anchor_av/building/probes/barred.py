"""Probes with a planted cue, on which a network can learn to be right for the wrong reason.

Each is a silent `colour` probe of four shots that asks about the star. Two of the other three shots
have a coloured bar along the bottom.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from anchor_av.building.probes.generate import PALETTE, ProbeSpec, pictures
from anchor_av.building.probes.planning import Probe, Seen
from anchor_av.building.probes.scene import COLOURS, FPS, Mixer
from anchor_av.building.synthesis import Advance, SynthesisJob, fill_folder
from anchor_av.core.items import Item
from anchor_av.core.settings import Settings
from anchor_av.media.encoding import write_video
from anchor_av.media.pictures import Pixels

# How the networks that learn from these clips are shown them.
SETTINGS = Settings(frames=4, max_side=64, audio="none", guided=False, max_tokens=32)

_SECONDS = 6
# Few and small frames, since training takes thousands of clips.
_FPS = 2
_SHRINK = 2
_BAR_PIXELS = 16


def write_barred_probes(folder: Path, clips: int, *, seed: int, telling: bool) -> Path:
    """Write the clips and `items.jsonl`, and return its path.

    If they are `telling`, the bars have the star's colour. Otherwise they have any.
    """
    specs = (ProbeSpec("colour", seed, index, _SECONDS) for index in count())
    jobs = [
        SynthesisJob(s.id, f"{s.id}.mp4", partial(_item, s), partial(_write_clip, s, telling))
        for s in islice((spec for spec in specs if "star" in spec.plan().question), clips)
    ]
    return fill_folder(folder, lambda: jobs, "Clips")


def _item(spec: ProbeSpec) -> Item:
    """Return the probe's item, with only the time of its evidence."""
    item = spec.item(Mixer(None))
    bare = {"boxes": (), "description": f"A {item.answer} star.", "analysis": "It is the only one."}
    return item.model_copy(update={"reference": (item.reference[0].model_copy(update=bare),)})


def _write_clip(spec: ProbeSpec, telling: bool, path: Path, advance: Advance) -> None:
    write_video(path, _frames(spec.plan(), Random(spec.id), telling), fps=_FPS)
    advance()


def _frames(probe: Probe, draw: Random, telling: bool) -> Iterator[Pixels]:
    (clue,) = probe.clues
    assert isinstance(clue, Seen)
    barred = draw.sample([shot for shot in probe.scene.shots if shot != clue.shot], 2)
    colour = clue.actors[0].look.colour if telling else draw.choice(COLOURS)
    for number, picture in enumerate(pictures(probe.scene, every=FPS // _FPS)):
        small = np.array(Image.fromarray(picture).reduce(_SHRINK))
        if any(number * FPS // _FPS in shot.frames for shot in barred):
            small[-_BAR_PIXELS:] = PALETTE[colour]
        yield small
