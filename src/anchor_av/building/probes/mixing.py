"""The sound track of a scene."""

from collections.abc import Iterator

import numpy as np

from anchor_av.building.effects import effect
from anchor_av.building.probes.scene import FPS, Scene, Sound
from anchor_av.building.voices import LJSPEECH, Voice, piper_voice
from anchor_av.building.waves import trimmed
from anchor_av.core.errors import SetupError
from anchor_av.media.sound import SAMPLE_RATE, Samples

SAMPLES_PER_FRAME = SAMPLE_RATE // FPS
# The RMS level of every sound, so that none stands out. It leaves room for the peaks of speech.
_LEVEL = 0.07
# A little brisk, so that the longest sentence fits its slot with time to spare.
_LENGTH_SCALE = 0.88


def probe_voice() -> Voice:
    return piper_voice(LJSPEECH, _LENGTH_SCALE)


class Mixer:
    """Makes each sentence and effect once. Scenes without speech need no `voice`."""

    def __init__(self, voice: Voice | None) -> None:
        self._voice = voice
        self._made: dict[str, Samples] = {}

    def samples(self, sound: Sound) -> Samples:
        """A sound from its first audible moment to its last."""
        if sound.text not in self._made:
            samples = self._speak(sound.text) if sound.spoken else effect(sound.text)
            self._made[sound.text] = samples * (_LEVEL / float(samples.std()))
        samples = self._made[sound.text]
        if len(samples) > len(sound.frames) * SAMPLES_PER_FRAME:
            raise _unfit(
                f'takes {len(samples) / SAMPLE_RATE:g} s to say "{sound.text}", '
                f"and there is room for {len(sound.frames) / FPS:g} s"
            )
        return samples

    def track(self, scene: Scene) -> Iterator[Samples]:
        """The whole length of the scene, in short pieces."""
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
            raise _unfit(f'made no sound for "{text}"')
        return samples


def _unfit(fault: str) -> SetupError:
    return SetupError(f"The voice {fault}. Install the piper-tts that constraints.txt names.")
