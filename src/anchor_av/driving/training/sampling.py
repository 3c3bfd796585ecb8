"""How likely each frame is to be drawn, in each phase."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from anchor_av.driving.training.index import Row
from anchor_av.driving.training.weights import Phase
from anchor_av.driving.vocabulary import is_rare

Weights = NDArray[np.float64]

_MOTION = {"stay": 1.2, "start": 1.8, "stop": 3.0, "decel": 2.0, "accel": 1.0, "keep": 1.0}


def probabilities(rows: Sequence[Row], phase: Phase) -> Weights:
    intents = Counter(row.intent for row in rows)
    weights: Weights = np.array([1 / intents[row.intent] for row in rows])
    if phase != "Ib":
        weights *= _context(rows)
    if phase != "Ia":
        weights *= [np.clip(row.elements, 1, 4) * (2 if row.elements >= 3 else 1) for row in rows]
    if phase == "II":
        weights = np.minimum(weights / weights.mean(), 8)
        weights *= [_MOTION[str(row.motion)] for row in rows]
        weights *= [1.5 if any(is_rare(value) for _, value in row.values) else 1 for row in rows]
    return weights / float(weights.sum())


def _context(rows: Sequence[Row]) -> Weights:
    rarity = np.maximum(
        _rarity([row.weather for row in rows]), _rarity([row.visibility for row in rows])
    )
    eventful = [2 if set(row.events) - {"Roadside parking"} else 1 for row in rows]
    return np.clip(rarity * eventful, 1, 5)


def _rarity(values: Sequence[str | None]) -> Weights:
    """A missing label is not a rare condition."""
    counts = Counter(filter(None, values))
    commonest = max(counts.values(), default=1)
    return np.array([(commonest / counts[value]) ** 0.3 if value else 1.0 for value in values])
