"""Scripted models that answer the `colour`, `sound` and `source` probes from what they are sent.

They find shapes in the pixels and effects in the samples, and know nothing else of a clip.
"""

import base64
import hashlib
import io
import json
import re
from functools import cache, lru_cache
from itertools import groupby

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from anchor_av.building.probes.generate import pictures
from anchor_av.building.probes.scene import COLOURS, SHAPES, Look, MovingShape, ProbeScene, Shot
from anchor_av.building.sounds import EFFECTS, effect
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import SAMPLE_RATE
from support.audited_models import AuditedModel
from support.server import Raw

STEP = SAMPLE_RATE // 50


class ProbeReader(AuditedModel):
    """The fragile kind knows a mask by any difference from what it was sent before `audited`."""

    audited = False

    def __init__(self, kind, **habits):
        super().__init__(kind, **habits)
        self._unmasked = set()

    def __call__(self, request):
        if "Final Answer" not in request.text:
            # One part of a long clip. The notes are all that the last request gets.
            return f"Notes {json.dumps(perceive(request)).encode().hex()}"
        return super().__call__(request)

    def read(self, request, question, options):
        notes = re.findall(r"Notes ([0-9a-f]+)", request.text)
        parts = [json.loads(bytes.fromhex(note)) for note in notes] or [perceive(request)]
        things, sounds, prints = ([x for part in parts for x in part[n]] for n in range(3))
        if not self.audited:
            self._unmasked.update(prints)
        answer, seen, heard = solve(question, options, things, sounds)
        if self.kind == "decoy" and answer:
            times = {thing[0] for thing in seen}
            others = [thing for thing in things if thing[0] not in times]
            alike = next(groupby(others, lambda thing: thing[1]), (None, ()))[1]
            seen = seen and list(alike)[:2]
            heard = heard and next((sound for sound in sounds if sound != heard), heard)
        if self.kind == "honest-twice":
            # A probe holds its evidence once, so this one cites only the first part of it.
            seen, heard = seen[:1], heard and (heard[0], heard[0] + 0.45)
        citations = [("audio", *heard[:2], None)] if heard else []
        if seen:
            citations.append(("visual", seen[0][0], seen[-1][0] + 0.1, seen[0][2]))
        if self.kind == "vague":
            citations = [(cue, 0, 3600, None) for cue, *_ in citations]
        return answer, citations, not self._unmasked.issuperset(prints)


def solve(question, options, things, sounds):
    """The answer, the sightings that show it, and the sound that does."""
    if shape := re.match(r"What colour is the (\w+)", question):
        seen = [thing for thing in things if thing[1].endswith(shape[1])]
        answer, heard = seen and seen[0][1].split()[0], None
    elif name := re.search(r"the sound of a (\w+)", question):
        heard = next((sound for sound in sounds if sound[2] == name[1]), None)
        during = [thing for thing in things if heard and -0.06 < thing[0] - heard[0] < 1.06]
        tracks = ([thing for thing in during if f"the {thing[1]}" == option] for option in options)
        moving = (t for t in tracks if t and np.abs(np.subtract(t[0][2], t[-1][2])).max() > 25)
        seen = next(moving, [])
        answer = seen and f"the {seen[0][1]}"
    else:
        heard = next((sound for sound in sounds if f"a {sound[2]}" in options), None)
        answer, seen = heard and f"a {heard[2]}", []
    return answer if answer in options else None, seen, heard


def perceive(request):
    """Things as (time, look, box), sounds as (start, end, name), and a hash of the media."""
    parts, text = request.parts, request.text
    urls = [part[part["type"]]["url"] for part in parts if part["type"].endswith("_url")]
    if urls and urls[0].startswith("data:video"):
        frames = things_in_video(urls[0])
    else:
        times = map(float, re.findall(r"Frame at ([\d.]+)s:", text))
        frames = list(zip(times, map(things_in_picture, urls), strict=True))
    lines = re.findall(r"\[([\d.]+)s - ([\d.]+)s\] A (\w+) sounds", text)
    sounds = [(float(start), float(end), name) for start, end, name in lines]
    if (samples := request.sound) is not None:
        # A part of a long clip starts at the whole second before its first frame.
        start = int(frames[0][0]) if frames else 0
        sounds = [(start + a, start + b, name) for a, b, name in sounds_in(samples)]
    media = json.dumps([[part for part in parts if part["type"] != "text"], lines])
    things = [(time, *thing) for time, own in frames for thing in own]
    return things, sounds, [hashlib.sha256(media.encode()).hexdigest()]


def transcriber(request):
    """Captions each effect that it hears."""
    found = sounds_in(request.sound)
    segments = [{"start": a, "end": b, "text": f"A {name} sounds."} for a, b, name in found]
    return Raw(200, {"text": " ".join(each["text"] for each in segments), "segments": segments})


@lru_cache(20_000)
def things_in_picture(url):
    return things_in(decode_picture(base64.b64decode(url.partition(",")[2])))


@lru_cache(500)
def things_in_video(url):
    with av.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as file:
        return [(f.time, things_in(f.to_ndarray(format="rgb24"))) for f in file.decode(video=0)]


def things_in(pixels):
    """Each whole shape, as its look and its box in thousandths."""
    things = []
    for outline, colour, (rows, columns) in blobs(pixels):
        fits = {name: (outline & s).sum() / (outline | s).sum() for name, s in known()[0].items()}
        shape = max(fits, key=fits.get)
        name = min(COLOURS, key=lambda name: np.abs(known()[1][name] - colour).sum())
        corners = np.array([columns.start - 1, rows.start - 1, columns.stop + 1, rows.stop + 1])
        box = (1000 * corners / (pixels.shape[1::-1] * 2)).clip(0, 1000).round().astype(int)
        if (
            fits[shape] > 0.7
            and 0.8 < (rows.stop - rows.start) / (columns.stop - columns.start) < 1.25
        ):
            things.append((f"{name} {shape}", box.tolist()))
    return things


def blobs(pixels):
    red, green, blue = pixels.transpose(2, 0, 1)
    vivid = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue) > 70
    labels, _ = ndimage.label(vivid)
    for number, place in enumerate(ndimage.find_objects(labels), start=1):
        if (own := labels[place] == number).sum() > 100:
            outline = np.array(Image.fromarray(own).resize((24, 24)))
            yield outline, np.median(pixels[place][own], axis=0), place


@cache
def known():
    """The outline of each shape, and the value of each colour."""

    def drawn(colour, shape):
        actor = MovingShape(Look(colour, shape), 96, (8, 8), (0, 0), range(1))
        return next(blobs(next(pictures(ProbeScene((Shot(range(1), (actor,)),), ())))))

    outlines = {shape: drawn("red", shape)[0] for shape in SHAPES}
    return outlines, {colour: drawn(colour, "square")[1] for colour in COLOURS}


def sounds_in(samples):
    """Each effect of which a quarter of a second or more is heard."""
    levels = np.abs(samples[: len(samples) // STEP * STEP]).reshape(-1, STEP).max(axis=1)
    loud = np.nonzero(levels > 0.004)[0]
    sounds = []
    for run in np.split(loud, np.nonzero(np.diff(loud) > 9)[0] + 1):
        if len(run) and run[-1] - run[0] > 12:
            heard = spectrum(samples[run[0] * STEP : (run[-1] + 1) * STEP])
            fit, name = max((float(heard @ each), name) for name, each in spectra())
            if fit > 0.9:
                sounds.append((int(run[0]) / 50, int(run[-1] + 1) / 50, name))
    return sounds


def spectrum(samples):
    windows = samples[: len(samples) // STEP * STEP].reshape(-1, STEP) * np.hanning(STEP)
    levels = np.sqrt((np.abs(np.fft.rfft(windows)) ** 2).mean(axis=0))
    return levels / np.linalg.norm(levels)


@cache
def spectra():
    halves = (slice(None), slice(SAMPLE_RATE // 2), slice(SAMPLE_RATE // 2, None))
    return [(name, spectrum(effect(name)[part])) for name in EFFECTS for part in halves]
