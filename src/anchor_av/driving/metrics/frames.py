"""Score one frame: its grounding, its description and plan, and its trajectory.

Scores are kept as counts, so that frames can be pooled and whole scenes resampled.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from anchor_av.core.geometry import Size
from anchor_av.core.items import Record
from anchor_av.driving import vocabulary
from anchor_av.driving.metrics.matching import Match, Matcher, near_pixels
from anchor_av.driving.metrics.rfs import MAX_RATERS, Floats, rater_feedback_score
from anchor_av.driving.metrics.table import METRICS, Count
from anchor_av.driving.motion import (
    FUTURE_SECONDS,
    ego_state,
    logged_future,
    motion_class,
    motion_of,
    past_velocities,
    speeds,
    upsample,
    waypoints_of,
)
from anchor_av.driving.plans import parse_plan
from anchor_av.driving.records import (
    FUTURE_STEPS,
    Annotation,
    Chain,
    ChainKind,
    DrivingFrame,
    Element,
    Rated,
    Sample,
    Sighting,
    States,
    Style,
)
from anchor_av.driving.vocabulary import (
    category_of,
    fine_type,
    same_label,
    spelled,
    word_pattern,
    words,
)

_ROAD_USERS = (vocabulary.VEHICLE, vocabulary.VULNERABLE_USER)
_RED_AND_GREEN = {"red", "green"}

_SPEED_STATE = word_pattern("stopped|accelerating|decelerating|cruising")

REFERENCES = {
    "logged": "Logged future",
    "ceiling": "Format's ceiling",
    "constant_velocity": "Constant velocity",
    "static": "Static",
}


def _grounding_counts(
    elements: Sequence[Element], sightings: Sequence[Sighting], matcher: Matcher, size: Size
) -> Iterator[Count]:
    """Count whether the model pointed at the elements that matter, and named them."""
    matches = matcher.matches()
    yield "element_recall", len(matches), len(elements)
    yield "element_recall_tight", len(matcher.matches(0.5)), len(elements)
    yield "element_recall_loose", len(matcher.matches(2.0)), len(elements)
    yield "element_precision", len(matches), len(sightings)
    first = {index for index, element in enumerate(elements) if element.rank == 1}
    yield "rank1_recall", sum(match.element in first for match in matches), len(first)
    for match in matches:
        element, seen = elements[match.element], sightings[match.sighting]
        in_picture = _in_picture(seen, size)
        yield "point_in_mask", in_picture and match.distance == 0, 1
        yield "near_rate", in_picture and match.distance <= near_pixels(element, size), 1
        yield "category_accuracy", same_label(category_of(seen.type) or "", element.category), 1
        yield "type_accuracy", fine_type(seen.type) == fine_type(element.type), 1
        if element.rank is not None:
            yield "rank_accuracy", seen.rank == element.rank, 1


def _scene_counts(annotation: Annotation, chain: Chain) -> Iterator[Count]:
    """Count whether the model gave the annotated context and events."""
    for name in vocabulary.CONTEXT:
        truth = annotation.context.get(name, "")
        if words(truth) and not same_label(truth, vocabulary.UNKNOWN):
            right = same_label(truth, chain.context.get(name, ""))
            yield f"{name}_accuracy", right, 1
            yield f"context_accuracy:{name}", right, 1
    annotated, predicted = _events(annotation.events), _events(chain.events or ())
    # The two sizes sum to 2 TP + FP + FN.
    yield "event_f1", 2 * len(annotated & predicted), len(annotated) + len(predicted)


def _presence_counts(annotation: Annotation, chain: Chain) -> Iterator[Count]:
    """Count whether the model said if there are elements. Silence is wrong, and is not a yes."""
    present, predicted_yes = bool(annotation.elements), bool(chain.has_objects)
    hit = present and predicted_yes
    yield "presence_accuracy", chain.has_objects == present, 1
    yield "presence_precision", hit, predicted_yes
    yield "presence_recall", hit, present
    yield "presence_f1", 2 * hit, present + predicted_yes


def _attribute_counts(element: Element, seen: Sighting) -> Iterator[Count]:
    """Count the right attributes of one matched pair."""
    category = spelled(element.category, vocabulary.CATEGORIES)
    if category in _ROAD_USERS:
        yield from _behaviour("state", element.state, seen.state)
        yield from _behaviour("intention", element.intention, seen.intention)
    if category == vocabulary.TRAFFIC_CONTROL:
        yield from _content(element.content, seen.content)
    if "location" in vocabulary.attributes_of(element.type):
        yield from _location(element.location, seen.location)


def _plan_counts(reference: str | None, written: str | None, v0: float) -> Iterator[Count]:
    truth, predicted = parse_plan(reference, v0), parse_plan(written, v0)
    lateral, longitudinal = truth.lateral == predicted.lateral, truth.speed == predicted.speed
    if truth.lateral:
        yield "plan_lateral_accuracy", lateral, 1
    if truth.speed:
        yield "plan_longitudinal_accuracy", longitudinal, 1
    if truth.lateral and truth.speed:
        yield "plan_accuracy", lateral and longitudinal, 1


def _trajectory_counts(frame: DrivingFrame, positions: Floats | None) -> Iterator[Count]:
    """Measure the errors of (20, 2) positions. A missing trajectory is scored as standing still."""
    yield "missing_trajectory", positions is None, 1
    driven = np.zeros((FUTURE_STEPS, 2)) if positions is None else positions
    if future := logged_future(frame):
        errors = np.linalg.norm(driven - future, axis=1)
        yield "ade_1s", errors[:4].mean(), 1
        yield "ade_3s", errors[:12].mean(), 1
        yield "ade_5s", errors.mean(), 1
        yield "fde", errors[-1], 1
        yield "closeness", math.exp(-errors.mean() / 2), 1
    if motion_class(frame) == "start":
        yield "start_accuracy", motion_class(_with_future(frame, driven)) == "start", 1
    if rated := counted_raters(frame):
        yield from _rated_counts(frame, driven, rated)


def counted_raters(frame: DrivingFrame) -> list[Rated]:
    """Return the rated trajectories that count towards the Rater Feedback Score."""
    return [one for one in frame.rated if one.points and one.score >= 0][:MAX_RATERS]


def _coherence_counts(
    frame: DrivingFrame, chain: Chain, positions: Floats | None
) -> Iterator[Count]:
    """Count whether the chain's words fit the ego's past and the chain's own trajectory."""
    yield "missing_text", not (chain.reason and chain.plan), 1
    yield "ego_state_accuracy", _speed_state(chain.ego_state) == _speed_state(ego_state(frame)), 1
    implied = None if positions is None else motion_of(_with_future(frame, positions))
    agrees = implied is not None and _motion_words(chain.motion) == _motion_words(str(implied))
    yield "motion_agreement", agrees, 1


class FrameScore(Record):
    """The counts of every metric on one frame."""

    version: Literal[1] = 1
    frame: str
    scene: str
    # What the model was asked for, which decides the metrics that apply.
    chain: ChainKind
    # In rank order.
    matches: tuple[Match, ...] = ()
    # A numerator and a denominator, by metric or by `METRIC:PART`. No denominator is 0.
    tallies: dict[str, tuple[float, int]]

    def value(self, name: str) -> float | None:
        """Return aplain ratio's value on this frame alone."""
        numerator, denominator = self.tallies.get(name, (0.0, 0))
        return numerator / denominator if denominator else None


def measure(sample: Sample, chain: Chain, style: Style) -> FrameScore:
    """Score a chain on every metric that `style` can have and that the frame has labels for."""
    frame, annotation = sample.frame, sample.annotation
    positions = upsample(chain.waypoints, frame) if chain.waypoints else None
    counts = [*_trajectory_counts(frame, positions), *_coherence_counts(frame, chain, positions)]
    matches: tuple[Match, ...] = ()
    if annotation is not None:
        sightings = chain.sightings if style.chain == "grounded" else ()
        matcher = Matcher(annotation.elements, sightings, sample.size)
        matches = matcher.matches()
        counts += _grounding_counts(annotation.elements, sightings, matcher, sample.size)
        counts += _semantic_counts(frame, annotation, chain, matches)
    return _score(frame, style.chain, counts, matches)


def _measure_trajectory(frame: DrivingFrame, positions: Floats) -> FrameScore:
    """Score 20 positions that came without a chain."""
    return _score(frame, "trajectory", _trajectory_counts(frame, positions), ())


def measure_pointing(sample: Sample, replies: Iterable[Sequence[Sighting]]) -> FrameScore:
    """Score the grounding of several replies' points on one frame, adding their counts."""
    counts: list[Count] = []
    if sample.annotation is not None:
        elements = sample.annotation.elements
        for seen in replies:
            counts += _grounding_counts(
                elements, seen, Matcher(elements, seen, sample.size), sample.size
            )
    return _score(sample.frame, "grounded", counts, ())


def reference_trajectories(frame: DrivingFrame) -> dict[str, Floats]:
    """Return the (20, 2) baselines that a model's trajectories are compared with.

    A frame without a future has neither `logged` nor `ceiling`.
    """
    found = {}
    if waypoints := waypoints_of(frame):
        found["logged"] = np.array(logged_future(frame), float)
        found["ceiling"] = upsample(waypoints, frame)
    found["constant_velocity"] = np.outer(FUTURE_SECONDS, past_velocities(frame)[-1])
    found["static"] = np.zeros((FUTURE_STEPS, 2))
    return found


def reference_scores(frame: DrivingFrame) -> dict[str, FrameScore]:
    rows = reference_trajectories(frame)
    return {name: _measure_trajectory(frame, positions) for name, positions in rows.items()}


def _in_picture(seen: Sighting, size: Size) -> bool:
    return seen.point is not None and 0 <= seen.point[0] < size[0] and 0 <= seen.point[1] < size[1]


def _events(names: tuple[str, ...]) -> set[str]:
    return set(map(words, names)) - {""}


def _behaviour(name: str, truth: str | None, predicted: str | None) -> Iterator[Count]:
    if not words(truth or ""):
        return
    label, read = map(vocabulary.behaviour_label, (truth, predicted))
    yield "attribute_accuracy", label == read, 1
    yield from _class_counts(name, label, read)
    yield from _class_counts(f"{name}_coarse", *map(vocabulary.behaviour_group, (truth, predicted)))


def _content(truth: str | None, predicted: str | None) -> Iterator[Count]:
    if not words(truth or ""):
        return
    label, read = map(vocabulary.content_label, (truth, predicted))
    yield "attribute_accuracy", label == read, 1
    yield from _class_counts("content", label, read)
    yield from _class_counts("content_main", *map(vocabulary.main_content, (truth, predicted)))
    if label in _RED_AND_GREEN:
        yield "red_green_confusion", {label, read} == _RED_AND_GREEN, 1


def _location(truth: str | None, predicted: str | None) -> Iterator[Count]:
    direction, lane = vocabulary.direction_of(truth), vocabulary.lane_of(truth)
    if direction:
        right = direction == vocabulary.direction_of(predicted)
        right = right and lane in (None, vocabulary.lane_of(predicted))
        yield "location_accuracy", right, 1
        yield "attribute_accuracy", right, 1


def _class_counts(name: str, truth: str, predicted: str) -> Iterator[Count]:
    yield f"{name}_accuracy", truth == predicted, 1
    yield f"{name}_recall:{truth}", truth == predicted, 1


def _rated_counts(frame: DrivingFrame, driven: Floats, rated: list[Rated]) -> Iterator[Count]:
    best = np.array(max(rated, key=lambda one: one.score).points)
    padded = best[np.minimum(np.arange(FUTURE_STEPS), len(best) - 1)]
    errors = np.linalg.norm(driven - padded, axis=1)
    yield "top_rated_ade_3s", errors[:12].mean(), 1
    yield "top_rated_ade_5s", errors.mean(), 1
    points, scores = [one.points for one in rated], [one.score for one in rated]
    score = rater_feedback_score(driven, points, scores, speeds(frame).v0)
    yield "rfs_frame", score, 1
    if frame.cluster:
        yield f"rfs_cluster:{frame.cluster}", score, 1


def _with_future(frame: DrivingFrame, positions: Floats) -> DrivingFrame:
    """Return the frame, had the ego driven these positions."""
    xs, ys = positions.T.tolist()
    return frame.model_copy(update={"future": States(pos_x=xs, pos_y=ys)})


def _speed_state(state: str | None) -> str | None:
    found = _SPEED_STATE.search(words(state or ""))
    return found[0] if found else None


def _motion_words(motion: str | None) -> set[str]:
    return set(words(motion or "").split()) - {"lon", "lat"}


def _semantic_counts(
    frame: DrivingFrame, annotation: Annotation, chain: Chain, matches: Iterable[Match]
) -> Iterator[Count]:
    yield from _scene_counts(annotation, chain)
    yield from _presence_counts(annotation, chain)
    yield from _plan_counts(annotation.plan, chain.plan, speeds(frame).v0)
    for match in matches:
        element, seen = annotation.elements[match.element], chain.sightings[match.sighting]
        yield from _attribute_counts(element, seen)


def _score(
    frame: DrivingFrame, chain: ChainKind, counts: Iterable[Count], matches: tuple[Match, ...]
) -> FrameScore:
    tallies: dict[str, tuple[float, int]] = {}
    for name, numerator, denominator in counts:
        if denominator and chain in METRICS[name.partition(":")[0]].chains:
            above, below = tallies.get(name, (0.0, 0))
            tallies[name] = above + float(numerator), below + denominator
    return FrameScore(
        frame=frame.name, scene=frame.scene_id, chain=chain, matches=matches, tallies=tallies
    )
