"""The stuff that generated sounds are made of."""

import numpy as np
from numpy.typing import NDArray

from anchor_av.media.sound import SAMPLE_RATE, Samples, audible_spans

Wave = NDArray[np.float64]

# A sound that starts or stops at full level clicks.
CLICK_SECONDS = 0.004


def moments(seconds: float) -> Wave:
    """The time of each sample of a sound of this length."""
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def tone(hertz: float, seconds: Wave) -> Wave:
    return np.sin(2 * np.pi * hertz * seconds)


def glide(hertz: Wave) -> Wave:
    return np.sin(2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE)


def struck(seconds: Wave, *partials: tuple[float, float, float]) -> Wave:
    """Partials that die away, each given as hertz, strength and decay per second."""
    waves = [level * tone(hz, seconds) * np.exp(-decay * seconds) for hz, level, decay in partials]
    return np.asarray(np.sum(waves, axis=0))


def faded(samples: Wave | Samples, in_seconds: float, out_seconds: float) -> Samples:
    """Rising from nothing and falling to nothing, in straight lines."""
    seconds = np.arange(len(samples)) / SAMPLE_RATE
    gain = np.minimum(np.minimum(seconds / in_seconds, seconds[::-1] / out_seconds), 1)
    return np.asarray(samples * gain, np.float32)


def trimmed(samples: Samples) -> Samples:
    """From the first audible moment to the last: the silence around a sound is not evidence."""
    if not (spans := audible_spans(samples)):
        return samples[:0]
    return samples[round(spans[0][0] * SAMPLE_RATE) : round(spans[-1][1] * SAMPLE_RATE)]
