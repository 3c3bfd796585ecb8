"""A condition that is the user's own function of the frames and the sound."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anchor_av.core.errors import SetupError
from anchor_av.media.frames import Frame
from anchor_av.media.sound import Samples
from anchor_av.models.fingerprint import code_key
from anchor_av.user_code import blamed_on


class MediaChange:
    """Calls `function(frames, sound)`, one request at a time, and checks what it returns."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name = name
        self.key = code_key(name, function)
        self._function = function
        self._lock = threading.Lock()

    def apply(
        self, frames: Sequence[Frame], sound: Samples | None
    ) -> tuple[list[Frame], Samples | None]:
        """Return the changed frames and sound. The function may write into the copies it gets."""
        copies = [replace(frame, pixels=frame.pixels.copy()) for frame in frames]
        with self._lock, blamed_on(f"The condition {self.name}"):
            returned = self._function(copies, sound)
        if not (isinstance(returned, tuple) and len(returned) == 2):
            raise self._wrong(f"a {type(returned).__name__}", "the pair `frames, sound`")
        return self._frames(returned[0], frames), self._sound(returned[1], sound)

    def _frames(self, returned: object, before: Sequence[Frame]) -> list[Frame]:
        if not isinstance(returned, list | tuple):
            raise self._wrong(f"a {type(returned).__name__} as its frames", "a list")
        frames = list(returned)
        if not all(isinstance(frame, Frame) for frame in frames):
            if len(frames) != len(before):
                raise self._wrong("other things than frames", "frames, or an array for each frame")
            frames = [Frame(old.seconds, new) for old, new in zip(before, frames, strict=True)]
        frames = [replace(frame, pixels=np.asarray(frame.pixels)) for frame in frames]
        if not {frame.seconds for frame in frames} <= {frame.seconds for frame in before}:
            raise self._wrong("a frame with a new time", "each frame with its own `seconds`")
        for pixels in (frame.pixels for frame in frames):
            rgb = pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) and pixels.size
            if not rgb or pixels.shape != frames[0].pixels.shape:
                found = f"pixels of {pixels.dtype} with the shape {pixels.shape}"
                raise self._wrong(found, "uint8 arrays of (height, width, 3), all of one size")
        return frames

    def _sound(self, returned: object, before: Samples | None) -> Samples | None:
        if returned is None:
            return None
        if before is None:
            raise self._wrong("sound where none is sent", "None when `sound` is None")
        fits = isinstance(returned, np.ndarray) and returned.shape == before.shape
        if not fits or (sound := np.asarray(returned)).dtype.kind != "f":
            raise self._wrong("sound of another form", "None, or as many floats as it was given")
        if not np.isfinite(sound).all():
            raise self._wrong("sound with NaN or infinity", "samples from -1 to 1")
        return sound.astype(np.float32)

    def _wrong(self, found: str, wanted: str) -> SetupError:
        return SetupError(f"The condition {self.name} returned {found}. Return {wanted}.")
