"""Whether a model described the scene, its elements and the plan as the annotators did."""

from collections.abc import Iterator

from anchor_av.driving import vocabulary
from anchor_av.driving.metrics.table import Count
from anchor_av.driving.plans import parse_plan
from anchor_av.driving.records import Annotation, Chain, Element, Sighting
from anchor_av.driving.vocabulary import same_label, spelled, words

_ROAD_USERS = (vocabulary.VEHICLE, vocabulary.VULNERABLE_USER)
_RED_AND_GREEN = {"red", "green"}


def scene_counts(annotation: Annotation, chain: Chain) -> Iterator[Count]:
    for name in vocabulary.CONTEXT:
        truth = annotation.context.get(name, "")
        if words(truth) and not same_label(truth, vocabulary.UNKNOWN):
            right = same_label(truth, chain.context.get(name, ""))
            yield f"{name}_accuracy", right, 1
            yield f"context_accuracy:{name}", right, 1
    happening, said = _events(annotation.events), _events(chain.events or ())
    # The two sizes sum to 2 TP + FP + FN.
    yield "event_f1", 2 * len(happening & said), len(happening) + len(said)


def presence_counts(annotation: Annotation, chain: Chain) -> Iterator[Count]:
    """Saying nothing is never right, and is not a yes."""
    present, said_yes = bool(annotation.elements), bool(chain.has_objects)
    hit = present and said_yes
    yield "presence_accuracy", chain.has_objects == present, 1
    yield "presence_precision", hit, said_yes
    yield "presence_recall", hit, present
    yield "presence_f1", 2 * hit, present + said_yes


def attribute_counts(element: Element, seen: Sighting) -> Iterator[Count]:
    """Of one matched pair."""
    category = spelled(element.category, vocabulary.CATEGORIES)
    if category in _ROAD_USERS:
        yield from _behaviour("state", element.state, seen.state)
        yield from _behaviour("intention", element.intention, seen.intention)
    if category == vocabulary.TRAFFIC_CONTROL:
        yield from _content(element.content, seen.content)
    if "location" in vocabulary.attributes_of(element.type):
        yield from _location(element.location, seen.location)


def plan_counts(reference: str | None, predicted: str | None, v0: float) -> Iterator[Count]:
    truth, said = parse_plan(reference, v0), parse_plan(predicted, v0)
    lateral, longitudinal = truth.lateral == said.lateral, truth.speed == said.speed
    if truth.lateral:
        yield "plan_lateral_accuracy", lateral, 1
    if truth.speed:
        yield "plan_longitudinal_accuracy", longitudinal, 1
    if truth.lateral and truth.speed:
        yield "plan_accuracy", lateral and longitudinal, 1


def _events(names: tuple[str, ...]) -> set[str]:
    return set(map(words, names)) - {""}


def _behaviour(name: str, truth: str | None, said: str | None) -> Iterator[Count]:
    if not words(truth or ""):
        return
    label, read = map(vocabulary.behaviour_label, (truth, said))
    yield "attribute_accuracy", label == read, 1
    yield from _classified(name, label, read)
    yield from _classified(f"{name}_coarse", *map(vocabulary.behaviour_group, (truth, said)))


def _content(truth: str | None, said: str | None) -> Iterator[Count]:
    if not words(truth or ""):
        return
    label, read = map(vocabulary.content_label, (truth, said))
    yield "attribute_accuracy", label == read, 1
    yield from _classified("content", label, read)
    yield from _classified("content_main", *map(vocabulary.main_content, (truth, said)))
    if label in _RED_AND_GREEN:
        yield "red_green_confusion", {label, read} == _RED_AND_GREEN, 1


def _location(truth: str | None, said: str | None) -> Iterator[Count]:
    direction, lane = vocabulary.direction_of(truth), vocabulary.lane_of(truth)
    if direction:
        right = direction == vocabulary.direction_of(said)
        right = right and lane in (None, vocabulary.lane_of(said))
        yield "location_accuracy", right, 1
        yield "attribute_accuracy", right, 1


def _classified(name: str, truth: str, said: str) -> Iterator[Count]:
    yield f"{name}_accuracy", truth == said, 1
    yield f"{name}_recall:{truth}", truth == said, 1
