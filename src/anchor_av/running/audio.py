"""The sound of a view, and its transcript.

Transcripts are made from the altered sound, so what a view removes is gone from them too.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anchor_av.core import spans
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Line
from anchor_av.core.requests import Request, Sound
from anchor_av.core.settings import Delivery
from anchor_av.core.spans import Span
from anchor_av.core.views import View
from anchor_av.media.cache import Cache
from anchor_av.media.reader import MediaReader
from anchor_av.media.sound import SAMPLE_RATE, Samples, audible_spans, encode_wav
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.planning import Task

# A longer piece times its words worse, and a shorter one gives the transcriber too little to go on.
_SHORTEST_CUT_SECONDS, _LONGEST_SECONDS = 3, 8
_PAUSE_SECONDS = 0.5
# Soft first and last sounds lie below the level that counts as audible.
_MARGIN_SECONDS = 0.1
_WINDOW = SAMPLE_RATE // 10


def cut_at_pauses(samples: Samples) -> list[tuple[int, int]]:
    """Return the first and the end sample of each piece. Silence between them is left out."""
    pieces = []
    for start, end in spans.merge(audible_spans(samples), gap=_PAUSE_SECONDS):
        first = max(0, round((start - _MARGIN_SECONDS) * SAMPLE_RATE))
        last = min(len(samples), round((end + _MARGIN_SECONDS) * SAMPLE_RATE))
        while last - first > _LONGEST_SECONDS * SAMPLE_RATE:
            earliest = first + _SHORTEST_CUT_SECONDS * SAMPLE_RATE
            latest = min(first + _LONGEST_SECONDS * SAMPLE_RATE, last - SAMPLE_RATE)
            cut = earliest + _quietest(samples[earliest:latest])
            pieces.append((first, cut))
            first = cut
        pieces.append((first, last))
    return pieces


def _quietest(samples: Samples) -> int:
    windows = samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    return int(np.argmin(windows.std(axis=1))) * _WINDOW + _WINDOW // 2


# Lossy codecs smear a sound a little beyond its span.
_SMEAR_SECONDS = 0.03
_BLOCK_SECONDS = 300


@dataclass(frozen=True)
class Hearing:
    """The sound of one stretch as a model gets it, timed on the media's clock."""

    delivery: Delivery = "none"
    audible: tuple[Span, ...] = ()
    muted: tuple[Span, ...] = ()
    transcript: tuple[Line, ...] = ()
    recording: Sound | None = None


@dataclass(frozen=True)
class Listener:
    """What cannot be decoded or transcribed is an error, never passed off as silence."""

    caller: Caller
    # By the name of the model that each one serves.
    transcribers: Mapping[str, Model]
    media_reader: MediaReader
    # A window, and what a user's function made of its sound: None if it took the sound away.
    changed: tuple[Span, Samples | None] | None = None

    def hear(self, task: Task, window: Span, *, record: bool = True) -> Hearing:
        """Return what the model hears. Without `record`, native sound is only described."""
        delivery = task.setup.sound
        removed = self.changed is not None and self.changed[1] is None
        if not task.view.sound or delivery == "none" or removed:
            return Hearing()
        muted = _muted(task.view, window)
        lines = _subtitles(task, window, muted)
        if not task.sound_source.info.has_sound:
            spoken = spans.merge((line.start, line.end) for line in lines)
            return Hearing(delivery, tuple(spoken), muted, tuple(lines))
        audible: list[Span] = []

        def listen(block: Span) -> Samples:
            samples, start = self._samples(task, block, muted), block[0]
            found = [(round(start + a, 3), round(start + b, 3)) for a, b in audible_spans(samples)]
            audible.extend(found)
            if delivery == "transcript" and found:
                transcriber, content = self.transcribers[task.model], task.sound_source.digest
                lines.extend(transcribe(self.caller, transcriber, samples, block, content))
            return samples

        recording = None
        if delivery == "native" and record:
            recording = Sound(encode_wav(map(listen, blocks_of(window))))
        else:
            for block in blocks_of(window):
                listen(block)
        return Hearing(delivery, tuple(spans.merge(audible)), muted, tuple(lines), recording)

    def play(self, task: Task, window: Span) -> Iterator[Samples]:
        """Return the sound as the view alters it, a few minutes at a time."""
        muted = _muted(task.view, window)
        return (self._samples(task, block, muted) for block in blocks_of(window))

    def _samples(self, task: Task, block: Span, muted: tuple[Span, ...]) -> Samples:
        if self.changed and (whole := self.changed[1]) is not None:
            first, last = (round((time - self.changed[0][0]) * SAMPLE_RATE) for time in block)
            return whole[first:last]
        path, content = task.sound_source.path, task.sound_source.digest
        pieces = _pieces(task.view, block)
        samples = np.concatenate(
            [self.media_reader.sound(path, content, *piece) for piece in pieces]
        )
        for span in spans.intersect(muted, [block]):
            first, last = (round((time - block[0]) * SAMPLE_RATE) for time in span)
            samples[first:last] = 0
        return samples


def transcribe(
    caller: Caller, transcriber: Model, samples: Samples, block: Span, digest: str
) -> list[Line]:
    """Return the lines in one of `blocks_of`.

    Replies are cached for every command on this machine.
    """
    longest = transcriber.profile.max_sound_seconds
    step = math.floor(longest * SAMPLE_RATE) if longest else len(samples)
    start, lines = block[0], []
    pieces = [(0, len(samples))] if transcriber.profile.times_words else cut_at_pauses(samples)
    for first, end in [(at, min(at + step, b)) for a, b in pieces for at in range(a, b, step)]:
        request = Request((Sound(encode_wav(samples[first:end])),), topic=digest)
        reply = caller.call(transcriber, request, cache=Cache("transcripts"))
        if reply.status == "failed":
            raise MediaError(f"{transcriber.name} gave no transcript. {reply.reason}")
        lines += _placed(reply.lines, (0, math.inf), start + first / SAMPLE_RATE)
    return _placed(lines, block, start)


def blocks_of(window: Span) -> list[Span]:
    """Return equal parts of the window, so that hours of sound are never in memory at once."""
    start, end = window
    count = max(1, math.ceil((end - start) / _BLOCK_SECONDS))
    length = round((end - start) / count, 3)
    return list(pairwise([*(start + index * length for index in range(count)), end]))


def _pieces(view: View, window: Span) -> list[Span]:
    """Return the stretches of the sound's own file that fill the window, one after another."""
    if view.soundtrack is None:
        return [window]
    first, last = view.soundtrack.window
    at = first + (window[0] - view.window[0] + view.soundtrack.offset) % (last - first)
    pieces, left = [], window[1] - window[0]
    while left > 0:
        taken = min(left, last - at)
        pieces.append((at, at + taken))
        at, left = first, round(left - taken, 9)
    return pieces


def _muted(view: View, window: Span) -> tuple[Span, ...]:
    if view.mask is None:
        return ()
    marked = spans.pad(view.mask.sound, _SMEAR_SECONDS)
    return tuple(
        spans.without([window], marked) if view.mask.keep else spans.intersect(marked, [window])
    )


def _subtitles(task: Task, window: Span, muted: tuple[Span, ...]) -> list[Line]:
    # A line cannot be cut, so it goes if any of it is hidden, or less than half of it is kept.
    lines: list[Line] = []
    start = window[0]
    for piece in _pieces(task.view, window):
        lines += _placed(task.subtitles, piece, start)
        start += piece[1] - piece[0]
    keeping = task.view.mask is not None and task.view.mask.keep

    def survives(line: Line) -> bool:
        lost = spans.length(spans.intersect([(line.start, line.end)], muted))
        return lost <= ((line.end - line.start) / 2 if keeping else _SMEAR_SECONDS + 1e-6)

    return _placed(filter(survives, lines), window, window[0])


def _placed(lines: Iterable[Line], stretch: Span, start: float) -> list[Line]:
    """Return the lines within a stretch, moved so that it begins at `start`."""
    shift = start - stretch[0]
    return [
        Line(start=round(a + shift, 3), end=round(b + shift, 3), text=" ".join(line.text.split()))
        for line in lines
        for a, b in spans.intersect([(line.start, line.end)], [stretch])
    ]
