"""What a probe clip shows and plays, as plain data.

Time is counted in frames and place in pixels, so that nothing is rounded on the way to the file.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from anchor_av.core.geometry import Size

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


@dataclass(frozen=True, slots=True)
class Look:
    colour: Colour
    shape: Shape

    def __str__(self) -> str:
        return f"{self.colour} {self.shape}"


@dataclass(frozen=True, slots=True)
class Actor:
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
    actors: tuple[Actor, ...]


@dataclass(frozen=True, slots=True)
class Sound:
    """A sentence, or an effect by its name, that begins with the first of `frames`.

    It ends within them, at a time that is known only once it has been made.
    """

    frames: range
    text: str
    spoken: bool


@dataclass(frozen=True)
class Scene:
    """Shots that follow each other from frame 0, and sounds in order that do not overlap."""

    shots: tuple[Shot, ...]
    sounds: tuple[Sound, ...]

    @property
    def frames(self) -> int:
        return self.shots[-1].frames.stop
