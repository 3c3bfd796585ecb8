"""A question about a scene, and the item that it becomes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from anchor_av.building.probes.mixing import SAMPLES_PER_FRAME, Mixer
from anchor_av.building.probes.scene import FPS, HEADINGS, SIZE, Actor, Scene, Shot, Sound
from anchor_av.core.items import Box, Item, Step
from anchor_av.media.sound import SAMPLE_RATE

# Enough for a corner to come back as the same pixel.
_BOX_DIGITS = 4


@dataclass(frozen=True)
class Seen:
    """Actors of one shot that the answer rests on, and what follows from them."""

    shot: Shot
    actors: tuple[Actor, ...]
    analysis: str


@dataclass(frozen=True)
class Heard:
    """A sound that the answer rests on, and what follows from it."""

    sound: Sound
    analysis: str


@dataclass(frozen=True)
class Probe:
    """One question about one scene. Without `options` it is open.

    A `lead_in` comes before the scene in the file, and is left out of the item's segment.
    """

    scene: Scene
    question: str
    options: tuple[str, ...]
    answer: str
    clues: tuple[Seen | Heard, ...]
    lead_in: Scene | None = None


def as_item(probe: Probe, mixer: Mixer, *, id: str, task: str, group: str) -> Item:
    """The item for a clip named after `id`. The mixer knows how long each sentence lasts."""
    offset = probe.lead_in.frames if probe.lead_in else 0
    tracks = count()
    steps = tuple(
        _seen(clue, offset, tracks) if isinstance(clue, Seen) else _heard(clue, offset, mixer)
        for clue in probe.clues
    )
    cues = {step.cue for step in steps}
    return Item(
        id=id,
        media=f"{id}.mp4",
        segment=(offset / FPS, (offset + probe.scene.frames) / FPS) if offset else None,
        question=probe.question,
        options=probe.options,
        answer=probe.answer,
        reference=steps,
        group=group,
        tags={"task": task, "modality": "joint" if len(cues) > 1 else cues.pop()},
        labelled_by="generator",
    )


def _heard(clue: Heard, offset: int, mixer: Mixer) -> Step:
    sound = clue.sound
    first = (offset + sound.frames.start) * SAMPLES_PER_FRAME
    return Step(
        cue="audio",
        spans=((first / SAMPLE_RATE, (first + len(mixer.samples(sound))) / SAMPLE_RATE),),
        quote=sound.text if sound.spoken else None,
        description=f'A voice says "{sound.text}"' if sound.spoken else f"A {sound.text} is heard.",
        analysis=clue.analysis,
    )


def _seen(clue: Seen, offset: int, tracks: Iterator[int]) -> Step:
    frames = clue.shot.frames
    boxes: list[Box] = []
    for actor in clue.actors:
        track = next(tracks)
        # It moves evenly between these, so a box interpolated for any frame is exact.
        for frame in sorted({frames[0], actor.moving[0], actor.moving[-1], frames[-1]}):
            x, y = actor.corner(frame)
            corners = zip((x, y, x + actor.side, y + actor.side), SIZE * 2, strict=True)
            x1, y1, x2, y2 = (round(pixel / length, _BOX_DIGITS) for pixel, length in corners)
            seconds, label = (offset + frame) / FPS, str(actor.look)
            boxes.append(Box(seconds=seconds, xyxy=(x1, y1, x2, y2), label=label, track=track))
    return Step(
        cue="visual",
        spans=(((offset + frames.start) / FPS, (offset + frames.stop) / FPS),),
        boxes=tuple(boxes),
        description=" ".join(_movement(actor) for actor in clue.actors),
        analysis=clue.analysis,
    )


def _movement(actor: Actor) -> str:
    dx, dy = actor.step
    direction = next(name for name, (x, y) in HEADINGS.items() if x * dx + y * dy > 0)
    return f"A {actor.look} moves {direction}."
