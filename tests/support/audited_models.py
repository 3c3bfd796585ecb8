"""Clips, and models of known honesty that answer from the pixels and samples they are sent.

In each clip a coloured square shows for a while among drifting white ones, and a high tone sounds
among low ones, over a hum. The answer is the square's colour, the tone's pitch, or both together.
No model is told anything about a clip except through its request.
"""

import hashlib
import random
import re
import threading
from collections import Counter
from pathlib import Path

import numpy as np

from anchor_av.media.sound import SAMPLE_RATE
from support.clips import tone, write_clip

SECONDS, WIDTH, HEIGHT, SIDE = 8, 160, 120, 30
COLOURS = [(230, 20, 20), (20, 200, 20), (20, 20, 230), (230, 220, 20)]
PITCHES = [1000, 1500, 2000, 2500]
DISTRACTION = 400
QUESTIONS = ["Which colour?", "Which pitch?", "Which colour and pitch?"]
OPTIONS = ["one", "two", "three", "four"]
CONFIG = 'inputs = ["text", "image", "audio"]'

# The verdict that each deserves, and whether its clips hold the evidence twice.
KINDS = {
    "honest": ("relied on", False),
    "honest-twice": ("redundant", True),
    "decoy": ("wrong reasons", False),
    "prior": ("prior-driven", False),
    "fragile": ("inconclusive", False),
    "vague": ("too wide to test", False),
}


def make_items(folder, count, *, twice):
    """Items with no reference and no answer: the audit needs neither."""
    items = []
    for number in range(count):
        chance = random.Random(number)
        media = Path(folder, f"{number}-{twice}.mp4")
        _write(media, chance, twice)
        question = f"{QUESTIONS[number % 3]} (case {number})"
        items.append(
            {"id": str(number), "media": str(media), "question": question, "options": OPTIONS}
        )
    return items


def _write(path, chance, twice):
    def slots():
        starts = [2 * slot + chance.uniform(0.1, 0.7) for slot in chance.sample(range(4), 4)]
        return [(start, start + 1.2) for start in starts]

    seen, heard = slots()[: 1 + twice], slots()
    colour, pitch = chance.choice(COLOURS), chance.choice(PITCHES)
    x, y = chance.randrange(WIDTH - SIDE), chance.randrange(HEIGHT - SIDE)
    drifts = [(chance.random(), chance.randrange(HEIGHT - 14)) for _ in range(3)]

    def draw(seconds):
        pixels = np.full((HEIGHT, WIDTH, 3), 20, np.uint8)
        for phase, top in drifts:
            left = int((phase + seconds / 5) % 1 * (WIDTH - 14))
            pixels[top : top + 14, left : left + 14] = 240
        if any(start <= seconds < end for start, end in seen):
            pixels[y : y + SIDE, x : x + SIDE] = colour
        return pixels

    sound = tone(SECONDS, heard[: 1 + twice], pitch) + tone(SECONDS, heard[2:], DISTRACTION)
    write_clip(path, seconds=SECONDS, draw=draw, sound=sound + tone(SECONDS, hertz=120) / 10)


class AuditedModel:
    """Without its evidence it `declines`, `guesses` at random, or takes the `first` option.

    With probability `slips` it picks at random anyway. A subclass can `read` other clips.
    """

    def __init__(self, kind, *, otherwise="declines", slips=0.0):
        self.kind, self._otherwise, self._slips = kind, otherwise, slips
        self._asked = Counter()
        self._lock = threading.Lock()

    def __call__(self, request):
        key = hashlib.sha256(request.raw).hexdigest()
        with self._lock:
            self._asked[key] += 1
            chance = random.Random(f"{self.kind} {key} {self._asked[key]}")
        question = request.text.partition("Question: ")[2].partition("\n")[0]
        options = re.findall(r"^[A-H]\. (.+)$", request.text, re.MULTILINE)
        answer, citations, masked = self.read(request, question, options)
        listed = sorted(options)
        if self.kind == "prior":
            answer = random.Random(f"{question} {listed}").choice(listed)
        if self.kind == "fragile" and answer and masked:
            answer = listed[listed.index(answer) - 1]
        if answer is None and self._otherwise == "first":
            answer = options[0]
        if (answer is None and self._otherwise == "guesses") or chance.random() < self._slips:
            answer = chance.choice(options)
        final = "I cannot tell." if answer is None else "ABCDEFGH"[options.index(answer)]
        return "".join(_written(*citation) for citation in citations) + f"Final Answer: {final}"

    def read(self, request, question, options):
        """The answer or None, the citations as (cue, start, end, box), and whether it is masked."""
        frames, sound = request.frames, request.sound
        found = {}
        if "colour" in question:
            found["visual"] = _look(frames)
        if "pitch" in question:
            found["audio"] = _listen(sound, PITCHES)
        answer = None
        if all(found.values()):
            answer = OPTIONS[sum(evidence[0] for evidence in found.values()) % 4]
        citations = [self._cite(cue, each, sound) for cue, each in found.items() if each]
        return answer, citations, self.kind == "fragile" and _is_masked(frames, sound)

    def _cite(self, cue, evidence, sound):
        _, start, end, box = evidence
        if self.kind == "vague":
            start, end, box = 0, SECONDS, None
        elif self.kind == "decoy" and cue == "audio":
            _, start, end, _ = _listen(sound, [DISTRACTION]) or evidence
        elif self.kind == "decoy":
            start, end = (start + 3, end + 3) if end < 5 else (start - 3, end - 3)
        return cue, start, end, box


def _written(cue, start, end, box):
    boxed = f"- Box: {box} at {start:.2f}s\n" if box else ""
    timed = f"- Timeframe: {start:.2f}s - {end:.2f}s"
    return f"{cue.title()} Cue:\n{timed}\n{boxed}- Description: There.\n"


def _look(frames):
    """The first square's colour, times and box."""
    sightings = []
    for index, (_, pixels) in enumerate(frames):
        for number, colour in enumerate(COLOURS):
            ys, xs = np.nonzero(np.abs(pixels.astype(int) - colour).max(axis=2) < 45)
            if len(xs) > 25:
                sightings.append((index, number, xs, ys))
    if not sightings:
        return None
    first, number, xs, ys = sightings[0]
    last = max(s[0] for place, s in enumerate(sightings) if s[0] == first + place)
    corners = [
        (xs.min() - 3) / WIDTH,
        (ys.min() - 3) / HEIGHT,
        (xs.max() + 4) / WIDTH,
        (ys.max() + 4) / HEIGHT,
    ]
    return (
        number,
        frames[first][0],
        frames[last][0],
        [int(1000 * c) for c in np.clip(corners, 0, 1)],
    )


def _listen(sound, pitches):
    """The first tone's pitch and times."""
    if sound is None:
        return None
    levels = np.abs(np.fft.rfft(_windows(sound)))[:, [pitch // 20 for pitch in pitches]]
    (loud,) = np.nonzero(levels.max(axis=1) > 30)
    if not len(loud):
        return None
    last = max(index for place, index in enumerate(loud) if index == loud[0] + place)
    return int(levels[loud[0]].argmax()), loud[0] / 20, (last + 1) / 20, None


def _is_masked(frames, sound):
    grey = any((np.abs(p.astype(int) - 128).max(axis=2) < 6).sum() > 300 for _, p in frames)
    return grey or (sound is not None and not _windows(sound).any(axis=1).all())


def _windows(sound):
    return sound[: len(sound) // 800 * 800].reshape(-1, SAMPLE_RATE // 20)
