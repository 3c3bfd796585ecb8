"""The sound of a view, and its transcript.

Transcripts are made from the altered sound, so what a view removes is gone from them too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from anchor_av.core import spans
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Line
from anchor_av.core.requests import Request, Sound
from anchor_av.core.settings import Delivery
from anchor_av.core.spans import Span
from anchor_av.core.views import View
from anchor_av.media.sound import SAMPLE_RATE, Samples, audible_spans, encode_wav, read_sound
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.planning import Task

# Lossy codecs smear a sound a little beyond its span.
_SMEAR_SECONDS = 0.03


@dataclass(frozen=True)
class Hearing:
    """The sound of one stretch as a model gets it, timed on the media's clock."""

    delivery: Delivery = "none"
    audible: tuple[Span, ...] = ()
    muted: tuple[Span, ...] = ()
    transcript: tuple[Line, ...] = ()
    recording: Sound | None = None


class Listener:
    """What cannot be decoded or transcribed is an error, never passed off as silence."""

    def __init__(self, caller: Caller, transcriber: Model | None) -> None:
        self._caller = caller
        self._transcriber = transcriber

    def hear(self, task: Task, window: Span) -> Hearing:
        delivery, start = task.setup.sound, window[0]
        if not task.view.sound or delivery == "none":
            return Hearing()
        pieces, muted = _pieces(task.view, window), _muted(task.view, window)
        if not task.sound_source.info.has_sound:
            said = _placed(_subtitles(task, pieces, start, muted), window, start)
            spoken = spans.merge((line.start, line.end) for line in said)
            return Hearing(delivery, tuple(spoken), muted, tuple(said))
        samples = np.concatenate([read_sound(task.sound_source.path, *piece) for piece in pieces])
        for span in muted:
            first, last = (round((time - start) * SAMPLE_RATE) for time in span)
            samples[first:last] = 0
        audible = tuple(
            (round(start + a, 3), round(start + b, 3)) for a, b in audible_spans(samples)
        )
        if delivery == "native":
            return Hearing(delivery, audible, muted, recording=Sound(encode_wav(samples)))
        if delivery == "subtitles":
            lines = _subtitles(task, pieces, start, muted)
        else:
            lines = self._transcribe(samples, start) if audible else []
        return Hearing(delivery, audible, muted, tuple(_placed(lines, window, start)))

    def _transcribe(self, samples: Samples, start: float) -> list[Line]:
        assert self._transcriber is not None
        longest = self._transcriber.profile.max_sound_seconds
        step = math.floor(longest * SAMPLE_RATE) if longest else len(samples)
        lines = []
        for first in range(0, len(samples), step):
            request = Request((Sound(encode_wav(samples[first : first + step])),))
            reply = self._caller.call(self._transcriber, request)
            if reply.status == "failed":
                raise MediaError(f"{self._transcriber.name} gave no transcript. {reply.reason}")
            lines += _placed(reply.lines, (0, math.inf), start + first / SAMPLE_RATE)
        return lines


def _pieces(view: View, window: Span) -> list[Span]:
    """The stretches of the sound's own file that fill the window, one after another."""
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


def _subtitles(task: Task, pieces: list[Span], start: float, muted: tuple[Span, ...]) -> list[Line]:
    """A line cannot be cut, so it goes if any of it is hidden, or less than half of it is kept."""
    lines: list[Line] = []
    for piece in pieces:
        lines += _placed(task.sound_source.subtitles, piece, start)
        start += piece[1] - piece[0]
    keeping = task.view.mask is not None and task.view.mask.keep

    def survives(line: Line) -> bool:
        lost = spans.length(spans.intersect([(line.start, line.end)], muted))
        return lost <= ((line.end - line.start) / 2 if keeping else _SMEAR_SECONDS + 1e-6)

    return [line for line in lines if survives(line)]


def _placed(lines: Iterable[Line], stretch: Span, start: float) -> list[Line]:
    """The lines within a stretch, moved so that it begins at `start`."""
    shift = start - stretch[0]
    return [
        Line(start=round(a + shift, 3), end=round(b + shift, 3), text=" ".join(line.text.split()))
        for line in lines
        for a, b in spans.intersect([(line.start, line.end)], [stretch])
    ]
