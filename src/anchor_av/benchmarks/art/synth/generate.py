"""Generate items and their sound tracks for ART's nine tasks: `anchor synth art`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from random import Random

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.signal import resample_poly

from anchor_av.benchmarks.art.synth.bank import ENGLISH, Bank, Recording
from anchor_av.benchmarks.art.synth.manifest import read_bank
from anchor_av.benchmarks.art.synth.recordings import Recordings
from anchor_av.benchmarks.art.synth.template import Part, Template
from anchor_av.benchmarks.art.synth.templates import supported
from anchor_av.benchmarks.art.tasks import TASKS, task_code
from anchor_av.building.sounds import CLICK_SECONDS, faded
from anchor_av.building.synthesis import Advance, SynthesisJob, fill_folder, require_some
from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item, Step
from anchor_av.media.sound import SAMPLE_RATE, Samples, encode_wav

# Published, though the paper does not say that the level is RMS.
_LEVEL_DBFS = -20
_BACKGROUND_DB = -20
_LONGEST_SOUND_SECONDS = 5
# Ours: the paper gives no lengths for its fades and silences.
_FADE_OUT_SECONDS = 0.25
_BACKGROUND_FADE_SECONDS = 0.5
_BACKGROUND_ALONE_SECONDS = 1.0
_EDGE_SECONDS = 0.3
_AFTER_QUESTION_SECONDS = 1.0
_GAP_SECONDS = (0.7, 0.9)
# Leaves room for a background's peaks.
_HIGHEST_PEAK = 0.9
_LIMITER_PASSES = 3
# Odd, so that the window is centred on the peak: 10 ms.
_LIMITER_SAMPLES = 161
# Pitch goes with speed, as on a tape.
_SLOW, _FAST = 5, 7


@dataclass(frozen=True)
class Placed:
    """Samples, and the index of the first in the track."""

    start: int
    samples: Samples

    @property
    def end(self) -> int:
        return self.start + len(self.samples)

    @property
    def span(self) -> tuple[float, float]:
        return self.start / SAMPLE_RATE, self.end / SAMPLE_RATE


@dataclass(frozen=True)
class MixedTrack:
    """`parts` has each recording, and its background if it has one."""

    question: Placed
    parts: list[tuple[Placed, Placed | None]]

    def samples(self) -> Samples:
        layers = [self.question, *(layer for part in self.parts for layer in part if layer)]
        track = np.zeros(max(layer.end for layer in layers) + _count(_EDGE_SECONDS), np.float32)
        for layer in layers:
            track[layer.start : layer.end] += layer.samples
        return track


def lay_out(
    question: str, twin: str, parts: Sequence[Part], recordings: Recordings, chance: Random
) -> MixedTrack:
    # The question gets the room of the longer of it and its twin, so both tracks are as long.
    asked, other = recordings.question(question), recordings.question(twin)
    position = _count(_EDGE_SECONDS) + max(len(asked), len(other))
    track = MixedTrack(Placed(position - len(asked), _levelled(asked)), [])
    position += _count(_AFTER_QUESTION_SECONDS)
    for part, samples in zip(parts, _played(parts, recordings), strict=True):
        if part.behind is None:
            front, back = Placed(position, samples), None
        else:
            alone = _count(_BACKGROUND_ALONE_SECONDS)
            behind = _background(recordings.of(part.behind), samples, len(samples) + 2 * alone)
            front, back = Placed(position + alone, samples), Placed(position, behind)
        track.parts.append((front, back))
        position = (back or front).end + _count(chance.uniform(*_GAP_SECONDS))
    return track


def _played(parts: Sequence[Part], recordings: Recordings) -> list[Samples]:
    sources = [recordings.of(part.clip) for part in parts]
    longest = _count(_LONGEST_SOUND_SECONDS)
    # Tunes are cut to what is left of the shortest if sped up, so that length shows no change.
    tune = min(longest, min(map(len, sources)) * _SLOW // _FAST)
    played = []
    for part, samples in zip(parts, sources, strict=True):
        if part.clip.kind != "speech":
            samples = _changed(part, samples, tune if part.clip.kind == "tune" else longest)
            fade = min(_FADE_OUT_SECONDS, len(samples) / SAMPLE_RATE / 4)
            samples = faded(samples, CLICK_SECONDS, fade)
        played.append(_levelled(samples))
    return played


def _changed(part: Part, samples: Samples, count: int) -> Samples:
    if part.change == "played backwards":
        return samples[:count][::-1]
    if part.change:
        up, down = (_SLOW, _FAST) if part.change == "sped up" else (_FAST, _SLOW)
        samples = np.asarray(resample_poly(samples, up, down), np.float32)
    return samples[:count]


def _background(samples: Samples, speech: Samples, count: int) -> Samples:
    room = 1 - float(np.abs(speech).max())
    lowered = _levelled(np.resize(samples, count), _LEVEL_DBFS + _BACKGROUND_DB, room)
    return faded(lowered, _BACKGROUND_FADE_SECONDS, _BACKGROUND_FADE_SECONDS)


def _levelled(samples: Samples, dbfs: float = _LEVEL_DBFS, peak: float = _HIGHEST_PEAK) -> Samples:
    # At this level. Speech often passes `peak` there, so it is turned down around its peaks.
    # Limiting lowers the level, and making up for that raises the peaks again.
    for _ in range(_LIMITER_PASSES):
        samples = samples * np.float32(10 ** (dbfs / 20) / samples.std())
        if np.abs(samples).max() <= peak:
            break
        gain = minimum_filter1d(peak / np.maximum(np.abs(samples), peak), _LIMITER_SAMPLES)
        samples = np.asarray(samples * uniform_filter1d(gain, _LIMITER_SAMPLES), np.float32)
    return samples


def _count(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


# Far more than a template got when the bank was tried, so that one which passed does not fail here.
_TRIES = 50_000


@dataclass(frozen=True)
class TrackSpec:
    """Item `number` of a template under a seed.

    Four in a row share a draw. Items 0 and 1 are twins: the same recordings, asked about with each
    value of the slot. Items 2 and 3 ask the same two questions of the other scene.
    """

    bank: Bank
    template: Template
    seed: int
    number: int

    @property
    def id(self) -> str:
        """A digest, so that no name says anything about the item."""
        return f"art-{digest(self.seed, self.template.name, self.number)[:16]}"

    @property
    def media(self) -> str:
        return f"{self.id}.wav"

    def make(self, recordings: Recordings) -> tuple[Item, MixedTrack]:
        name, pair, four = self.template.name, self.number // 2, self.number // 4
        if (draw := self.template.draw(self.bank, f"{self.seed} {four}", _TRIES)) is None:
            raise SetupError(f"The bank has too little for {name}. Add {self.template.needs}.")
        choices = list(draw.scenes)
        true = choices[(pair + seed_of("scene", self.seed, name, four)) % 2]
        if (self.number + seed_of("question", self.seed, name, pair)) % 2:
            choices.reverse()
        question, twin = (self.template.question.format(choice=c, **draw.slots) for c in choices)
        parts = [Part(one) if isinstance(one, Recording) else one for one in draw.scenes[true]]
        track = lay_out(question, twin, parts, recordings, Random(f"{self.seed} {name} {pair}"))
        item = Item(
            id=self.id,
            media=self.media,
            question=question,
            answer="Yes" if choices[0] == true else "No",
            question_in_media=True,
            reference=(
                _step(track.question, "The question is asked.", question),
                *_steps(parts, track),
            ),
            group=name,
            tags={"task": self.template.task, "template": name},
            labelled_by="generator",
            extra={"bank": self.bank.key},
        )
        return item, track


def recipes(
    bank: Bank, templates: Mapping[str, Sequence[Template]], seed: int, count: int
) -> Iterator[TrackSpec]:
    # The tasks take turns, and so do a task's templates, a pair of twins at a time.
    tasks = list(templates)
    for index, turn in (divmod(number, len(tasks)) for number in range(count)):
        among = templates[tasks[turn]]
        lap, place = divmod(index // 2, len(among))
        template = among[(place + seed_of("template", seed, tasks[turn])) % len(among)]
        yield TrackSpec(bank, template, seed, 2 * lap + index % 2)


def _steps(parts: Sequence[Part], track: MixedTrack) -> Iterator[Step]:
    for part, (front, back) in zip(parts, track.parts, strict=True):
        yield _step(front, _described(part), part.clip.text)
        if part.behind and back:
            yield _step(back, f"In the background: {part.behind.name}.")


def _described(part: Part) -> str:
    clip = part.clip
    if clip.kind != "speech":
        return f"{clip.kind.capitalize()}: {', '.join(filter(None, (clip.name, part.change)))}."
    manner = clip.accent and f"{clip.accent} accent" if clip.language == ENGLISH else clip.language
    return f"Speaker: {', '.join(filter(None, (clip.speaker, clip.gender, manner)))}."


def _step(placed: Placed, description: str, quote: str = "") -> Step:
    return Step(cue="audio", spans=(placed.span,), quote=quote, description=description)


# A hundred times ART, and about 400 GB.
MOST_ITEMS = 900_000


def synth_art(
    out: str | Path,
    count: int,
    *,
    seed: int = 0,
    tasks: Sequence[str] = (),
    bank: str | Path | None = None,
) -> Path:
    """Write `count` WAV files and `items.jsonl` into the folder `out`, and return its path.

    The tasks take turns. An item depends only on the bank, the seed, its task and its number within
    that task, so a larger count in the same folder adds to what is there.

    Args:
        out: The folder. It is created if need be.
        count: The number of items in all.
        seed: Any whole number.
        tasks: Codes or names of ART's tasks; all nine by default.
        bank: A folder with a manifest, or the manifest itself, in place of the built-in bank.

    Raises:
        SetupError: An argument is out of range, the bank cannot support a task, or there is no
            voice.
        DataError: The bank has faults, or the folder cannot be written or holds other items.
    """
    codes = _chosen(tasks)
    require_some(count)
    if count > MOST_ITEMS:
        raise SetupError(f"The count is {count:,}. Ask for at most {MOST_ITEMS:,} in a folder.")
    recordings = Recordings()
    clips = read_bank(None if bank is None else Path(bank), recordings)
    templates = supported(clips, codes)
    # An item is asked for and then its track.
    make = lru_cache(1)(partial(TrackSpec.make, recordings=recordings))

    def item(recipe: TrackSpec) -> Item:
        return make(recipe)[0]

    def write(recipe: TrackSpec, path: Path, advance: Advance) -> None:
        path.write_bytes(encode_wav(make(recipe)[1].samples()))
        advance()

    def orders() -> Iterator[SynthesisJob]:
        for recipe in recipes(clips, templates, seed, count):
            yield SynthesisJob(
                recipe.id, recipe.media, partial(item, recipe), partial(write, recipe)
            )

    return fill_folder(Path(out), orders, "Items", protocol="art")


def _chosen(tasks: Sequence[str]) -> list[str]:
    # In the paper's order, so that the order in which they are named changes nothing.
    named = [tasks] if isinstance(tasks, str) else tasks
    for name in named:
        if task_code(name) is None:
            raise SetupError(f"There is no task `{name}`. Choose from: {', '.join(TASKS)}.")
    return [code for code in TASKS if code in map(task_code, named) or not named]
