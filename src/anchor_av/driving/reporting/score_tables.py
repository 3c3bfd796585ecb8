"""The tables of a driving run's scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from anchor_av.core.intervals import Estimate
from anchor_av.driving.metrics.pooling import differences
from anchor_av.driving.metrics.table import FEWEST_IN_CLASS, METRICS, Section
from anchor_av.driving.reporting.cells import figures
from anchor_av.driving.reporting.judged_tables import judged_differences, judged_table
from anchor_av.driving.reporting.results import Facts, Results, Series, metrics_in
from anchor_av.reporting.metrics import Unit
from anchor_av.reporting.tables import Cell, Table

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


def score_tables(results: Results) -> Iterator[Table]:
    models = [entrant.series for entrant in results.entrants]
    found = _labelled(models)
    with_chance = [row for e in results.entrants for row in (e.series, e.chance) if row]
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


def _labelled(rows: Sequence[Series]) -> _Rows:
    return [([series.label], series.estimates()) for series in rows]


def _section(name: Section, found: _Rows) -> Table:
    title, *notes = _SECTIONS[name]
    keys = [key for key, metric in METRICS.items() if metric.section == name]
    return _table(name, title, keys, found, *notes)


def _table(
    name: str,
    title: str,
    keys: Sequence[str],
    found: _Rows,
    *notes: str,
    labels: Sequence[str] = ("Model",),
    paired: bool = False,
) -> Table:
    """Without the rows to which none of the metrics applies."""
    share: Unit = "points" if paired else "percent"
    units: list[Unit] = [share if METRICS[key].unit == "share" else "ratio" for key in keys]
    rows = []
    for about, own in found:
        cells = [own.get(key, _NOT_APPLICABLE) for key in keys]
        if any(cell.attempted for cell in cells):
            rows.append([*about, *figures(zip(cells, units, strict=True))])
    columns = [*labels, *(METRICS[key].title for key in keys)]
    return Table(name, title, columns, rows, len(labels), notes, name in _HEADLINES)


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
    return metrics_in(score) if score else set()


def _split(name: str, what: str, results: Results, value: Callable[[Facts], str | None]) -> Table:
    parts: dict[str, set[str]] = {}
    for frame, facts in results.frames.items():
        if part := value(facts):
            parts.setdefault(part, set()).add(frame)
    rows = [*(e.series for e in results.entrants), results.references["constant_velocity"]]
    return _table(
        name,
        f"Trajectory by {what.lower()}",
        [key for key in _DRIVING if key != "rfs_cluster"],
        [([p, s.label], s.among(parts[p]).estimates()) for p in sorted(parts) for s in rows],
        labels=(what, "Model"),
    )
