"""Tables of a check on judges: what they make of untouched traces, faults and harmless changes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from anchor_av.core.intervals import Observation, estimate
from anchor_av.core.items import Item
from anchor_av.core.results import Facet, Verdict
from anchor_av.reporting.judges.votes import FACETS, difference_figure
from anchor_av.reporting.metrics import BOUNDS, METRICS
from anchor_av.reporting.tables import Cell, Figure, Table
from anchor_av.scoring.cases import Case
from anchor_av.scoring.planting import CHANGES, Change, Trial

# Each judge's verdict on each case.
Verdicts = Mapping[str, Mapping[Case, Verdict]]

_LEFT_OUT = "Left out: items for which the change could not be made."


def check_tables(trials: Sequence[Trial], verdicts: Verdicts, margin: float) -> Iterator[Table]:
    yield Table(
        "untouched",
        "Untouched traces",
        ["Judge", "Facet", "Mean"],
        [row for judge in verdicts for row in _untouched_rows(trials, judge, verdicts[judge])],
        labels=2,
        notes=["Each reply is its own reference, so a sound judge gives 5, or 100% correct."],
    )
    yield Table(
        "faults",
        "Planted faults",
        ["Judge", "Change", "Facet", "Caught", "Mean drop", "Left out"],
        list(_change_rows(trials, verdicts, margin, fault=True)),
        labels=3,
        notes=[
            f"Caught: rated at least {margin:g} below the same judge's rating of the untouched "
            "trace; for Correct, turned from right to wrong, with the drop in points.",
            _LEFT_OUT,
        ],
    )
    yield Table(
        "harmless",
        "Harmless changes",
        ["Judge", "Change", "Facet", "Ignored", "Mean drop", "Left out"],
        list(_change_rows(trials, verdicts, margin, fault=False)),
        labels=3,
        notes=[
            f"Ignored: the rating moved by less than {margin:g} either way; for Correct, the "
            "verdict stood. A judge who gives one rating to everything ignores these and catches "
            "no fault."
        ],
    )
    failures = Counter(
        (judge, verdict.reason)
        for judge, given in verdicts.items()
        for verdict in given.values()
        if verdict.value is None
    )
    if failures:
        rows: list[list[Cell]] = [[*key, count] for key, count in failures.most_common()]
        yield Table("failures", "Failed verdicts", ["Judge", "Reason", "Verdicts"], rows, labels=2)


def trial_rows(trials: Sequence[Trial], verdicts: Verdicts) -> Iterator[dict[str, Any]]:
    """One row of JSON values for each judge and each change that was made."""
    for trial in trials:
        if trial.changed is None:
            continue
        for judge, given in verdicts.items():
            yield {
                "version": 1,
                "item": trial.item.id,
                "judge": judge,
                "change": trial.change.name,
                "fault": trial.change.fault,
                "facet": trial.changed.facet,
                "untouched": given[trial.untouched].value,
                "changed": given[trial.changed].value,
                "reason": given[trial.changed].reason,
                "reference": trial.changed.reference,
                "reply": trial.changed.reply,
            }


def _untouched_rows(
    trials: Sequence[Trial], judge: str, given: Mapping[Case, Verdict]
) -> Iterator[list[Cell]]:
    for facet in FACETS:
        own = {trial.item.id: trial for trial in trials if trial.untouched.facet == facet}
        if own:
            metric = METRICS[facet]
            values = (_observed(t.item, given[t.untouched].value) for t in own.values())
            yield [judge, metric.title, Figure(estimate(values, BOUNDS[metric.unit]), metric.unit)]


def _change_rows(
    trials: Sequence[Trial], verdicts: Verdicts, margin: float, *, fault: bool
) -> Iterator[list[Cell]]:
    cells: dict[tuple[Change, Facet], list[Trial]] = {
        (change, facet): [] for change in CHANGES for facet in change.facets
    }
    for trial in trials:
        cells[trial.change, trial.untouched.facet].append(trial)
    for judge, given in verdicts.items():
        for (change, facet), own in cells.items():
            if own and change.fault is fault:
                drops = [
                    _observed(trial.item, _drop(given[trial.untouched], given[trial.changed]))
                    for trial in own
                    if trial.changed
                ]
                figures = _figures(drops, facet, _passes(fault, facet, margin))
                yield [judge, change.name, METRICS[facet].title, *figures, len(own) - len(drops)]


def _passes(fault: bool, facet: Facet, margin: float) -> Callable[[float], bool]:
    least = 1 if facet == "correct" else margin
    return lambda drop: drop >= least if fault else abs(drop) < least


def _figures(
    drops: Sequence[Observation], facet: Facet, passes: Callable[[float], bool]
) -> tuple[Figure, Figure]:
    passed = (d if d.value is None else d._replace(value=float(passes(d.value))) for d in drops)
    rate = Figure(estimate(passed, BOUNDS["percent"]), "percent")
    return rate, difference_figure(drops, facet, counted=False)


def _drop(untouched: Verdict, changed: Verdict) -> float | None:
    if untouched.value is None or changed.value is None:
        return None
    return untouched.value - changed.value


def _observed(item: Item, value: float | None) -> Observation:
    return Observation(item.group_or_media, item.id, value)
