"""The score of one frame, kept as counts so that frames pool and whole scenes resample."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from anchor_av.core.items import Record
from anchor_av.driving.metrics import semantics
from anchor_av.driving.metrics.arrays import Floats
from anchor_av.driving.metrics.grounding import grounding_counts
from anchor_av.driving.metrics.matching import Match, Matcher
from anchor_av.driving.metrics.table import METRICS, Count
from anchor_av.driving.metrics.trajectories import coherence_counts, trajectory_counts
from anchor_av.driving.motion import speeds
from anchor_av.driving.records import Annotation, Chain, ChainKind, Frame, Sample, Sighting, Style
from anchor_av.driving.waypoints import upsample


class FrameScore(Record):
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
        """A plain ratio's value on this frame alone."""
        numerator, denominator = self.tallies.get(name, (0.0, 0))
        return numerator / denominator if denominator else None


def measure(sample: Sample, chain: Chain, style: Style) -> FrameScore:
    """Every metric that `style` can have and that the frame has the labels for."""
    frame, annotation = sample.frame, sample.annotation
    positions = upsample(chain.waypoints, frame) if chain.waypoints else None
    counts = [*trajectory_counts(frame, positions), *coherence_counts(frame, chain, positions)]
    matches: tuple[Match, ...] = ()
    if annotation is not None:
        sightings = chain.sightings if style.chain == "grounded" else ()
        matcher = Matcher(annotation.elements, sightings, sample.size)
        matches = matcher.matches()
        counts += grounding_counts(annotation.elements, sightings, matcher, sample.size)
        counts += _semantic_counts(frame, annotation, chain, matches)
    return _score(frame, style.chain, counts, matches)


def measure_trajectory(frame: Frame, positions: Floats) -> FrameScore:
    """The score of 20 positions that no chain came with."""
    return _score(frame, "trajectory", trajectory_counts(frame, positions), ())


def measure_pointing(sample: Sample, replies: Iterable[Sequence[Sighting]]) -> FrameScore:
    """The grounding of several replies' points on one frame, with their counts added."""
    counts: list[Count] = []
    if sample.annotation is not None:
        elements = sample.annotation.elements
        for seen in replies:
            counts += grounding_counts(
                elements, seen, Matcher(elements, seen, sample.size), sample.size
            )
    return _score(sample.frame, "grounded", counts, ())


def _semantic_counts(
    frame: Frame, annotation: Annotation, chain: Chain, matches: Iterable[Match]
) -> Iterator[Count]:
    yield from semantics.scene_counts(annotation, chain)
    yield from semantics.presence_counts(annotation, chain)
    yield from semantics.plan_counts(annotation.plan, chain.plan, speeds(frame).v0)
    for match in matches:
        element, seen = annotation.elements[match.element], chain.sightings[match.sighting]
        yield from semantics.attribute_counts(element, seen)


def _score(
    frame: Frame, chain: ChainKind, counts: Iterable[Count], matches: tuple[Match, ...]
) -> FrameScore:
    tallies: dict[str, tuple[float, int]] = {}
    for name, numerator, denominator in counts:
        if denominator and chain in METRICS[name.partition(":")[0]].chains:
            above, below = tallies.get(name, (0.0, 0))
            tallies[name] = above + float(numerator), below + denominator
    return FrameScore(
        frame=frame.name, scene=frame.scene_id, chain=chain, matches=matches, tallies=tallies
    )
