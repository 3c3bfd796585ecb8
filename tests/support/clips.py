"""Small clips made on the spot, whose every frame and sample is known."""

import hashlib
from itertools import chain
from pathlib import Path

import numpy as np

from anchor_av.media.encoding import write_video
from anchor_av.media.sound import SAMPLE_RATE

_BITS = 10
# Many tests ask for the same clip, and it is encoded once.
_WRITTEN = {}


def write_clip(path, *, seconds=4.0, fps=10, size=(160, 120), draw=None, sound=None):
    """Write an MP4 file and return its path.

    `draw(t)` gives the RGB picture at a time, and so decides the size. Without it each frame
    shows its own number, for `number_in` to read. `sound` is 16 kHz samples, or None for no track.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    numbers = range(round(seconds * fps))
    pictures = [numbered(n, size) if draw is None else draw(n / fps) for n in numbers]
    content = hashlib.sha1(f"{fps} {path.suffix} {sound is None}".encode())
    for array in chain(pictures, [] if sound is None else [sound]):
        content.update(str(array.shape).encode() + array.tobytes())
    if (key := content.digest()) not in _WRITTEN:
        write_video(path, pictures, fps=fps, sound=sound)
        _WRITTEN[key] = path.read_bytes()
    path.write_bytes(_WRITTEN[key])
    return path


def numbered(number, size=(160, 120)):
    """A picture of light and dark upright bars that spell a number below 1,024 in binary."""
    width, height = size
    bits = (number >> (np.arange(width) * _BITS // width)) & 1
    return np.tile((40 + 175 * bits).astype(np.uint8)[:, np.newaxis], (height, 1, 3))


def number_in(pixels):
    """Read back what `numbered` drew, at any size."""
    height, width = pixels.shape[:2]
    middles = [int((bit + 0.5) * width / _BITS) for bit in range(_BITS)]
    return sum(1 << bit for bit, x in enumerate(middles) if pixels[height // 2, x].mean() > 128)


def hdr_signal(transfer, light):
    """BT.709 light, with 1 for white, as BT.2020 signals from 0 to 1 in PQ (16) or HLG (18)."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * np.asarray(light) @ np.transpose(to_bt2020)
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = (nits / 1000) @ [[0.2627], [0.6780], [0.0593]]
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def tone(seconds, spans=None, hertz=440.0):
    """Samples that hold a tone during `spans`, by default throughout, and silence elsewhere."""
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    sounding = np.zeros(len(times), bool)
    for start, end in [(0, seconds)] if spans is None else spans:
        sounding |= (start <= times) & (times < end)
    return (0.3 * np.sin(2 * np.pi * hertz * times) * sounding).astype(np.float32)
