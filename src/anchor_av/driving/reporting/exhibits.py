"""The frames on the page, each with what every model made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from anchor_av.core.errors import MediaError
from anchor_av.core.geometry import Size
from anchor_av.driving.chain.target import reference_chain, segments
from anchor_av.driving.evaluation.cards import Card, Judged
from anchor_av.driving.evaluation.selecting import frame_key
from anchor_av.driving.metrics.matching import Match, near_pixels
from anchor_av.driving.metrics.references import reference_trajectories
from anchor_av.driving.metrics.rfs import trust_regions
from anchor_av.driving.metrics.trajectories import counted_raters
from anchor_av.driving.motion import speeds
from anchor_av.driving.records import FUTURE_STEPS, Element, Sample, Sighting, Style
from anchor_av.driving.reporting import drawing
from anchor_av.driving.reporting.choosing import chosen_frames
from anchor_av.driving.reporting.drawing import Track
from anchor_av.driving.reporting.results import Entrant, Results
from anchor_av.driving.waypoints import upsample

_MOST_POINTS = 20
_LONGEST_TEXT = 20_000
_FIGURES = {"ade_5s": ("ADE 5 s", " m"), "fde": ("FDE", " m"), "rfs_frame": ("RFS", "")}


class Box(NamedTuple):
    label: str
    x: float
    y: float
    width: float
    height: float


class Dot(NamedTuple):
    number: int
    label: str
    outcome: str
    finding: str
    place: tuple[float, ...] | None


@dataclass
class Showing:
    """One model's reply. A failed call has only its `failure`."""

    model: str
    badges: list[str]
    failure: str = ""
    text: str = ""
    prompt: str = ""
    figures: list[tuple[str, str]] = field(default_factory=list)
    points: list[Dot] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    judged: list[tuple[str, list[str]]] = field(default_factory=list)
    projected: list[drawing.Shape] = field(default_factory=list)
    above: drawing.Above | None = None


@dataclass(frozen=True)
class Exhibit:
    number: int
    name: str
    why: str
    facts: list[str]
    canvas: Size
    jpeg: bytes
    trouble: str
    boxes: list[Box]
    reference: str
    replies: list[Showing]


def frame_exhibits(results: Results, names: Sequence[str], most: int | None) -> list[Exhibit]:
    chosen = chosen_frames(results, names, most).items()
    return [_exhibit(results, number, *frame) for number, frame in enumerate(chosen)]


def _exhibit(results: Results, number: int, name: str, why: str) -> Exhibit:
    facts = results.frames[name]
    sample = facts.run.sample(name)
    jpeg, trouble = b"", "The panorama has changed since it was shown, so it is left out."
    try:
        if frame_key(sample) == facts.key:
            jpeg = drawing.outlined(sample)
            guessed = "The frame has no calibration, so paths on the panorama are approximate."
            trouble = "" if sample.frame.calibrations else guessed
    except (OSError, MediaError):
        trouble = "The panorama cannot be read where it was, so it is left out."
    pace = f"{speeds(sample.frame).v0:.1f} m/s"
    about = {
        "Cluster": facts.cluster,
        "Intent": sample.frame.intent,
        "Speed": pace,
        "Motion": facts.motion,
    }
    target = segments(reference_chain(sample), Style(), sample.size)
    return Exhibit(
        number=number,
        name=name,
        why=why,
        facts=[f"{title}: {value}" for title, value in about.items() if value],
        canvas=drawing.canvas_of(sample.size),
        jpeg=jpeg,
        trouble=trouble,
        boxes=[Box(e.type, *drawing.on_canvas(e.box, sample.size)) for e in _elements(sample)],
        reference="".join(segment.text for segment in target),
        replies=[_showing(entrant, name) for entrant in results.entrants if name in entrant.cards],
    )


def _showing(entrant: Entrant, name: str) -> Showing:
    row, card = entrant.run.card(name, entrant.arm.model)
    showing = Showing(entrant.label, [] if card.status == "answered" else [card.status])
    if not (card.chain and card.score):
        showing.failure = card.failure or "The call failed."
        return showing
    sample, response = entrant.run.sample(name), entrant.run.response(row)
    showing.text = response.reply.text[:_LONGEST_TEXT]
    showing.prompt = response.shown.prompt if response.shown else ""
    showing.figures = list(_figures(card))
    showing.judged = [_marks(judged, sample) for judged in card.judged]
    if entrant.arm.style.chain == "grounded":
        matches = {match.sighting: match for match in card.score.matches}
        sightings = enumerate(card.chain.sightings[:_MOST_POINTS])
        showing.points = [_dot(n + 1, seen, matches.get(n), sample) for n, seen in sightings]
        found = {match.element for match in card.score.matches}
        showing.missed = [e.type for n, e in enumerate(_elements(sample)) if n not in found]
    own = []
    if card.chain.waypoints:
        own.append(Track("model", entrant.label, upsample(card.chain.waypoints, sample.frame)))
    else:
        showing.badges.append("no trajectory")
    _draw_tracks(showing, own, sample)
    return showing


def _draw_tracks(showing: Showing, own: list[Track], sample: Sample) -> None:
    frame, known = sample.frame, reference_trajectories(sample.frame)
    logged = [Track("logged", "Logged future", known["logged"])] if "logged" in known else []
    steady = Track("steady", "Constant velocity", known["constant_velocity"])
    raters = counted_raters(frame)
    rated = [
        Track("rated", f"Rated {r.score:g}", np.array(r.points[:FUTURE_STEPS])) for r in raters
    ]
    regions = [
        Track("region", f"Trust region of the path rated {one.score:g}", corners)
        for one in raters
        for corners in trust_regions(one.points, speeds(frame).v0)
    ]
    scores = [
        (f"{one.score:g}", track.points[-1]) for one, track in zip(raters, rated, strict=True)
    ]
    showing.projected = list(drawing.projected([*logged, *own], sample))
    showing.above = drawing.from_above([*logged, *rated, steady, *own], regions, scores)


def _dot(number: int, seen: Sighting, match: Match | None, sample: Sample) -> Dot:
    place = tuple(drawing.on_canvas(seen.point, sample.size).tolist()) if seen.point else None
    if match is None:
        finding = "matches no labelled element" if place else "has no point"
        return Dot(number, seen.type[:40], "miss", finding, place)
    element = _elements(sample)[match.element]
    near = match.distance <= near_pixels(element, sample.size)
    outcome = "hit" if match.distance == 0 else "near" if near else "far"
    where = "on" if match.distance == 0 else f"{max(1, round(match.distance))} px from"
    return Dot(number, seen.type[:40], outcome, f"is {where} the labelled {element.type}", place)


def _figures(card: Card) -> Iterator[tuple[str, str]]:
    for key, (title, unit) in _FIGURES.items():
        if card.score and (value := card.score.value(key)) is not None:
            yield title, f"{value:.2f}{unit}"
    if card.output_tokens is not None:
        yield "Tokens", str(card.output_tokens)


def _marks(judged: Judged, sample: Sample) -> tuple[str, list[str]]:
    title = judged.text.capitalize()
    if judged.element is not None:
        title += f" of the {_elements(sample)[judged.element].type}"
    marks = "no verdict"
    if judged.cause is not None and judged.effect is not None:
        marks = f"cause {judged.cause:.2g}, effect {judged.effect:.2g}"
    half = len(judged.verdicts) // 2
    reasons = [
        f"{verdict.judge} on the {'cause' if place < half else 'effect'}: {verdict.reason}"
        for place, verdict in enumerate(judged.verdicts)
    ]
    return f"{title}: {marks}", reasons or ["It was not written."]


def _elements(sample: Sample) -> Sequence[Element]:
    return sample.annotation.elements if sample.annotation else ()
