"""When sounds begin, from the signal alone. It says nothing of what they are."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, signal

from anchor_av.core import spans
from anchor_av.media.sound import AUDIBLE_FLOOR_DBFS, SAMPLE_RATE, Samples, audible_spans

_STEPS_PER_SECOND = 100
_WINDOW = 512
# In bins of 31 Hz. A narrower band of plain noise wavers enough to pass for a sound.
_BAND_EDGES = (2, 10, 18, 26, 36, 48, 64, 84, 110, 144, 192)
# A band has to pass by so much the most that it held over `_PAST_STEPS`, `_LAG_STEPS` ago.
_RISE_DB = 6.0
_PAST_STEPS = 12
_LAG_STEPS = 3
_WEAKEST_DB = 3.0
_CLOSEST_STEPS = 25
_LONGEST_EVENT_SECONDS = 10.0
_SLACK_SECONDS = 0.05


class Event(NamedTuple):
    """A sound, in seconds from the first sample. `rise_db` is summed over frequency bands."""

    start: float
    end: float
    rise_db: float


def sound_events(samples: Samples) -> list[Event]:
    """Return each from its onset to the next, or to silence.

    One that is under way starts at zero.
    """
    audible, events = audible_spans(samples), []
    onsets = [*_onsets(samples), (len(samples) / SAMPLE_RATE, 0.0)] if audible else []
    for (start, rise), (following, _) in pairwise(onsets):
        own = next((s for s in audible if spans.covers([s], start, _SLACK_SECONDS)), None)
        if own:
            # Out of silence, the level gives the moment more exactly.
            start = own[0] if start - own[0] <= _SLACK_SECONDS else start
            end = min(following, own[1], start + _LONGEST_EVENT_SECONDS)
            events += [Event(start, end, rise)] if end > start else []
    return events


def _onsets(samples: Samples) -> list[tuple[float, float]]:
    floor = 10 ** (AUDIBLE_FLOOR_DBFS / 10) / len(_BAND_EDGES)
    lead = _PAST_STEPS + _LAG_STEPS - 1
    power = np.pad(_band_power(samples), ((lead, _LAG_STEPS), (0, 0))) + floor
    level = 10 * np.log10(power)
    past = sliding_window_view(level, _PAST_STEPS, axis=0).max(axis=-1)
    now = level[lead:]
    rise = np.maximum(now - past[: len(now)] - _RISE_DB, 0).sum(axis=1)
    peaks = signal.find_peaks(np.pad(rise, 1), height=_WEAKEST_DB)[0] - 1
    total = np.pad(power.sum(axis=1), (0, _LAG_STEPS))
    found: list[tuple[int, float]] = []
    for step in peaks.tolist():
        # A sound that is cut off splashes into every band too, but as the whole gets softer.
        at = lead + step
        louder = total[at : at + _LAG_STEPS].mean() > total[at - 2 * _LAG_STEPS : at - 2].mean()
        if louder and (not found or step - found[-1][0] >= _CLOSEST_STEPS):
            found.append((step, float(rise[step])))
    return [(step / _STEPS_PER_SECOND, strength) for step, strength in found]


def _band_power(samples: Samples) -> NDArray[np.float32]:
    """Return the mean square in each band, for windows centred on each step."""
    taper = np.hanning(_WINDOW).astype(np.float32)
    windows = sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)
    spectra = np.abs(fft.rfft(windows[:: SAMPLE_RATE // _STEPS_PER_SECOND] * taper)) ** 2
    bands = np.add.reduceat(spectra, _BAND_EDGES, axis=1) * 2 / (_WINDOW * (taper**2).sum())
    return np.asarray(bands, np.float32)
