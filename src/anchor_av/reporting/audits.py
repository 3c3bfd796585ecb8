"""Tables of the audit: what happened when replies' own citations were taken away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from anchor_av.core.results import AUDIT_VERDICTS, TRIAL_KINDS, Outcome, TrialKind, share
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.plots import stacked
from anchor_av.reporting.results import Results, Row, mean_figure
from anchor_av.reporting.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


_OUTCOMES: tuple[Outcome, ...] = ("same", "changed", "refused", "failed")


def audit_tables(results: Results) -> Iterator[Table]:
    audited = [(e, rows) for e in results.systems if (rows := [r for r in e.rows if r.audit])]
    if not audited:
        return
    yield Table(
        "audit",
        "Audit of the citations",
        ["Model", *(verdict.capitalize() for verdict in AUDIT_VERDICTS), "Not audited"],
        [
            [e.label, *(_verdict_share(rows, v) for v in AUDIT_VERDICTS), len(e.rows) - len(rows)]
            for e, rows in audited
        ],
        notes=[
            "Shares of the audited replies, right or wrong. Relied on: the answer is lost without "
            "the cited evidence, and not under a control. Redundant: that evidence is enough but "
            "not needed. Wrong reasons: it is neither. Prior-driven: the same answer comes with "
            "nothing shown, or with all of the clip masked."
        ],
        plot=_plot,
    )
    yield Table(
        "audit-effects",
        "Necessity and sufficiency",
        [
            "Model",
            "Necessity",
            "Necessity from refusals",
            "Sufficiency",
            "Noise",
            "Same answer with no media",
        ],
        [[system.label, *_effects(rows)] for system, rows in audited],
        notes=[
            "In points. Necessity: how much more often the answer is lost with the cited evidence "
            "hidden than with a control hidden. Sufficiency: how much more often it holds on the "
            "cited evidence alone than on a control alone. Noise is how often it is lost with "
            "only the order of the options changed, and is the floor for both. Only a reply's "
            "first trial of each kind counts, or all under --repeats, since later ones are chosen "
            "by their results."
        ],
    )
    yield Table(
        "audit-confidence",
        "Confidence in the audit's verdicts",
        ["Model", "Confidence", "Under 90%", "Unsettled", "Trials a reply"],
        [[system.label, *_confidence(rows)] for system, rows in audited],
        notes=[
            "Confidence is the mean probability of a verdict, given its trials. The next columns "
            "count replies. An unsettled one had trials that were too few or too mixed, and is "
            "among the inconclusive."
        ],
    )
    trials: list[list[Cell]] = []
    for system, rows in audited:
        counts = Counter((t.kind, t.outcome) for row in rows if row.audit for t in row.audit.trials)
        trials += [
            [system.label, kind, *(counts[kind, outcome] for outcome in _OUTCOMES)]
            for kind in TRIAL_KINDS
            if any(counts[kind, outcome] for outcome in _OUTCOMES)
        ]
    columns = ["Model", "Trial", "Same answer", "Other answer", "Refused", "Failed"]
    yield Table("audit-trials", "The audit's trials", columns, trials, labels=2)


def _verdict_share(rows: Sequence[Row], verdict: str) -> EstimateCell:
    def value(row: Row) -> float | None:
        given = row.audit.verdict if row.audit else None
        return None if given is None else float(given == verdict)

    return mean_figure(rows, value, "percent", counted=verdict == AUDIT_VERDICTS[0])


def _confidence(rows: Sequence[Row]) -> list[Cell]:
    tried = [(row, row.audit) for row in rows if row.audit and row.audit.trials]
    settled = [row for row, audit in tried if audit.confidence]
    return [
        mean_figure(settled, lambda row: row.audit.confidence if row.audit else None, "percent"),
        sum((audit.confidence or 1) < 0.9 for _, audit in tried),
        sum(bool(audit.verdict) and not audit.confidence for _, audit in tried),
        sum(len(audit.trials) for _, audit in tried) / len(tried) if tried else None,
    ]


def _effects(rows: Sequence[Row]) -> list[Cell]:
    def tried(kind: TrialKind) -> list[Row]:
        return [row for row in rows if row.audit and any(t.kind == kind for t in row.audit.trials)]

    def rate(kind: TrialKind, *outcomes: Outcome) -> Callable[[Row], float | None]:
        return lambda row: share(row.audit, kind, *outcomes) if row.audit else None

    def contrast(kind: TrialKind, control: TrialKind, *outcomes: Outcome) -> EstimateCell:
        def value(row: Row) -> float | None:
            first, second = rate(kind, *outcomes)(row), rate(control, *outcomes)(row)
            return None if first is None or second is None else first - second

        return mean_figure(tried(kind), value, "points")

    return [
        contrast("cited hidden", "control hidden", "changed", "refused"),
        contrast("cited hidden", "control hidden", "refused"),
        contrast("cited kept", "control kept", "same"),
        mean_figure(tried("repeat"), rate("repeat", "changed", "refused"), "percent"),
        mean_figure(tried("blind"), rate("blind", "same"), "percent"),
    ]


_VERDICT_COLOURS = {
    "Relied on": "#009e73",
    "Redundant": "#56b4e9",
    "Wrong reasons": "#d55e00",
    "Prior-driven": "#cc79a7",
    "Too wide to test": "#e69f00",
    "Inconclusive": "#8c8c8c",
}


def _plot(table: Table) -> Canvas:
    canvas, axes = stacked(table, _VERDICT_COLOURS)
    axes.set_xlabel("Share of audited replies")
    return canvas
