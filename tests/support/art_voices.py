"""Stand-ins for the voices of `synth art`: hums that are longer for more letters."""

import numpy as np

from anchor_av.benchmarks.art.synth import espeak, recordings
from support.clips import tone

HERTZ = {"ljspeech": 300, "john": 400, "norman": 500, "kristin": 600, "cori": 700}


def hum(monkeypatch):
    """Replaces both engines, and returns the list to which each voice and text said is added."""
    said = []

    def piper_voice(name):
        def speak(text):
            said.append((name, text))
            hertz = HERTZ[name.split("-")[1]]
            seconds = len(text) * (0.015 + hertz / 100_000)
            return tone(seconds + 0.4, [(0.2, 0.2 + seconds)], hertz)

        return speak

    def say(text, voice):
        said.append((voice, text))
        return (tone(len(text) * 0.02, hertz=900) * 2**15).astype(np.int16).tobytes()

    monkeypatch.setattr(recordings, "piper_voice", piper_voice)
    monkeypatch.setattr(espeak, "say", say)
    return said
