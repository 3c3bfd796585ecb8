"""The tables of a driving run's scores."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import get_args

from anchor_av.core.intervals import Estimate, Observation, estimate
from anchor_av.driving.evaluation.cards import Text
from anchor_av.driving.metrics.pooling import differences
from anchor_av.driving.metrics.table import FEWEST_IN_CLASS, METRICS
from anchor_av.driving.reporting.results import Entrant, Facts, Results, Series
from anchor_av.reporting.metrics import Unit
from anchor_av.reporting.tables import Cell, Figure, Table

_MOST_FAILED_VERDICTS = 0.2
_NOT_APPLICABLE = Estimate(None, None, 0, 0, 0)
# Headings, by the name of the metric.
_DRIVING = {
    "ade_5s": "ADE 5 s (m)",
    "fde": "FDE (m)",
    "rfs_frame": "RFS Frame",
    "rfs_cluster": "RFS Cluster",
}
_TRAJECTORY = {
    "ade_1s": "ADE 1 s (m)",
    "ade_3s": "ADE 3 s (m)",
    **_DRIVING,
    "top_rated_ade_3s": "To top rated, 3 s (m)",
    "top_rated_ade_5s": "To top rated, 5 s (m)",
}
_GROUNDING = {
    "element_recall": "Element recall",
    "element_recall_tight": "At half the reach",
    "element_recall_loose": "At twice the reach",
    "rank1_recall": "Rank-1 recall",
    "element_precision": "Precision",
    "category_accuracy": "Category",
    "type_accuracy": "Fine type",
    "point_in_mask": "Point in mask",
    "near_rate": "Near",
}
_SEMANTICS = {
    "context_accuracy": "Context",
    "event_f1": "Event F1",
    "presence_accuracy": "Presence",
    "presence_precision": "Presence precision",
    "presence_recall": "Presence recall",
    "presence_f1": "Presence F1",
    "plan_lateral_accuracy": "Plan, lateral",
    "plan_longitudinal_accuracy": "Plan, speed",
    "plan_accuracy": "Plan, both",
}
_ATTRIBUTES = {
    "state_accuracy": "State",
    "state_coarse_recall": "State recall",
    "intention_accuracy": "Intention",
    "intention_coarse_recall": "Intention recall",
    "content_accuracy": "Content",
    "content_main_recall": "Content recall",
    "red_green_confusion": "Red/green confusion",
    "location_accuracy": "Location",
    "rank_accuracy": "Rank",
}
_COMPARED = _DRIVING | {
    "element_recall": "Element recall",
    "point_in_mask": "Point in mask",
    "context_accuracy": "Context",
    "plan_accuracy": "Plan, both",
}
_COUNTS = (
    "Counts are frames, and groups are scenes; a cell without them has those to its left. For a "
    "mean over clusters or classes, the groups are those of the smallest."
)
_PAIRED = (
    "on the frames that both answered. Below zero is better for metres, and above for the rest. "
    "Each interval stands alone, and is not corrected for the others."
)


def score_tables(results: Results) -> Iterator[Table]:
    models = [entrant.series for entrant in results.entrants]
    found = {series.label: series.estimates() for series in models}
    references = {s.label: s.estimates() for s in results.references.values() if s.scores}
    steady = results.references["constant_velocity"]
    tables = [
        _table(
            "trajectory",
            "Trajectory",
            _TRAJECTORY,
            _labelled(found | references),
            "ADE and FDE are errors from the logged future; Waymo's leaderboard measures from the "
            "top-rated trajectory. The Rater Feedback Score (RFS) runs from 0 to 10. A reply with "
            "no trajectory is scored as standing still. The format's ceiling is the logged future "
            "as five waypoints.",
            _COUNTS,
        ),
        _table(
            "against-constant-velocity",
            "Against constant velocity",
            _DRIVING,
            [([series.label], _difference(series, steady)) for series in models],
            f"The model less constant velocity, {_PAIRED}",
            paired=True,
        ),
        _table(
            "grounding",
            "Grounding",
            _GROUNDING,
            _labelled(found),
            "An element is found by a point within a reach that grows with its size, whatever type "
            "is named. The columns from Category on are shares of the elements found.",
        ),
        _table("semantics", "Scene and plan", _SEMANTICS, _labelled(found)),
        _table(
            "attributes",
            "Attributes of the elements found",
            _ATTRIBUTES,
            _labelled(found),
            f"A recall is the mean over the coarse classes with {FEWEST_IN_CLASS} elements or "
            "more. Lower is better for confusion.",
        ),
        _judged_table(results),
        _table(
            "comparisons",
            "Model against model",
            _COMPARED,
            [([a.label, b.label], _difference(a, b)) for a, b in combinations(models, 2)],
            f"The first less the second, {_PAIRED} Shares differ in points.",
            labels=("First", "Second"),
            paired=True,
        ),
        _split("clusters", "Cluster", results, lambda facts: facts.cluster),
        _split("motions", "Motion", results, lambda facts: facts.motion),
    ]
    return (table for table in tables if table.rows)


def figures(cells: Iterable[tuple[Estimate, Unit]]) -> list[Cell]:
    """Counts are given only where they change along the row."""
    row: list[Cell] = []
    before = None
    for found, unit in cells:
        counts = found.attempted, found.scored, found.groups
        row.append(Figure(found, unit, counted=counts != before))
        before = counts
    return row


_Rows = Sequence[tuple[list[Cell], Mapping[str, Estimate]]]


def _labelled(found: Mapping[str, Mapping[str, Estimate]]) -> _Rows:
    return [([label], own) for label, own in found.items()]


def _table(
    name: str,
    title: str,
    headings: Mapping[str, str],
    found: _Rows,
    *notes: str,
    labels: Sequence[str] = ("Model",),
    paired: bool = False,
) -> Table:
    """Without the rows to which none of the metrics applies."""
    share: Unit = "points" if paired else "percent"
    units: list[Unit] = [share if METRICS[key].unit == "share" else "ratio" for key in headings]
    rows = []
    for about, own in found:
        cells = [own.get(key, _NOT_APPLICABLE) for key in headings]
        if any(cell.attempted for cell in cells):
            rows.append([*about, *figures(zip(cells, units, strict=True))])
    headline = name in ("trajectory", "against-constant-velocity", "grounding")
    return Table(name, title, [*labels, *headings.values()], rows, len(labels), notes, headline)


def _difference(first: Series, second: Series) -> dict[str, Estimate]:
    """A frame that both were asked counts as failed if either call did."""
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


def _metrics(series: Series, frame: str) -> set[str]:
    score = series.scores.get(frame)
    return {key.partition(":")[0] for key in score.tallies} if score else set()


def _split(name: str, what: str, results: Results, value: Callable[[Facts], str | None]) -> Table:
    parts: dict[str, set[str]] = {}
    for frame, facts in results.frames.items():
        if part := value(facts):
            parts.setdefault(part, set()).add(frame)
    rows = [*(e.series for e in results.entrants), results.references["constant_velocity"]]
    return _table(
        name,
        f"Trajectory by {what.lower()}",
        {key: heading for key, heading in _DRIVING.items() if key != "rfs_cluster"},
        [([p, s.label], s.among(parts[p]).estimates()) for p in sorted(parts) for s in rows],
        labels=(what, "Model"),
    )


def _judged_table(results: Results) -> Table:
    rows: list[list[Cell]] = []
    notes = [
        "Cause: the same element or factor as the reference. Effect: the same influence on the "
        "ego. Counts are texts; implications are those of the elements found. A text that was not "
        "written scores 0. Frames whose call failed have none."
    ]
    for entrant in results.entrants:
        for text in get_args(Text):
            marks = [_marks(entrant, results, text, mark) for mark in ("cause", "effect", "both")]
            if marks[0].failed > _MOST_FAILED_VERDICTS * marks[0].attempted:
                marks = [replace(mark, mean=None, interval=None) for mark in marks]
                notes.append(
                    f"Withheld for {entrant.label}: more than {_MOST_FAILED_VERDICTS:.0%} of its "
                    f"{text}s lack a verdict."
                )
            if marks[0].attempted:
                rows.append(
                    [entrant.label, text.capitalize(), *figures((m, "ratio") for m in marks)]
                )
    columns = ["Model", "Text", "Cause", "Effect", "Both"]
    return Table("judged", "Judged text", columns, rows, 2, notes, headline=True)


def _marks(entrant: Entrant, results: Results, text: str, mark: str) -> Estimate:
    observations = (
        Observation(results.frames[name].scene, (name, judged.element), getattr(judged, mark))
        for name, card in entrant.cards.items()
        for judged in card.judged
        if judged.text == text
    )
    return estimate(observations, (0, 1))
