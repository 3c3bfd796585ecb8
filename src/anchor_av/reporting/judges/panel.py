"""Tables about the panel: each judge's own means, and how far the judges agree."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import cast

from anchor_av.core.agreement import (
    alpha_band,
    fleiss_kappa,
    kappa_band,
    krippendorff_alpha,
    nearest_rating,
    weighted_kappa,
)
from anchor_av.core.intervals import Observation, estimate
from anchor_av.core.results import Facet
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.judges.bias import bias_table
from anchor_av.reporting.judges.people import people_tables
from anchor_av.reporting.judges.votes import FACETS, Votes, collect_votes, scale_of
from anchor_av.reporting.judges.withheld import withheld_notes
from anchor_av.reporting.metrics import BOUNDS, METRICS
from anchor_av.reporting.results import Results
from anchor_av.reporting.tables import Cell, Figure, Table

# For each judged reply, each judge's rating on the scale.
Rounded = list[tuple[int | None, ...]]
# By panel, then by the label of a row, then by facet.
Panels = dict[tuple[str, ...], dict[str, dict[Facet, Rounded]]]

_ALL = "All"


def judge_tables(results: Results, ratings: Sequence[Rating] = ()) -> Iterator[Table]:
    """`ratings` are people's, to which the judges are compared."""
    votes = collect_votes(results.entrants)
    if any(len(own.places) for everyone in votes.values() for own in everyone):
        yield _each_judge(votes, withheld_notes(results))
        panels = _panels(votes)
        yield from _agreement_table(panels)
        yield from _kappa_table(panels)
        yield bias_table(votes)
    if ratings:
        yield from people_tables(results, ratings)


def _each_judge(votes: Mapping[Facet, Sequence[Votes]], withheld: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [
            own[0].entrant.label,
            judge,
            *(_own_mean(given, judge, facet) for facet, given in zip(votes, own, strict=True)),
        ]
        for own in zip(*votes.values(), strict=True)
        for judge in own[0].entrant.info.judges
    ]
    columns = ["Model", "Judge", *(METRICS[facet].title for facet in votes)]
    note = (
        "Correct covers open answers only. The panel's score is the mean of the judges who "
        "voted, and an open answer is right if more than half of them say so."
    )
    return Table("judges", "Each judge", columns, rows, 2, [note, *withheld])


def _own_mean(votes: Votes, judge: str, facet: Facet) -> Figure:
    rows = [votes.entrant.rows[place] for place in votes.places.tolist()]
    observations = (
        Observation(row.group, row.subject, None if math.isnan(value) else value)
        for row, value in zip(rows, votes.of(judge).tolist(), strict=True)
    )
    unit = METRICS[facet].unit
    return Figure(estimate(observations, BOUNDS[unit]), unit).withheld_if(
        (verdict.judge, verdict.facet, verdict.vetting) == (judge, facet, "withheld")
        for row in rows
        for verdict in row.card.verdicts
    )


def _panels(votes: Mapping[Facet, Sequence[Votes]]) -> Panels:
    panels: Panels = {}
    for facet, everyone in votes.items():
        scale = scale_of(facet)
        for own in everyone:
            if len(judges := own.entrant.info.judges) > 1:
                panels.setdefault(judges, {}).setdefault(own.entrant.label, {})[facet] = [
                    tuple(None if math.isnan(v) else nearest_rating(v, scale) for v in row)
                    for row in own.values.tolist()
                ]
    return panels


def _agreement_table(panels: Panels) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for judges, subsets in panels.items():
        if len(subsets) > 1:
            pooled = {f: [row for own in subsets.values() for row in own[f]] for f in FACETS}
            subsets = {_ALL: pooled} | subsets
        rows += [
            [label, METRICS[facet].title, *cells]
            for label, own in subsets.items()
            for facet in FACETS
            for cells in _agreement(own[facet], judges, scale_of(facet))
        ]
    if rows:
        yield Table(
            "agreement",
            "Agreement between judges",
            ["Model", "Facet", "Judges", "Statistic", "Value", "Reading", "Replies"],
            rows,
            labels=4,
            notes=[
                "Kappas use the replies that every judge rated. Cohen's has quadratic weights, and "
                "Fleiss' has none. Krippendorff's alpha is ordinal, and uses the replies that at "
                "least two rated. All are undefined when only one rating was ever given."
            ],
        )


def _agreement(table: Rounded, judges: Sequence[str], scale: range) -> Iterator[list[Cell]]:
    if not table:
        return
    complete = _complete(table)

    def cells(who: str, statistic: str, value: float | None) -> list[Cell]:
        reading = "undefined" if value is None else kappa_band(value)
        return [who, statistic, value, reading, len(complete)]

    kappas = []
    for a, b in combinations(range(len(judges)), 2):
        kappas.append(weighted_kappa([(row[a], row[b]) for row in complete], scale))
        yield cells(f"{judges[a]} and {judges[b]}", "Cohen's kappa", kappas[-1])
    if len(kappas) > 1:
        defined = [kappa for kappa in kappas if kappa is not None]
        yield cells("all", "Mean Cohen's kappa", fmean(defined) if defined == kappas else None)
    yield cells("all", "Fleiss' kappa", fleiss_kappa(complete, scale))
    alpha = krippendorff_alpha(table, scale)
    reading = "undefined" if alpha is None else alpha_band(alpha)
    paired = sum(len(row) - row.count(None) > 1 for row in table)
    yield ["all", "Krippendorff's alpha", alpha, reading, paired]


def _kappa_table(panels: Panels) -> Iterator[Table]:
    """Cohen's kappas as one square for each facet: what the heat maps are drawn from."""
    names = list(dict.fromkeys(judge for judges in panels for judge in judges))
    rows: list[list[Cell]] = []
    for facet in FACETS:
        pairs: dict[frozenset[str], list[tuple[int, int]]] = {}
        for judges, subsets in panels.items():
            if table := [row for own in subsets.values() for row in own[facet]]:
                complete = _complete(table)
                for first, second in combinations(sorted(judges), 2):
                    a, b = judges.index(first), judges.index(second)
                    both = pairs.setdefault(frozenset((first, second)), [])
                    both += [(row[a], row[b]) for row in complete]
        if not pairs:
            continue
        cells: dict[frozenset[str], Cell] = {frozenset([name]): "" for name in names}
        cells |= {pair: weighted_kappa(both, scale_of(facet)) for pair, both in pairs.items()}
        rows += [
            [METRICS[facet].title, a, *(cells.get(frozenset((a, b)), "n/a") for b in names)]
            for a in names
        ]
    if rows:
        note = "Over all models. n/a: the two judges were never on one panel."
        columns = ["Facet", "Judge", *names]
        yield Table("kappas", "Cohen's kappa for each pair of judges", columns, rows, 2, [note])


def _complete(table: Rounded) -> list[tuple[int, ...]]:
    return cast(list[tuple[int, ...]], [row for row in table if None not in row])
