"""Cuts sound at its pauses, so that a transcriber without times can be timed piece by piece."""

import numpy as np

from anchor_av.core import spans
from anchor_av.media.sound import SAMPLE_RATE, Samples, audible_spans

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
