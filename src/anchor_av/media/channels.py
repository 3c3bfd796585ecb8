"""Mixing a track's channels into one without losing what they hold."""

import numpy as np
from numpy.typing import NDArray

# The mean of the channels is used unless it has less than this share of the loudest one's level.
_LEAST_KEPT = 1 / 5
# In a fraction of a second, bass can be out of phase by chance, but never this exactly.
_CANCELLED = 1 / 30


def mixing_weights(covariance: NDArray[np.float64]) -> tuple[float, ...] | None:
    """A weight for each channel, or None where their mean will do.

    Channels that oppose the loudest one are inverted, and the sum is given the loudest one's level.
    """
    loudest = int(covariance.diagonal().argmax())
    power = covariance[loudest, loudest]
    if covariance.mean() >= _LEAST_KEPT**2 * power:
        return None
    opposed = covariance[loudest] < -0.5 * np.sqrt(power * covariance.diagonal())
    signs = np.where(opposed, -1.0, 1.0)
    # Channels may still cancel each other. The loudest alone then has the level that is wanted.
    if (summed := signs @ covariance @ signs) < power / 2:
        return tuple(float(channel == loudest) for channel in range(len(signs)))
    return tuple((signs * np.sqrt(power / summed)).tolist())


def mix(channels: NDArray[np.float32], weights: tuple[float, ...] | None) -> NDArray[np.float32]:
    """Mix samples of shape (samples, channels). A broadcast may change its channels midway."""
    if weights is None or len(weights) != channels.shape[1]:
        return np.asarray(channels.mean(axis=1))
    return np.asarray((channels * np.array(weights, np.float32)).sum(axis=1))


def restore_cancelled(mixed: NDArray[np.float32], first: NDArray[np.float32], block: int) -> None:
    """Put the first channel in place of the mix, in each block of samples where the mix lost it.

    An edited video can have one shot whose phase is opposite to the rest.
    """
    for start in range(0, len(mixed), block):
        part = slice(start, start + block)
        if len(alone := first[part]) > block // 10 and mixed[part].std() < _CANCELLED * alone.std():
            mixed[part] = alone
