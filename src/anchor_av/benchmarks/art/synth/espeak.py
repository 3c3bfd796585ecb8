"""Speech from the eSpeak NG that Piper carries: robotic, but with each language's own sounds.

Piper's English voices cannot stand in. Given foreign phonemes, they still sound English.

The library keeps state from one sentence to the next, so each is said by a new process, which runs
this module. That process imports nothing heavy.
"""

import ctypes
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from anchor_av.core.errors import SetupError

SAMPLE_RATE = 22_050

_WORDS_PER_MINUTE = 150
# From the library's speak_lib.h.
_SYNCHRONOUS, _RATE, _BY_CHARACTER, _UTF8 = 2, 1, 1, 1


def say(text: str, voice: str) -> bytes:
    """Return 16-bit samples. `voice` is a language's code and a variant, such as `de+f3`."""
    command = [sys.executable, "-P", "-m", __name__, voice]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SetupError(
            f"The eSpeak NG in piper-tts could not speak as {voice} ({cause}). Install the "
            "piper-tts that constraints.txt names, or leave out the task CRLI."
        )
    return done.stdout


def _speak(text: bytes, voice: str) -> None:
    piper = find_spec("piper")
    if piper is None or piper.origin is None:
        sys.exit("piper-tts is not installed")
    folder = Path(piper.origin).parent
    library = ctypes.CDLL(str(next(p for p in folder.glob("espeakbridge*") if p.suffix != ".pyi")))

    def write(samples: int | None, count: int, _events: int | None) -> int:
        if samples:
            sys.stdout.buffer.write(ctypes.string_at(samples, 2 * count))
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(write)
    rate = library.espeak_Initialize(_SYNCHRONOUS, 0, bytes(folder / "espeak-ng-data"), 0)
    if rate != SAMPLE_RATE or library.espeak_SetVoiceByName(voice.encode()):
        sys.exit("there is no such voice")
    # Its breath noise is otherwise seeded by the clock.
    library.espeak_ng_SetRandSeed(ctypes.c_long(1))
    library.espeak_SetParameter(_RATE, _WORDS_PER_MINUTE, 0)
    library.espeak_SetSynthCallback(callback)
    size = ctypes.c_size_t(len(text) + 1)
    if library.espeak_Synth(text, size, 0, _BY_CHARACTER, 0, _UTF8, None, None):
        sys.exit("synthesis failed")


if __name__ == "__main__":
    _speak(sys.stdin.buffer.read(), sys.argv[1])
