"""Build the tables, plot and notices of driving runs."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import TYPE_CHECKING, get_args

import numpy as np

from anchor_av.core.results import Unit
from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.chain.prompt import UNITS
from anchor_av.driving.evaluation.cards import Judged, Text
from anchor_av.driving.metrics.matching import Matcher, near_pixels
from anchor_av.driving.metrics.pooling import differences
from anchor_av.driving.metrics.table import FEWEST_IN_CLASS, METRICS, Section
from anchor_av.driving.records import STYLE_FILE
from anchor_av.driving.reporting.results import (
    DrivingModelResults,
    DrivingResults,
    Facts,
    FrameSeries,
    metrics_in,
)
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.judges.verdicts import trial_notices
from anchor_av.reporting.money import usage_tables
from anchor_av.reporting.outcomes import OUTCOMES, outcome_counts, reason_tables
from anchor_av.reporting.plots import draw_bars, new_canvas
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import Estimate, Observation, estimate, paired_difference

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def figures(cells: Iterable[tuple[Estimate, Unit]]) -> list[Cell]:
    # Counts are given only where they change along the row.
    row: list[Cell] = []
    before = None
    for found, unit in cells:
        counts = found.attempted, found.scored, found.groups
        row.append(EstimateCell(found, unit, counted=counts != before))
        before = counts
    return row


_MOST_FAILED_VERDICTS = 0.2
_MARKS = ("cause", "effect", "both")
_COLUMNS = ("Text", *map(str.capitalize, _MARKS))
# A frame, and the element's place in it.
_Place = tuple[str, int | None]


def judged_table(results: DrivingResults) -> Table:
    rows: list[list[Cell]] = []
    notes = [
        "Cause: the same element or factor as the reference. Effect: the same influence on the "
        "ego. Counts are texts; implications are those of the elements found. A text that was not "
        "written scores 0. Frames whose call failed have none."
    ]
    for system, text in product(results.systems, get_args(Text)):
        if not (texts := _texts(system, text)):
            continue
        marks = [_mean(texts, mark, results) for mark in _MARKS]
        verdicts = (verdict for judged in texts.values() for verdict in judged.verdicts)
        if barred := {v.judge: v.reason for v in verdicts if v.vetting == "withheld"}:
            cells = [EstimateCell(_withheld(mark), "ratio", withheld=True) for mark in marks]
            rows.append([system.label, text.capitalize(), *cells])
            notes += [f"Withheld from {judge}. {reason}" for judge, reason in barred.items()]
            continue
        if _too_many_failed(texts.values()):
            marks = list(map(_withheld, marks))
            notes.append(
                f"Withheld for {system.label}: more than {_MOST_FAILED_VERDICTS:.0%} of its "
                f"{text}s lack a verdict."
            )
        rows.append([system.label, text.capitalize(), *figures((m, "ratio") for m in marks)])
    return Table(
        "judged",
        "Judged text",
        ["Model", *_COLUMNS],
        rows,
        2,
        list(dict.fromkeys(notes)),
        headline=True,
    )


def judged_differences(results: DrivingResults) -> Table:
    rows: list[list[Cell]] = []
    for (first, second), text in product(combinations(results.systems, 2), get_args(Text)):
        ours, theirs = _texts(first, text), _texts(second, text)
        shared = [place for place in ours if place in theirs]
        if not shared or first.panel != second.panel:
            continue
        scenes = np.unique([results.frames[f].scene for f, _ in shared], return_inverse=True)[1]
        marks = []
        for mark in _MARKS:
            a, b = (np.array([getattr(t[p], mark) for p in shared], float) for t in (ours, theirs))
            marks.append(paired_difference(a, b, scenes, (0, 1)).estimate)
        if _too_many_failed(ours.values()) or _too_many_failed(theirs.values()):
            marks = list(map(_withheld, marks))
        about = [first.label, second.label, text.capitalize()]
        rows.append([*about, *figures((mark, "ratio") for mark in marks)])
    note = (
        "The first less the second, under the same judges: rationales on the frames that both "
        "answered, and implications on the elements that both found. It is withheld if either is."
    )
    columns = ["First", "Second", *_COLUMNS]
    return Table("judged-comparisons", "Judged text, model against model", columns, rows, 3, [note])


def _texts(system: DrivingModelResults, text: str) -> dict[_Place, Judged]:
    return {
        (frame, judged.element): judged
        for frame, card in system.cards.items()
        for judged in card.judged
        if judged.text == text
    }


def _mean(texts: dict[_Place, Judged], mark: str, results: DrivingResults) -> Estimate:
    observations = (
        Observation(results.frames[place[0]].scene, place, getattr(judged, mark))
        for place, judged in texts.items()
    )
    return estimate(observations, (0, 1))


def _too_many_failed(texts: Collection[Judged]) -> bool:
    if any(verdict.vetting == "withheld" for judged in texts for verdict in judged.verdicts):
        return True
    return sum(judged.both is None for judged in texts) > _MOST_FAILED_VERDICTS * len(texts)


def _withheld(mark: Estimate) -> Estimate:
    return replace(mark, mean=None, interval=None)


_NOT_APPLICABLE = Estimate(None, None, 0, 0, 0)
_DRIVING = ("ade_5s", "fde", "rfs_frame", "rfs_cluster")
_COMPARED = (*_DRIVING, "element_recall", "point_in_mask", "context_accuracy", "plan_accuracy")
_HEADLINES = ("trajectory", "against-constant-velocity", "grounding")
_RECALL = (
    f"A recall is the mean over the classes of which a model found {FEWEST_IN_CLASS} elements or "
    "more, so two models' classes can differ."
)
# Each section's title, then its notes.
_SECTIONS: dict[Section, tuple[str, ...]] = {
    "trajectory": (
        "Trajectory",
        "ADE and FDE are errors from the logged future; Waymo's leaderboard measures from the "
        "top-rated trajectory. The Rater Feedback Score (RFS) runs from 0 to 10. A reply with no "
        "trajectory is scored as standing still. The format's ceiling is the logged future as "
        "five waypoints.",
        "Counts are frames, and groups are scenes; a cell without them has those to its left. For "
        "a mean over clusters or classes, the groups are those of the smallest.",
    ),
    "grounding": (
        "Grounding",
        "An element is found by a point within a reach that grows with its size, whatever type is "
        "named. The columns from Category on are shares of the elements found. Shares are of "
        "elements, and the counts under them of frames.",
        "Chance: the same model's points, scored on frames of other scenes, as if it had been "
        "shown the wrong picture. Only what a figure has above its chance level comes from "
        "looking. It takes two scenes or more.",
    ),
    "semantics": ("Scene and plan",),
    "context": ("Context by dimension",),
    "attributes": (
        "Attributes of the elements found",
        f"State and intention have six classes, and content five. {_RECALL} Lower is better for "
        "confusion.",
    ),
    "classes": ("Attributes in finer classes", f"Each has eleven classes. {_RECALL}"),
    "coherence": (
        "Completeness and coherence",
        "Lower is better in the first two columns. Closeness is the mean of exp(-ADE 5 s / 2).",
    ),
}
_PAIRED = (
    "on the frames that both answered. Below zero is better for metres, and above for the rest. "
    "Each interval stands alone, and is not corrected for the others."
)
_Rows = Sequence[tuple[list[Cell], Mapping[str, Estimate]]]


def score_tables(results: DrivingResults) -> Iterator[Table]:
    models = [system.series for system in results.systems]
    found = _labelled(models)
    with_chance = [row for e in results.systems for row in (e.series, e.chance) if row]
    steady = results.references["constant_velocity"]
    tables = [
        _section("trajectory", [*found, *_labelled(list(results.references.values()))]),
        _table(
            "against-constant-velocity",
            "Against constant velocity",
            _DRIVING,
            [([series.label], _difference(series, steady)) for series in models],
            f"The model less constant velocity, {_PAIRED}",
            paired=True,
        ),
        _section("grounding", _labelled(with_chance)),
        *(_section(name, found) for name in _SECTIONS if name not in ("trajectory", "grounding")),
        judged_table(results),
        _table(
            "comparisons",
            "Model against model",
            _COMPARED,
            [([a.label, b.label], _difference(a, b)) for a, b in combinations(models, 2)],
            f"The first less the second, {_PAIRED} Shares differ in points.",
            labels=("First", "Second"),
            paired=True,
        ),
        judged_differences(results),
        _split("clusters", "Cluster", results, lambda facts: facts.cluster),
        _split("motions", "Motion", results, lambda facts: facts.motion),
    ]
    return (table for table in tables if table.rows)


def _labelled(rows: Sequence[FrameSeries]) -> _Rows:
    return [([series.label], series.estimates()) for series in rows]


def _section(name: Section, found: _Rows) -> Table:
    title, *notes = _SECTIONS[name]
    keys = [key for key, metric in METRICS.items() if metric.section == name]
    table = _table(name, title, keys, found, *notes)
    return replace(table, plot=_plot_trajectories) if name == "trajectory" else table


def _table(
    name: str,
    title: str,
    keys: Sequence[str],
    found: _Rows,
    *notes: str,
    labels: Sequence[str] = ("Model",),
    paired: bool = False,
) -> Table:
    # Without the rows to which none of the metrics applies.
    share: Unit = "points" if paired else "percent"
    units: list[Unit] = [share if METRICS[key].unit == "share" else "ratio" for key in keys]
    rows = []
    for about, own in found:
        cells = [own.get(key, _NOT_APPLICABLE) for key in keys]
        if any(cell.attempted for cell in cells):
            rows.append([*about, *figures(zip(cells, units, strict=True))])
    columns = [*labels, *(METRICS[key].title for key in keys)]
    return Table(name, title, columns, rows, len(labels), notes, name in _HEADLINES)


def _difference(first: FrameSeries, second: FrameSeries) -> dict[str, Estimate]:
    # A frame that both were asked counts as failed if either call did.
    failed = [
        (first.lost.get(name) or _metrics(first, name))
        & (second.lost.get(name) or _metrics(second, name))
        for name in first.lost.keys() | second.lost.keys()
    ]
    found = {}
    for key, difference in differences(first.scores.values(), second.scores.values()).items():
        lost = sum(key in metrics for metrics in failed)
        found[key] = replace(difference.estimate, attempted=difference.estimate.scored + lost)
    return found


def _metrics(series: FrameSeries, frame: str) -> set[str]:
    score = series.scores.get(frame)
    return metrics_in(score) if score else set()


def _split(
    name: str, what: str, results: DrivingResults, value: Callable[[Facts], str | None]
) -> Table:
    parts: dict[str, set[str]] = {}
    for frame, facts in results.frames.items():
        if part := value(facts):
            parts.setdefault(part, set()).add(frame)
    rows = [*(e.series for e in results.systems), results.references["constant_velocity"]]
    return _table(
        name,
        f"Trajectory by {what.lower()}",
        [key for key in _DRIVING if key != "rfs_cluster"],
        [([p, s.label], s.among(parts[p]).estimates()) for p in sorted(parts) for s in rows],
        labels=(what, "Model"),
    )


# Whether a model's points look as if they were written in other units than it was asked for. The
# scores are never changed by it: choosing the units that score best would invent hits.

_MOST_FRAMES = 100
# Other units must put this many more points near an element, and twice as many.
_FEWEST_GAINED = 5


def convention_notices(system: DrivingModelResults) -> Iterator[str]:
    if system.arm.style.chain != "grounded":
        return
    if system.elements_without_point:
        yield (
            f"Elements that {system.label} named without a readable point: "
            f"{system.elements_without_point}. They match nothing."
        )
    if system.arm.trained:
        return
    near = _near_by_units(system)
    own = near[system.arm.style.points]
    boxes, units = max(UNITS.items(), key=lambda pair: near[pair[1]])
    if near[units] >= max(2 * own, own + _FEWEST_GAINED):
        yield (
            f"{system.label} seems not to write points in {system.arm.style.points}, as it was "
            f"asked: in a sample, {own} are near an element, and {near[units]} would be if read as "
            f'{units}. Before you use its grounding, set boxes = "{boxes}" for it in anchor.toml '
            "and ask again."
        )


def _near_by_units(system: DrivingModelResults) -> Counter[str]:
    scores = system.series.scores
    frames = [name for name, score in scores.items() if "element_precision" in score.tallies]
    near: Counter[str] = Counter()
    for name in frames[:: 1 + len(frames) // _MOST_FRAMES]:
        sample = system.run.sample(name)
        elements = sample.annotation.elements if sample.annotation else ()
        text = system.run.response(system.run.card(name, system.arm.model)[0]).reply.text
        for units in UNITS.values():
            style = system.arm.style_for(sample.size).model_copy(update={"points": units})
            seen = parse_chain(text, style, sample.size).sightings
            near[units] += sum(
                match.distance <= near_pixels(elements[match.element], sample.size)
                for match in Matcher(elements, seen, sample.size).matches()
            )
    return near


def notices(results: DrivingResults) -> tuple[str, ...]:
    own = (notice for system in results.systems for notice in _of_model(system))
    return tuple(dict.fromkeys((*own, *_of_all(results))))


def _of_model(system: DrivingModelResults) -> Iterator[str]:
    info, scores = system.info, system.series.scores.values()
    if aside := info.set_aside:
        yield f"Frames set aside, and in no figure: {len(aside)}. The first: {aside[0]}"
    yield from convention_notices(system)
    if missing := sum(bool(score.value("missing_trajectory")) for score in scores):
        cut = any(card.status == "truncated" for card in system.cards.values())
        yield (
            f"{system.label} wrote no trajectory in {missing} of {len(scores)} replies. Each "
            "is scored as standing still, as the paper does."
            + " Some reached the limit of tokens: raise --max-tokens to ask only those again."
            * cut
        )
    if not info.judges and system.arm.style.chain != "trajectory":
        yield "Implications and rationales are not measured: there was no --judge."
    judged = (text for card in system.cards.values() for text in card.judged)
    yield from trial_notices(verdict for text in judged for verdict in text.verdicts)
    if replaced := (*info.replaced_prompts, *info.replaced_rubrics):
        yield f"Prompts that were replaced: {', '.join(replaced)}."


def _of_all(results: DrivingResults) -> Iterator[str]:
    chains = {system.arm.style.chain for system in results.systems}
    if "grounded" in chains and (count := results.caveats["no mask"]):
        yield f"Elements with no mask, for which a point in the box counts as in the mask: {count}."
    if chains != {"trajectory"} and (count := results.caveats["repaired plan"]):
        yield f"Reference plans that were rewritten to fit the logged motion: {count}."
    if any(len(system.cards) < len(results.frames) for system in results.systems):
        yield (
            "The models were not all asked the same frames, and the reference rows cover every "
            "frame. Compare by the paired differences."
        )
    if len({system.panel for system in results.systems if system.info.judges}) > 1:
        yield "The runs have different judges or rubrics, so their judged texts do not compare."


_COSTS: dict[str, Unit] = {"output_tokens": "count", "latency_seconds": "ratio"}


def build_report(results: DrivingResults) -> Report:
    failures = list(_failures(results))
    tables = [
        *score_tables(results),
        _outcomes(results),
        *reason_tables(failures, "frame"),
        *usage_tables([run.store for run in results.runs.values()]),
        _setup(results),
    ]
    complete = not (failures or any(system.info.set_aside for system in results.systems))
    return Report({table.name: table for table in tables}, notices(results), complete)


def _outcomes(results: DrivingResults) -> Table:
    rows: list[list[Cell]] = []
    for system in results.systems:
        missing = sum(bool(s.value("missing_trajectory")) for s in system.series.scores.values())
        means = [(estimate(_costs(system, results, key), None), u) for key, u in _COSTS.items()]
        tallies = (*outcome_counts(card.status for card in system.cards.values()), missing)
        rows.append([system.label, *tallies, *figures(means)])
    columns = [*OUTCOMES, "No trajectory", "Output tokens"]
    note = (
        "A failed call has no score. Tokens, thinking included, and latency are means for a reply. "
        "A local model's latency is that of the batch that the reply was in."
    )
    return Table("outcomes", "Outcomes", ["Model", *columns, "Latency (s)"], rows, notes=[note])


def _costs(system: DrivingModelResults, results: DrivingResults, key: str) -> Iterator[Observation]:
    # A delivered reply that was not counted or timed is no failure.
    for name, card in system.cards.items():
        if (value := getattr(card, key)) is not None or card.status == "failed":
            yield Observation(results.frames[name].scene, name, value)


def _failures(results: DrivingResults) -> Iterator[tuple[str, str, str]]:
    for system in results.systems:
        for name, card in system.cards.items():
            if card.status == "failed":
                yield system.label, card.failure, name
            for verdict in (verdict for text in card.judged for verdict in text.verdicts):
                if verdict.failed:
                    yield f"judge {verdict.judge}", verdict.reason, name


def _setup(results: DrivingResults) -> Table:
    rows: list[list[Cell]] = []
    for system in results.systems:
        arm, size = system.arm, system.arm.style.picture_size
        picture = f"up to {arm.max_side} wide" if arm.max_side else "whole"
        decoding = ("temperature", "top_p", "max_tokens", "guard_until")
        given = (f"{k} {arm.identity[k]}" for k in decoding if arm.identity.get(k) is not None)
        rows.append(
            [
                system.label,
                f"{arm.style.chain} ({STYLE_FILE})" if arm.trained else arm.style.chain,
                arm.style.instructions,
                arm.style.points,
                f"{size[0]} × {size[1]}" if size else picture,
                ", ".join(given) or "the provider's",
                ", ".join(system.info.judges) or "none",
            ]
        )
    columns = ["Model", "Chain", "Instructions", "Points in", "Panorama", "Decoding", "Judges"]
    note = "The prompts are our own, so these figures cannot be ranked with the paper's."
    return Table("setup", "How each model was asked", columns, rows, len(columns), [note])


_PANELS = {"ADE 5 s (m)": "lower is better", "RFS Frame": "higher is better"}


def _plot_trajectories(table: Table) -> Canvas:
    labels = [str(row[0]) for row in table.rows]
    colours = ["#c3c9d1" if label.startswith("Reference: ") else "#0072b2" for label in labels]
    canvas = new_canvas(9, 0.7 + 0.3 * len(labels))
    panels = canvas.subplots(1, len(_PANELS), sharey=True)
    for axes, (column, better) in zip(panels, _PANELS.items(), strict=True):
        cells = [row[table.columns.index(column)] for row in table.rows]
        draw_bars(axes, cells, colours)
        axes.set_xlabel(f"{column}: {better}")
    panels[0].set_yticks(range(len(labels)), [textwrap.fill(label, 48) for label in labels])
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return canvas
