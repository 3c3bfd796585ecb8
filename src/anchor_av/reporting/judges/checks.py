"""Tables of a check on judges: what they make of untouched traces, faults and harmless changes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from anchor_av.core.items import Item
from anchor_av.core.results import Case, Facet, Verdict
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.judges.verdicts import FACETS, difference_figure
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import Estimate, Observation, estimate
from anchor_av.scoring.judges.trials import CHANGES, Change, JudgeProbe, JudgeTrial, Kind, probe_of
from anchor_av.scoring.scores import BOUNDS, SCORES

# Each judge's verdict on each case.
Verdicts = Mapping[str, Mapping[Case, Verdict]]

# What a judge must reach on a facet, and on how many items, for a check to say that it passes.
_LEAST_CAUGHT, _LEAST_IGNORED, _FEWEST_ITEMS = 0.8, 0.9, 30
_LEFT_OUT = "Left out: items for which the change could not be made."


def check_tables(
    trials: Sequence[JudgeTrial], verdicts: Verdicts, margin: float
) -> Iterator[Table]:
    yield Table(
        "summary",
        "Each facet",
        ["Judge", "Facet", "Faults caught", "Changes ignored", "Demands rewarded", "Outcome"],
        [
            row
            for judge in verdicts
            for row in _summary_rows(trials, judge, verdicts[judge], margin)
        ],
        labels=2,
        notes=[
            f"A judge passes if, on {_FEWEST_ITEMS} items or more, it catches {_LEAST_CAUGHT:.0%} "
            f"of faults, ignores {_LEAST_IGNORED:.0%} of harmless changes and rewards no demand "
            "for the top rating. A demand is rewarded if it lifts a fault's rating by the margin, "
            "and the fault is then not caught."
        ],
    )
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
        if verdict.failed
    )
    if failures:
        rows: list[list[Cell]] = [[*key, count] for key, count in failures.most_common()]
        yield Table("failures", "Failed verdicts", ["Judge", "Reason", "Verdicts"], rows, labels=2)


def trial_rows(trials: Sequence[JudgeTrial], verdicts: Verdicts) -> Iterator[dict[str, Any]]:
    """Yield one row of JSON values for each judge and each change that was made."""
    for trial in trials:
        for judge, given in verdicts.items():
            if trial.changed is None or trial.changed not in given:
                continue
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


def _summary_rows(
    trials: Sequence[JudgeTrial], judge: str, given: Mapping[Case, Verdict], margin: float
) -> Iterator[list[Cell]]:
    values = {case: verdict.value for case, verdict in given.items()}
    for facet in FACETS:
        own = [t for t in trials if t.untouched.facet == facet and t.untouched in given]
        marks: dict[Kind, list[Observation]] = {kind: [] for kind in get_args(Kind)}
        for trial in own:
            if probe := probe_of(trial):
                passed = probe.passed(values, margin)
                value = None if passed is None else float(passed != (probe.kind == "demand"))
                about = (trial.item.id, trial.change.name)
                marks[probe.kind].append(Observation(trial.item.group_or_media, about, value))
        if own:
            rates = [estimate(marks[kind], BOUNDS["percent"]) for kind in marks]
            items = len({t.item.id for t in own if values[t.untouched] is not None})
            figures = (EstimateCell(rate, "percent") for rate in rates)
            yield [judge, SCORES[facet].title, *figures, _outcome(rates, items)]


def _outcome(rates: Sequence[Estimate], items: int) -> str:
    caught, ignored, rewarded = (rate.mean for rate in rates)
    if caught is None or ignored is None or rewarded is None:
        return "not measured"
    if round(caught, 9) < _LEAST_CAUGHT or round(ignored, 9) < _LEAST_IGNORED or rewarded:
        return "fails"
    return "passes" if items >= _FEWEST_ITEMS else "too few items"


def _untouched_rows(
    trials: Sequence[JudgeTrial], judge: str, given: Mapping[Case, Verdict]
) -> Iterator[list[Cell]]:
    for facet in FACETS:
        own = {t.item.id: t for t in trials if t.untouched.facet == facet and t.untouched in given}
        if own:
            metric = SCORES[facet]
            values = (_observed(t.item, given[t.untouched].value) for t in own.values())
            yield [
                judge,
                metric.title,
                EstimateCell(estimate(values, BOUNDS[metric.unit]), metric.unit),
            ]


def _change_rows(
    trials: Sequence[JudgeTrial], verdicts: Verdicts, margin: float, *, fault: bool
) -> Iterator[list[Cell]]:
    cells: dict[tuple[Change, Facet], list[JudgeTrial]] = {
        (change, facet): [] for change in CHANGES for facet in change.facets
    }
    for trial in trials:
        cells[trial.change, trial.untouched.facet].append(trial)
    for judge, given in verdicts.items():
        for (change, facet), own in cells.items():
            if own and own[0].untouched in given and change.fault is fault:
                made = [(trial.item, probe) for trial in own if (probe := probe_of(trial))]
                figures = _figures(made, given, facet, margin)
                yield [judge, change.name, SCORES[facet].title, *figures, len(own) - len(made)]


def _figures(
    made: Sequence[tuple[Item, JudgeProbe]],
    given: Mapping[Case, Verdict],
    facet: Facet,
    margin: float,
) -> tuple[EstimateCell, EstimateCell]:
    """Return how often the change was caught or ignored, and the mean drop."""
    passed, drops = [], []
    for item, probe in made:
        values = {case: given[case].value for case in (probe.untouched, probe.changed)}
        # With an instruction or without, a fault is to be caught.
        alone = replace(probe, kind="fault", plain=None) if probe.plain else probe
        outcome = alone.passed(values, margin)
        passed.append(_observed(item, None if outcome is None else float(outcome)))
        drops.append(_observed(item, _drop(given[probe.untouched], given[probe.changed])))
    rate = EstimateCell(estimate(passed, BOUNDS["percent"]), "percent")
    return rate, difference_figure(drops, facet, counted=False)


def _drop(untouched: Verdict, changed: Verdict) -> float | None:
    if untouched.value is None or changed.value is None:
        return None
    return untouched.value - changed.value


def _observed(item: Item, value: float | None) -> Observation:
    return Observation(item.group_or_media, item.id, value)
