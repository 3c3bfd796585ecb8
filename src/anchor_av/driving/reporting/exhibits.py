"""Choose the frames of the page, and lay out what every model made of each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, zip_longest
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.ndimage import binary_dilation, find_objects, label

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.geometry import Size
from anchor_av.driving.chain.target import reference_chain, segments
from anchor_av.driving.data.masks import mask_pixels
from anchor_av.driving.data.panorama import project
from anchor_av.driving.evaluation.cards import Card, Judged
from anchor_av.driving.evaluation.selecting import frame_key
from anchor_av.driving.metrics.frames import counted_raters, reference_trajectories
from anchor_av.driving.metrics.matching import Match, near_pixels
from anchor_av.driving.metrics.rfs import trust_regions
from anchor_av.driving.motion import speeds, upsample
from anchor_av.driving.records import FUTURE_STEPS, Element, Sample, Sighting, Style
from anchor_av.driving.reporting.results import DrivingModelResults, DrivingResults
from anchor_av.media.pictures import encode_jpeg, read_still
from anchor_av.scoring.intervals import Floats

_USUAL_FRAMES = 12
_USUAL_REPLIES = 60


def chosen_frames(
    results: DrivingResults, names: Sequence[str], most: int | None
) -> dict[str, str]:
    """Return each frame with why it is there. No scene comes twice while another has not come."""
    if unknown := [name for name in names if name not in results.frames]:
        raise SetupError(
            f"This report has no frame {unknown[0]!r}. Names are like {next(iter(results.frames))}."
        )
    if names:
        return dict.fromkeys(names, "")
    if most is None:
        most = max(1, min(_USUAL_FRAMES, _USUAL_REPLIES // len(results.systems)))
    turns = zip_longest(*(_telling(system, results) for system in results.systems))
    frames = list(results.frames)
    spread = [(name, "") for name in (*frames[:: max(1, len(frames) // max(1, most))], *frames)]
    chosen: dict[str, str] = {}
    scenes: set[str] = set()
    for name, why in chain(filter(None, chain.from_iterable(turns)), spread):
        if len(chosen) < most and (scene := results.frames[name].scene) not in scenes:
            chosen[name] = why
            scenes.add(scene)
    return chosen | dict([pair for pair in spread if pair[0] not in chosen][: most - len(chosen)])


def _telling(system: DrivingModelResults, results: DrivingResults) -> Iterator[tuple[str, str]]:
    scores, steady = system.series.scores, results.references["constant_velocity"].scores
    whose = f": {system.label}" if len(results.systems) > 1 else ""
    errors = {
        n: error for n, score in scores.items() if (error := score.value("ade_5s")) is not None
    }
    if ranked := sorted(errors, key=errors.__getitem__):
        gains = {name: (steady[name].value("ade_5s") or 0) - errors[name] for name in ranked}
        yield ranked[len(ranked) // 2], f"median error{whose}"
        if gains[best := max(gains, key=gains.__getitem__)] > 0:
            yield best, f"most gained on constant velocity{whose}"
        yield ranked[-1], f"largest error{whose}"
    for metric, value, why in (
        ("rank1_recall", 0, "missed the first element"),
        ("red_green_confusion", 1, "confused red and green"),
        ("missing_trajectory", 1, "no trajectory"),
    ):
        if name := next((n for n, score in scores.items() if score.value(metric) == value), None):
            yield name, why + whose
    if found := [name for name, score in scores.items() if score.matches]:
        yield max(found, key=lambda name: len(scores[name].matches)), f"most elements found{whose}"


# Both views are drawn in units of about a pixel of the page, whatever the panorama's own size.
_CANVAS_WIDTH = 810
_ABOVE: Size = (240, 300)
_MARGIN = 18
_LEAST_METRES = 16.0
_PICTURE_SIDE = 1620
_MASK_COLOUR, _MASK_OPACITY = np.array([255, 214, 10]), 0.15
# Steps are cut up, so that the one that enters the picture from under the camera is drawn too.
_CUTS = 8
_FARTHEST_UNITS = 10_000


class DrawnPath(NamedTuple):
    """Positions on the road from t = 0.25 s. `kind` is its class on the page."""

    kind: str
    title: str
    points: Floats


class Shape(NamedTuple):
    kind: str
    title: str
    # As SVG writes them.
    points: str


@dataclass(frozen=True)
class Above:
    size: Size
    origin: tuple[float, float]
    # Metres ahead, each with its height on the page.
    rungs: list[tuple[str, float]]
    regions: list[Shape]
    lines: list[Shape]
    dots: list[tuple[str, float, float]]
    labels: list[tuple[str, float, float]]


def canvas_of(size: Size) -> Size:
    return _CANVAS_WIDTH, round(_CANVAS_WIDTH * size[1] / size[0])


def on_canvas(pixels: ArrayLike, size: Size) -> Floats:
    scaled = np.asarray(pixels, float) * _CANVAS_WIDTH / size[0]
    return np.asarray(np.clip(scaled, -_FARTHEST_UNITS, _FARTHEST_UNITS).round(1))


def outlined(sample: Sample) -> bytes:
    """Return the panorama as a JPEG, with its masks drawn in. Raises `MediaError`."""
    pixels = read_still(sample.picture, _PICTURE_SIDE)
    if pixels is None:
        raise MediaError(f"{sample.picture} is not a picture.")
    scale = pixels.shape[1] / sample.size[0]
    for element in sample.annotation.elements if sample.annotation else ():
        inside = np.zeros(pixels.shape[:2], bool)
        x, y = np.minimum(mask_pixels(element) * scale, np.subtract(inside.shape[::-1], 1)).T
        inside[y.astype(int), x.astype(int)] = True
        # A strong fill would change the colour of a light, which the reader has to check.
        pixels[inside] = pixels[inside] * (1 - _MASK_OPACITY) + _MASK_COLOUR * _MASK_OPACITY
        pixels[binary_dilation(inside, iterations=max(1, len(pixels) // 300)) & ~inside] = (
            _MASK_COLOUR
        )
    return encode_jpeg(pixels, quality=82)


def projected(tracks: Iterable[DrawnPath], sample: Sample) -> Iterator[Shape]:
    # On the road, which is taken to be level. A line breaks where it is behind the camera.
    for kind, title, points in tracks:
        path = np.vstack([(0, 0), points])
        steps = np.linspace(0, len(points), _CUTS * len(points) + 1)
        x, y = (np.interp(steps, np.arange(len(path)), side) for side in path.T)
        pixels = project(np.column_stack([x, y, np.zeros_like(x)]), sample.frame, sample.size)
        for stretch in find_objects(label(np.isfinite(pixels[:, 0]))[0]):
            yield Shape(kind, title, _written(on_canvas(pixels[stretch], sample.size)))


def from_above(
    tracks: Sequence[DrawnPath], regions: Sequence[DrawnPath], labels: Sequence[tuple[str, Floats]]
) -> Above:
    # At one scale on both axes. A model's path may widen the view, but at most to twice.
    known = [track.points for track in (*tracks, *regions) if track.kind != "model"]
    low, high = _extent(np.vstack([(0, 0), *known]))
    reach = max(_LEAST_METRES, *(high - low)) / 2
    own = [np.clip(t.points, low - reach, high + reach) for t in tracks if t.kind == "model"]
    low, high = _extent(np.vstack([low, high, *own]))
    ahead, across = np.maximum(high - low, (_LEAST_METRES, _LEAST_METRES / 2))
    scale = min((_ABOVE[1] - 2 * _MARGIN) / ahead, (_ABOVE[0] - 4 * _MARGIN) / across)

    def placed(points: ArrayLike) -> Floats:
        offsets = (np.asarray(points, float) - (low + high) / 2)[..., ::-1] * scale
        found: Floats = np.divide(_ABOVE, 2) - np.clip(offsets, -_FARTHEST_UNITS, _FARTHEST_UNITS)
        return found.round(1)

    middle, half = (low[0] + high[0]) / 2, (_ABOVE[1] / 2 - _MARGIN / 1.5) / scale
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(middle - half, middle + half)
    return Above(
        size=_ABOVE,
        origin=tuple(placed((0, 0)).tolist()),
        rungs=[(f"{m + 0.0:g}", placed((m, 0))[1]) for m in ticks if abs(m - middle) <= half],
        regions=[Shape(kind, title, _written(placed(points))) for kind, title, points in regions],
        lines=[Shape(k, title, _written(placed([(0, 0), *points]))) for k, title, points in tracks],
        dots=[
            (t.kind, x, y) for t in tracks if t.kind == "model" for x, y in placed(t.points[3::4])
        ],
        labels=_apart([(text, placed(point)) for text, point in labels]),
    )


def _extent(points: Floats) -> tuple[Floats, Floats]:
    return points.min(axis=0), points.max(axis=0)


def _apart(labels: Iterable[tuple[str, Floats]]) -> list[tuple[str, float, float]]:
    """Return each to the right of its point, and further if it would cover an earlier one."""
    kept: list[tuple[str, float, float]] = []
    for text, point in labels:
        x, y = point[0] + 7, point[1] + 3
        while any(math.dist((x, y), other[1:]) < 13 for other in kept):
            x += 15
        kept.append((text, x, y))
    return kept


def _written(points: Floats) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


_LINE_UNITS, _LETTER_UNITS = 13, 7
_MOST_POINTS = 20
_LONGEST_TEXT = 20_000
_FIGURES = {"ade_5s": ("ADE 5 s", " m"), "fde": ("FDE", " m"), "rfs_frame": ("RFS", "")}


class DrawnBox(NamedTuple):
    label: str
    x: float
    y: float
    width: float
    height: float
    # Where its name stands, clear of the other names.
    name_at: tuple[float, float]


def _drawn_boxes(sample: Sample) -> list[DrawnBox]:
    drawn: list[DrawnBox] = []
    for element in _elements(sample):
        x, y, width, height = on_canvas(element.box, sample.size)
        middle, line = x + width / 2, max(y - 7, _LINE_UNITS)
        near = [
            other.name_at[1]
            for other in drawn
            if abs(other.name_at[0] - middle) < _LETTER_UNITS * len(other.label + element.type) / 2
        ]
        lines = (line + way * step * _LINE_UNITS for step in count() for way in (-1, 1))
        line = next(
            at
            for at in lines
            if at >= _LINE_UNITS and all(abs(at - n) > _LINE_UNITS - 1 for n in near)
        )
        drawn.append(DrawnBox(element.type, x, y, width, height, (middle, line)))
    return drawn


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
    projected: list[Shape] = field(default_factory=list)
    above: Above | None = None


@dataclass(frozen=True)
class FrameExhibit:
    number: int
    name: str
    why: str
    facts: list[str]
    canvas: Size
    jpeg: bytes
    trouble: str
    boxes: list[DrawnBox]
    reference: str
    replies: list[Showing]


def frame_exhibits(
    results: DrivingResults, names: Sequence[str], most: int | None
) -> list[FrameExhibit]:
    chosen = chosen_frames(results, names, most).items()
    return [_exhibit(results, number, *frame) for number, frame in enumerate(chosen)]


def _exhibit(results: DrivingResults, number: int, name: str, why: str) -> FrameExhibit:
    facts = results.frames[name]
    sample = facts.run.sample(name)
    jpeg, trouble = b"", "The panorama has changed since it was shown, so it is left out."
    try:
        if frame_key(sample) == facts.key:
            jpeg = outlined(sample)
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
    return FrameExhibit(
        number=number,
        name=name,
        why=why,
        facts=[f"{title}: {value}" for title, value in about.items() if value],
        canvas=canvas_of(sample.size),
        jpeg=jpeg,
        trouble=trouble,
        boxes=_drawn_boxes(sample),
        reference="".join(segment.text for segment in target),
        replies=[_showing(system, name) for system in results.systems if name in system.cards],
    )


def _showing(system: DrivingModelResults, name: str) -> Showing:
    row, card = system.run.card(name, system.arm.model)
    showing = Showing(system.label, [] if card.status == "answered" else [card.status])
    if not (card.chain and card.score):
        showing.failure = card.failure or "The call failed."
        return showing
    sample, response = system.run.sample(name), system.run.response(row)
    showing.text = response.reply.text[:_LONGEST_TEXT]
    showing.prompt = response.shown.prompt if response.shown else ""
    showing.figures = list(_figures(card))
    showing.judged = [_marks(judged, sample) for judged in card.judged]
    if system.arm.style.chain == "grounded":
        matches = {match.sighting: match for match in card.score.matches}
        sightings = enumerate(card.chain.sightings[:_MOST_POINTS])
        showing.points = [_dot(n + 1, seen, matches.get(n), sample) for n, seen in sightings]
        found = {match.element for match in card.score.matches}
        showing.missed = [e.type for n, e in enumerate(_elements(sample)) if n not in found]
    own = []
    if card.chain.waypoints:
        own.append(DrawnPath("model", system.label, upsample(card.chain.waypoints, sample.frame)))
    else:
        showing.badges.append("no trajectory")
    _draw_tracks(showing, own, sample)
    return showing


def _draw_tracks(showing: Showing, own: list[DrawnPath], sample: Sample) -> None:
    frame, known = sample.frame, reference_trajectories(sample.frame)
    logged = [DrawnPath("logged", "Logged future", known["logged"])] if "logged" in known else []
    steady = DrawnPath("steady", "Constant velocity", known["constant_velocity"])
    raters = counted_raters(frame)
    rated = [
        DrawnPath("rated", f"Rated {r.score:g}", np.array(r.points[:FUTURE_STEPS])) for r in raters
    ]
    regions = [
        DrawnPath("region", f"Trust region of the path rated {one.score:g}", corners)
        for one in raters
        for corners in trust_regions(one.points, speeds(frame).v0)
    ]
    scores = [
        (f"{one.score:g}", track.points[-1]) for one, track in zip(raters, rated, strict=True)
    ]
    showing.projected = list(projected([*logged, *own], sample))
    showing.above = from_above([*logged, *rated, steady, *own], regions, scores)


def _dot(number: int, seen: Sighting, match: Match | None, sample: Sample) -> Dot:
    place = tuple(on_canvas(seen.point, sample.size).tolist()) if seen.point else None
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
