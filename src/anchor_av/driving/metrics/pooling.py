"""Pool frame scores into metrics, with intervals that resample whole scenes.

The chance level of grounding and the scores by which training picks a checkpoint are here too.

In every result, a metric that is not applicable to the chain is absent. One that applies and has
an empty denominator is there, with the value None.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from anchor_av.core.geometry import Size
from anchor_av.driving.metrics.frames import FrameScore
from anchor_av.driving.metrics.rfs import Floats, Numbers
from anchor_av.driving.metrics.table import METRICS, DrivingMetric
from anchor_av.driving.records import Sighting
from anchor_av.scoring.intervals import (
    FEWEST_GROUPS,
    Difference,
    Estimate,
    estimate_numbered,
    paired_difference,
)

_UNDEFINED = Estimate(None, None, 0, 0, 0)

# A small run pairs each frame with several others, to reach this many pairs.
_MIN_PAIRS = 200

Pooled = Mapping[str, float | None]

_STAGE_ONE = {
    "context_accuracy": 0.15,
    "event_f1": 0.15,
    "presence_accuracy": 0.10,
    "rank1_recall": 0.20,
    "near_rate": 0.20,
    "attribute_accuracy": 0.10,
    "rank_accuracy": 0.10,
}


def pool(scores: Iterable[FrameScore]) -> dict[str, float | None]:
    """Return each metric's value, from counts summed over the frames."""
    return {name: found.value if found else None for name, found in _pooled(list(scores)).items()}


def estimates(scores: Iterable[FrameScore]) -> dict[str, Estimate]:
    """Return each metric with its 95% interval. `attempted` and `scored` count the frames in it.

    A mean of several ratios needs ten scenes in each of them for an interval.
    """
    return {
        name: _estimate(found, METRICS[name]) if found else _UNDEFINED
        for name, found in _pooled(list(scores)).items()
    }


def differences(first: Iterable[FrameScore], second: Iterable[FrameScore]) -> dict[str, Difference]:
    """Return `first` minus `second`, on the frames and the metrics that both have."""
    others = {score.frame: score for score in second}
    shared = [score for score in first if score.frame in others]
    ours, theirs = _pooled(shared), _pooled([others[score.frame] for score in shared])
    return {
        name: _difference(ours[name], theirs[name], METRICS[name])
        for name in ours
        if name in theirs
    }


class _Ratios:
    """A metric that is the mean of one or more ratios, with counts of shape (ratios, scenes)."""

    def __init__(self, numerators: Floats, denominators: Floats, frames: int) -> None:
        totals = denominators.sum(axis=1, keepdims=True)
        ratios = numerators.sum(axis=1, keepdims=True) / totals
        self.value = float(ratios.mean())
        self.frames = frames
        self.sizes = denominators.sum(axis=0).astype(np.intp)
        self.scenes = int(np.count_nonzero(denominators, axis=1).min())
        self._influences = ((numerators - ratios * denominators) / totals).mean(axis=0)

    def spread_over(self, sizes: Numbers) -> Floats:
        """Return `sizes` values for each scene, such that their mean is the metric.

        Resampling scenes moves that mean as it moves the metric.

        This lets the toolkit's intervals for a plain mean serve. For one ratio over its own
        sizes, the values are simply each scene's ratio.
        """
        return np.repeat(self.value + self._influences * sizes.sum() / np.maximum(sizes, 1), sizes)


@dataclass(frozen=True)
class Pointing:
    """The points that a model gave for one frame."""

    scene: str
    size: Size
    sightings: Sequence[Sighting]

    def scaled_to(self, size: Size) -> list[Sighting]:
        across, down = size[0] / self.size[0], size[1] / self.size[1]
        return [
            sighting.model_copy(
                update={"point": (sighting.point[0] * across, sighting.point[1] * down)}
            )
            if sighting.point
            else sighting
            for sighting in self.sightings
        ]


def borrowed_points(replies: Mapping[str, Pointing]) -> Iterator[tuple[str, list[list[Sighting]]]]:
    """Yield each frame with the points of replies to other scenes, to measure chance.

    A point counts within a generous reach, and elements crowd the middle of the picture, so a model
    that knows where things usually are finds many of them without looking. Nothing is yielded if
    there is only one scene.
    """
    by_scene = sorted(replies, key=lambda name: (replies[name].scene, name))
    places: dict[str, list[int]] = {}
    for place, name in enumerate(by_scene):
        places.setdefault(replies[name].scene, []).append(place)
    if len(places) < 2:
        return
    rng = Random(0)
    most = len(replies) - max(map(len, places.values()))
    draws = min(math.ceil(_MIN_PAIRS / len(replies)), most)
    for name in by_scene:
        own = places[replies[name].scene]
        drawn = rng.sample(range(len(replies) - len(own)), draws)
        others = (replies[by_scene[n if n < own[0] else n + len(own)]] for n in drawn)
        yield name, [other.scaled_to(replies[name].size) for other in others]


def stage_one_score(pooled: Pooled) -> float | None:
    """Score a Stage I checkpoint from 0 to 1, given the result of `pool`.

    A term without a value drops out, and the other weights are renormalised.
    """
    return _weighted((weight, pooled.get(name)) for name, weight in _STAGE_ONE.items())


def stage_two_score(pooled: Pooled) -> float | None:
    """Score a Stage II checkpoint from 0 to 1. Terms drop out as in `stage_one_score`."""
    missing_text = pooled.get("missing_text")
    has_text = None if missing_text is None else 1 - missing_text
    return _weighted(
        [
            (0.35, pooled.get("closeness")),
            (0.25, _mean(pooled.get("start_accuracy"), has_text)),
            (0.25, stage_one_score(pooled)),
            (0.15, _mean(pooled.get("motion_agreement"), pooled.get("ego_state_accuracy"))),
        ]
    )


def _pooled(scores: Sequence[FrameScore]) -> dict[str, _Ratios | None]:
    scenes = {scene: number for number, scene in enumerate(sorted({s.scene for s in scores}))}
    sums: defaultdict[str, Floats] = defaultdict(lambda: np.zeros((2, len(scenes))))
    for score in scores:
        for key, (numerator, denominator) in score.tallies.items():
            sums[key][0, scenes[score.scene]] += numerator
            sums[key][1, scenes[score.scene]] += denominator
    parts: defaultdict[str, list[Floats]] = defaultdict(list)
    names: dict[str, str] = {}
    for key in sorted(sums):
        name = key.partition(":")[0]
        if sums[key][1].sum() >= (METRICS[name].fewest_in_part or 1):
            parts[name].append(sums[key])
            names[key] = name
    frames = Counter(name for score in scores for name in set(map(names.get, score.tallies)))
    chains = {score.chain for score in scores}
    return {
        name: _ratios(parts[name], frames[name])
        for name, metric in METRICS.items()
        if not chains or chains.intersection(metric.chains)
    }


def _ratios(parts: list[Floats], frames: int) -> _Ratios | None:
    if not parts:
        return None
    numerators, denominators = np.stack(parts, axis=1)
    return _Ratios(numerators, denominators, frames)


def _estimate(found: _Ratios, metric: DrivingMetric) -> Estimate:
    interval = None
    if found.scenes >= FEWEST_GROUPS:
        interval = _interval(found.spread_over(found.sizes), found.sizes, metric.bounds)
    if interval:
        interval = max(0.0, interval[0]), interval[1]
    return Estimate(found.value, interval, found.scenes, found.frames, found.frames)


def _difference(first: _Ratios | None, second: _Ratios | None, metric: DrivingMetric) -> Difference:
    if first is None or second is None:
        return Difference(_UNDEFINED, None, None)
    scenes, frames = min(first.scenes, second.scenes), min(first.frames, second.frames)
    found = Estimate(first.value - second.value, None, scenes, frames, frames)
    if scenes < FEWEST_GROUPS:
        return Difference(found, None, None)
    sizes = np.maximum(first.sizes, second.sizes)
    interval, p = _paired(first.spread_over(sizes), second.spread_over(sizes), sizes, metric)
    return Difference(replace(found, interval=interval), p, None)


def _paired(
    first: Floats, second: Floats, sizes: Numbers, metric: DrivingMetric
) -> tuple[tuple[float, float] | None, float | None]:
    if metric.bounds:
        paired = paired_difference(first, second, _scenes(sizes), metric.bounds)
        return paired.estimate.interval, paired.p
    interval = _interval(first - second, sizes, None)
    if interval and interval[0] == interval[1]:
        return interval, float(interval[0] == 0)
    # Metres have no range to widen the error by. With an empty one, this is the plain t test.
    return interval, paired_difference(first, second, _scenes(sizes), (0.0, 0.0)).p


def _interval(
    values: Floats, sizes: Numbers, bounds: tuple[float, float] | None
) -> tuple[float, float] | None:
    return estimate_numbered(values, np.arange(len(values)), _scenes(sizes), bounds).interval


def _scenes(sizes: Numbers) -> Numbers:
    return np.repeat(np.arange(len(sizes)), sizes)


def _mean(*values: float | None) -> float | None:
    return _weighted((1.0, value) for value in values)


def _weighted(terms: Iterable[tuple[float, float | None]]) -> float | None:
    known = [(weight, value) for weight, value in terms if value is not None]
    total = sum(weight for weight, _ in known)
    return sum(weight * value for weight, value in known) / total if known else None
