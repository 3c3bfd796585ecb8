"""Planning a probe's scene from a seed, and turning the probe into an item.

Evidence and filler are made by the same functions, so they move and sound alike.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from random import Random

from anchor_av.building.probes.scene import (
    COLOURS,
    FPS,
    HEADINGS,
    SAMPLES_PER_FRAME,
    SHAPES,
    SIZE,
    Direction,
    Look,
    Mixer,
    MovingShape,
    ProbeScene,
    Shape,
    Shot,
    SoundEvent,
)
from anchor_av.building.sounds import EFFECTS
from anchor_av.core.items import Box, Item, Step
from anchor_av.media.sound import SAMPLE_RATE

OPTIONS = 4
VERBS = ("take", "paint", "clean", "check")
VEHICLES = ("bus", "train", "boat", "car", "truck")

# The shortest turn, in frames. A long one holds any sentence; a short one lets two shots be
# evidence and still a third of the shortest clip.
LONG = 15
SHORT = 10
_SENTENCE_FRAMES = 14
# Columns and rows for a number of actors. Each keeps to its own cell.
_GRIDS = {1: (1, 1), 2: (2, 1), 4: (2, 2)}
_SIDE_SHARE = 0.44
_FRAMES_TO_CROSS_A_CELL = 50
_MARGIN = 8
_DIRECTIONS = tuple(HEADINGS)


# Enough for a corner to come back as the same pixel.
_BOX_DIGITS = 4


class ScenePlanner:
    """One clip's length, its random generators, and the functions that plan its parts.

    Each generator has its own seed. What is drawn from `question` and `picture` alone therefore
    cannot depend on `right`, the index of the right option.
    """

    def __init__(self, key: str, seconds: float, right: int | None = None) -> None:
        self.frames = round(seconds * FPS)
        self.right = Random(f"{key} right").randrange(OPTIONS) if right is None else right
        self.question = Random(f"{key} question")
        self.picture = Random(f"{key} picture")
        self.sound = Random(f"{key} sound")
        self.evidence = Random(f"{key} evidence")
        # The frames set aside for each sound: one stretch inside each long turn.
        self.slots = [self._slot(turn) for turn in self.turns(LONG)]

    def turns(self, shortest: int) -> list[range]:
        """Split the clip into as many near-equal parts as can each have `shortest` frames."""
        count = self.frames // shortest
        return [
            range(*ends) for ends in pairwise(self.frames * n // count for n in range(count + 1))
        ]

    def two_of(self, count: int) -> tuple[int, int]:
        """Draw two indices in order, which are as likely to be near each other as far apart."""
        gap = self.log_uniform(1, count - 1)
        first = self.evidence.randrange(count - gap)
        return first, first + gap

    def log_uniform(self, least: int, most: int) -> int:
        """Draw a number that is as likely to be in one order of magnitude as in another."""
        return min(most, int(least * ((most + 1) / least) ** self.evidence.random()))

    def any_look(self, without: Sequence[Shape] = ()) -> Look:
        shapes = [shape for shape in SHAPES if shape not in without]
        return Look(self.picture.choice(COLOURS), self.picture.choice(shapes))

    def distinct_looks(self, count: int = OPTIONS) -> list[Look]:
        """Draw looks that share no colour and no shape."""
        colours, shapes = self.question.sample(COLOURS, count), self.question.sample(SHAPES, count)
        return [Look(colour, shape) for colour, shape in zip(colours, shapes, strict=True)]

    def look_sequence(self, candidates: Sequence[Look], count: int) -> list[Look]:
        """Draw a sequence that has each candidate at least once, and none twice running."""
        while True:
            looks = [self.picture.choice(candidates)]
            while len(looks) < count:
                looks.append(
                    self.picture.choice([look for look in candidates if look != looks[-1]])
                )
            if len(set(looks)) == len(candidates):
                return looks

    def appearance(self, looks: Sequence[Look], wanted: Look) -> int:
        """Draw the index of one appearance of `wanted`."""
        return self.evidence.choice([index for index, look in enumerate(looks) if look == wanted])

    def shot(self, frames: range, *looks: Look) -> Shot:
        """Return a shot whose actors each move one way throughout."""
        actors = (self.actor(look, frames, (cell, len(looks))) for cell, look in enumerate(looks))
        return Shot(frames, tuple(actors))

    def actor(
        self,
        look: Look,
        moving: range,
        place: tuple[int, int] = (0, 1),
        *,
        direction: Direction | None = None,
        speed_factor: int = 1,
    ) -> MovingShape:
        """Return an actor whose path stays in its cell. `place` is (cell, number of cells)."""
        columns, rows = _GRIDS[place[1]]
        cell = (SIZE[0] // columns, SIZE[1] // rows)
        side = round(min(cell) * _SIDE_SHARE)
        speed = speed_factor * round(min(cell) / _FRAMES_TO_CROSS_A_CELL)
        dx, dy = (speed * sign for sign in HEADINGS[direction or self.picture.choice(_DIRECTIONS)])

        def start(index: int, length: int, step: int) -> int:
            travel = step * (len(moving) - 1)
            room = length - side - abs(travel)
            return index * length + self.picture.randint(_MARGIN, room - _MARGIN) - min(travel, 0)

        row, column = divmod(place[0], columns)
        origin = (start(column, cell[0], dx), start(row, cell[1], dy))
        return MovingShape(look, side, origin, (dx, dy), moving)

    def filler_shots(self, shortest: int = LONG, without: Sequence[Shape] = ()) -> list[Shot]:
        return [self.shot(turn, self.any_look(without)) for turn in self.turns(shortest)]

    def effects(self, without: Sequence[str] = ()) -> list[SoundEvent]:
        """Return an effect for every slot."""
        names = [name for name in EFFECTS if name not in without]
        return [SoundEvent(slot, self.sound.choice(names), spoken=False) for slot in self.slots]

    def sentences(self, lines: Mapping[int, str], without: str = "") -> list[SoundEvent]:
        """Put `lines` in the slots that key them, and filler sentences in half of the others.

        Filler sentences never use the verb `without`. Effects fill the rest.
        """
        sounds = self.effects()
        free = [index for index in range(len(sounds)) if index not in lines]
        verbs = [verb for verb in VERBS if verb != without]
        filler = {}
        for index in self.sound.sample(free, (len(free) + 1) // 2):
            # Some have an opening word, or a correction would be the one long sentence.
            opening = self.sound.choice(("", "then "))
            filler[index] = instruction(
                opening + self.sound.choice(verbs), self.sound.choice(VEHICLES)
            )
        for index, text in (filler | dict(lines)).items():
            sounds[index] = SoundEvent(self.slots[index], text, spoken=True)
        return sounds

    def _slot(self, turn: range) -> range:
        start = self.sound.randint(turn.start, turn.stop - _SENTENCE_FRAMES)
        return range(start, start + _SENTENCE_FRAMES)


def instruction(verb: str, thing: str) -> str:
    """Return a sentence such as `Take the bus.`"""
    return f"{verb} the {thing}.".capitalize()


@dataclass(frozen=True)
class Seen:
    """Actors of one shot that the answer rests on, and what follows from them."""

    shot: Shot
    actors: tuple[MovingShape, ...]
    analysis: str


@dataclass(frozen=True)
class Heard:
    """A sound that the answer rests on, and what follows from it."""

    sound: SoundEvent
    analysis: str


@dataclass(frozen=True)
class Probe:
    """One question about one scene."""

    scene: ProbeScene
    question: str
    options: tuple[str, ...]
    answer: str
    clues: tuple[Seen | Heard, ...]


def as_item(probe: Probe, mixer: Mixer, *, id: str, task: str, group: str) -> Item:
    """Return the item for a clip named after `id`. The mixer tells how long sounds last."""
    tracks = count()
    steps = tuple(
        _visual_step(clue, tracks) if isinstance(clue, Seen) else _audio_step(clue, mixer)
        for clue in probe.clues
    )
    cues = {step.cue for step in steps}
    return Item(
        id=id,
        media=f"{id}.mp4",
        question=probe.question,
        options=probe.options,
        answer=probe.answer,
        reference=steps,
        group=group,
        tags={"task": task, "modality": "joint" if len(cues) > 1 else cues.pop()},
        labelled_by="generator",
    )


def _audio_step(clue: Heard, mixer: Mixer) -> Step:
    sound = clue.sound
    first = sound.frames.start * SAMPLES_PER_FRAME
    return Step(
        cue="audio",
        spans=((first / SAMPLE_RATE, (first + len(mixer.samples(sound))) / SAMPLE_RATE),),
        quote=sound.text if sound.spoken else None,
        description=f'A voice says "{sound.text}"' if sound.spoken else f"A {sound.text} is heard.",
        analysis=clue.analysis,
    )


def _visual_step(clue: Seen, tracks: Iterator[int]) -> Step:
    frames = clue.shot.frames
    boxes: list[Box] = []
    for actor in clue.actors:
        track = next(tracks)
        # It moves evenly between these, so a box interpolated for any frame is exact.
        for frame in sorted({frames[0], actor.moving[0], actor.moving[-1], frames[-1]}):
            x, y = actor.corner(frame)
            corners = zip((x, y, x + actor.side, y + actor.side), SIZE * 2, strict=True)
            x1, y1, x2, y2 = (round(pixel / length, _BOX_DIGITS) for pixel, length in corners)
            seconds, label = frame / FPS, str(actor.look)
            boxes.append(Box(seconds=seconds, xyxy=(x1, y1, x2, y2), label=label, track=track))
    return Step(
        cue="visual",
        spans=((frames.start / FPS, frames.stop / FPS),),
        boxes=tuple(boxes),
        description=" ".join(_movement(actor) for actor in clue.actors),
        analysis=clue.analysis,
    )


def _movement(actor: MovingShape) -> str:
    dx, dy = actor.step
    direction = next(name for name, (x, y) in HEADINGS.items() if x * dx + y * dy > 0)
    return f"A {actor.look} moves {direction}."
