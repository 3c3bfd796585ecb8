"""What a probe clip shows and plays, as plain data, and the mixer that makes its sound track.

Time is counted in frames and place in pixels, so that nothing is rounded on the way to the file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from anchor_av.building.sounds import effect, trimmed
from anchor_av.building.voices import LJSPEECH, Voice, piper_voice
from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Size
from anchor_av.media.sound import SAMPLE_RATE, Samples

FPS = 10
SIZE: Size = (512, 384)

Shape = Literal["circle", "square", "triangle", "star", "heart", "cross"]
Colour = Literal["red", "yellow", "green", "blue", "purple"]
Direction = Literal["left", "right", "up", "down"]

SHAPES: tuple[Shape, ...] = get_args(Shape)
COLOURS: tuple[Colour, ...] = get_args(Colour)
HEADINGS: dict[Direction, tuple[int, int]] = {
    "left": (-1, 0),
    "right": (1, 0),
    "up": (0, -1),
    "down": (0, 1),
}


SAMPLES_PER_FRAME = SAMPLE_RATE // FPS
# The RMS level of every sound, so that none stands out. It leaves room for the peaks of speech.
_LEVEL = 0.07
# A little brisk, so that the longest sentence fits its slot with time to spare.
_LENGTH_SCALE = 0.88


@dataclass(frozen=True, slots=True)
class Look:
    colour: Colour
    shape: Shape

    def __str__(self) -> str:
        return f"{self.colour} {self.shape}"


@dataclass(frozen=True, slots=True)
class MovingShape:
    """A shape that fills a square from edge to edge.

    Its top left corner is at `origin` until the first frame of `moving`, takes one `step` a frame
    until the last, and then rests.
    """

    look: Look
    side: int
    origin: tuple[int, int]
    step: tuple[int, int]
    moving: range

    def corner(self, frame: int) -> tuple[int, int]:
        steps = min(max(frame, self.moving[0]), self.moving[-1]) - self.moving[0]
        return self.origin[0] + steps * self.step[0], self.origin[1] + steps * self.step[1]


@dataclass(frozen=True, slots=True)
class Shot:
    """The actors that are on screen between two cuts. They never touch."""

    frames: range
    actors: tuple[MovingShape, ...]


@dataclass(frozen=True, slots=True)
class SoundEvent:
    """A sentence, or an effect by its name, that begins with the first of `frames`.

    It ends within them, at a time that is known only once it has been made.
    """

    frames: range
    text: str
    spoken: bool


@dataclass(frozen=True)
class ProbeScene:
    """Shots that follow each other from frame 0, and sounds in order that do not overlap."""

    shots: tuple[Shot, ...]
    sounds: tuple[SoundEvent, ...]

    @property
    def frames(self) -> int:
        return self.shots[-1].frames.stop


def probe_voice() -> Voice:
    return piper_voice(LJSPEECH, _LENGTH_SCALE)


class Mixer:
    """Makes each sentence and effect once. Scenes without speech need no `voice`."""

    def __init__(self, voice: Voice | None) -> None:
        self._voice = voice
        self._made: dict[str, Samples] = {}

    def samples(self, sound: SoundEvent) -> Samples:
        """Return a sound from its first audible moment to its last."""
        if sound.text not in self._made:
            samples = self._speak(sound.text) if sound.spoken else effect(sound.text)
            self._made[sound.text] = samples * (_LEVEL / float(samples.std()))
        samples = self._made[sound.text]
        if len(samples) > len(sound.frames) * SAMPLES_PER_FRAME:
            raise _voice_error(
                f'takes {len(samples) / SAMPLE_RATE:g} s to say "{sound.text}", '
                f"and there is room for {len(sound.frames) / FPS:g} s"
            )
        return samples

    def track(self, scene: ProbeScene) -> Iterator[Samples]:
        """Yield the sound track of the whole scene, in short pieces."""
        position = 0
        for sound in scene.sounds:
            start, samples = sound.frames.start * SAMPLES_PER_FRAME, self.samples(sound)
            yield np.zeros(start - position, np.float32)
            yield samples
            position = start + len(samples)
        yield np.zeros(scene.frames * SAMPLES_PER_FRAME - position, np.float32)

    def _speak(self, text: str) -> Samples:
        assert self._voice is not None
        if not len(samples := trimmed(self._voice(text))):
            raise _voice_error(f'made no sound for "{text}"')
        return samples


def _voice_error(cause: str) -> SetupError:
    return SetupError(f"The voice {cause}. Install the piper-tts that constraints.txt names.")
