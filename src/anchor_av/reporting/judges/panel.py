"""Build the tables on judges: their means, and how far they agree with each other and people."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean
from typing import cast

from anchor_av.core.results import Facet
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.judges.bias import bias_table
from anchor_av.reporting.judges.verdicts import (
    FACETS,
    Votes,
    collect_votes,
    difference_figure,
    scale_of,
    withheld_notes,
)
from anchor_av.reporting.plots import kappa_heatmaps
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.reporting.tables import Table
from anchor_av.scoring.agreement import (
    alpha_band,
    fleiss_kappa,
    kappa_band,
    krippendorff_alpha,
    nearest_rating,
    spearman,
    weighted_kappa,
)
from anchor_av.scoring.intervals import Observation, estimate
from anchor_av.scoring.scores import BOUNDS, SCORES

_LINES_SHOWN = 10


@dataclass
class _Rated:
    """One reply on one facet, with each person's rating."""

    row: Row
    facet: Facet
    by_rater: dict[str | None, int] = field(default_factory=dict)

    @property
    def verdicts(self) -> dict[str, float | None]:
        return {v.judge: v.value for v in self.row.card.verdicts if v.facet == self.facet}

    @property
    def consensus(self) -> float:
        return _together(list(self.by_rater.values()), self.facet)


def people_tables(results: Results, ratings: Sequence[Rating]) -> Iterator[Table]:
    rated, unused = _match(results, ratings)
    by_facet = {facet: [reply for reply in rated if reply.facet == facet] for facet in FACETS}
    if rows := [row for facet, own in by_facet.items() for row in _against_people(own, facet)]:
        yield Table(
            "people",
            "Judges against people",
            ["Facet", "Judge", "Kappa", "Spearman", "Mean difference"],
            rows,
            labels=2,
            notes=[
                "People's rating of a reply is their mean, and for Correct their majority. Kappa "
                "has quadratic weights, on rounded ratings. The difference is the judge's rating "
                "less people's, in points for Correct."
            ],
        )
    if rows := [row for facet, own in by_facet.items() for row in _among_people(own, facet)]:
        yield Table(
            "raters",
            "Agreement between people",
            ["Facet", "Krippendorff's alpha", "Kappa", "Spearman", "People", "Replies"],
            rows,
            notes=[
                "On the replies that at least two people rated. Kappa and Spearman set each rating "
                "against the other people's, so they are the marks for a judge to reach."
            ],
        )
    if unused:
        rows = [[reason, len(own), _lines(own)] for reason, own in unused.items()]
        yield Table("unused-ratings", "Ratings left out", ["Reason", "Ratings", "Where"], rows)


def _match(
    results: Results, ratings: Sequence[Rating]
) -> tuple[list[_Rated], dict[str, list[Rating]]]:
    """Return the rated replies, and the ratings that could not be set against a judge,
    by reason.
    """
    replies: dict[str, list[tuple[ModelResults, Row]]] = {}
    for system in results.systems:
        for row in system.all_rows:
            replies.setdefault(row.key.item, []).append((system, row))
    rated: dict[tuple[str, str, int, Facet], _Rated] = {}
    unused: dict[str, list[Rating]] = {}
    for rating in ratings:
        found = [pair for pair in replies.get(rating.item, ()) if _fits(rating, *pair)]
        reason = ""
        if rating.item not in replies:
            reason = "No item has this id."
        elif not found:
            reason = "The item has no reply of this model, condition and repeat."
        elif len(found) > 1:
            reason = "Several replies fit. Give the model, the condition or the repeat."
        else:
            system, row = found[0]
            key = (system.label, row.key.item, row.key.repeat, rating.facet)
            reply = rated.setdefault(key, _Rated(row, rating.facet))
            if rating.rater in reply.by_rater:
                reason = "The same person has already rated this reply."
            else:
                reply.by_rater[rating.rater] = rating.value
                if not reply.verdicts:
                    reason = "No judge was asked this, so it counts only between people."
        if reason:
            unused.setdefault(reason, []).append(rating)
    return list(rated.values()), unused


def _fits(rating: Rating, system: ModelResults, row: Row) -> bool:
    return (
        rating.model in (None, row.key.model, system.model_label)
        and rating.condition in (None, row.key.condition)
        and rating.repeat in (None, row.key.repeat)
    )


def _against_people(rated: Sequence[_Rated], facet: Facet) -> Iterator[list[Cell]]:
    by_judge: dict[str, list[tuple[_Rated, float | None]]] = {}
    panel = []
    for reply in rated:
        if verdicts := reply.verdicts:
            panel.append((reply, reply.row.card.scores.get(facet)))
            for judge, value in verdicts.items():
                by_judge.setdefault(judge, []).append((reply, value))
    compared = [*by_judge.items(), *([("Panel", panel)] if len(by_judge) > 1 else [])]
    for name, given in compared:
        pairs = [(value, reply.consensus) for reply, value in given if value is not None]
        differences = [
            Observation(
                reply.row.group,
                (reply.row.subject, reply.row.key.model, reply.row.key.condition),
                None if value is None else value - reply.consensus,
            )
            for reply, value in given
        ]
        difference = difference_figure(differences, facet)
        yield [SCORES[facet].title, name, _kappa(pairs, facet), spearman(pairs), difference]


def _among_people(rated: Sequence[_Rated], facet: Facet) -> Iterator[list[Cell]]:
    shared = [reply.by_rater for reply in rated if len(reply.by_rater) > 1]
    if not shared:
        return
    table = [list(given.values()) for given in shared]
    pairs = [
        (float(value), _together(row[:place] + row[place + 1 :], facet))
        for row in table
        for place, value in enumerate(row)
    ]
    yield [
        SCORES[facet].title,
        krippendorff_alpha(table, scale_of(facet)),
        _kappa(pairs, facet),
        spearman(pairs),
        len({rater for given in shared for rater in given}),
        len(shared),
    ]


def _together(values: Sequence[int], facet: Facet) -> float:
    # Several people's ratings, combined as a panel's are.
    return float(fmean(values) > 0.5) if facet == "correct" else fmean(values)


def _kappa(pairs: Sequence[tuple[float, float]], facet: Facet) -> float | None:
    scale = scale_of(facet)
    rounded = [(nearest_rating(a, scale), nearest_rating(b, scale)) for a, b in pairs]
    return weighted_kappa(rounded, scale)


def _lines(ratings: Sequence[Rating]) -> str:
    if not (lines := list(dict.fromkeys(rating.line for rating in ratings if rating.line))):
        return ", ".join(dict.fromkeys(rating.file for rating in ratings))
    listed = ", ".join(map(str, lines[:_LINES_SHOWN]))
    more = f" and {len(lines) - _LINES_SHOWN} more" if len(lines) > _LINES_SHOWN else ""
    return f"{ratings[0].file} {'lines' if len(lines) > 1 else 'line'} {listed}{more}"


# For each judged reply, each judge's rating on the scale.
Rounded = list[tuple[int | None, ...]]
# By panel, then by the label of a row, then by facet.
Panels = dict[tuple[str, ...], dict[str, dict[Facet, Rounded]]]

_ALL = "All"


def judge_tables(results: Results, ratings: Sequence[Rating] = ()) -> Iterator[Table]:
    # `ratings` are people's, to which the judges are compared.
    votes = collect_votes(results.systems)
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
            own[0].system.label,
            judge,
            *(_own_mean(given, judge, facet) for facet, given in zip(votes, own, strict=True)),
        ]
        for own in zip(*votes.values(), strict=True)
        for judge in own[0].system.info.judges
    ]
    columns = ["Model", "Judge", *(SCORES[facet].title for facet in votes)]
    note = (
        "Correct covers open answers only. The panel's score is the mean of the judges who "
        "voted, and an open answer is right if more than half of them say so."
    )
    return Table("judges", "Each judge", columns, rows, 2, [note, *withheld])


def _own_mean(votes: Votes, judge: str, facet: Facet) -> EstimateCell:
    rows = [votes.system.rows[place] for place in votes.places.tolist()]
    observations = (
        Observation(row.group, row.subject, None if math.isnan(value) else value)
        for row, value in zip(rows, votes.of(judge).tolist(), strict=True)
    )
    unit = SCORES[facet].unit
    return EstimateCell(estimate(observations, BOUNDS[unit]), unit).withheld_if(
        (verdict.judge, verdict.facet, verdict.vetting) == (judge, facet, "withheld")
        for row in rows
        for verdict in row.card.verdicts
    )


def _panels(votes: Mapping[Facet, Sequence[Votes]]) -> Panels:
    panels: Panels = {}
    for facet, everyone in votes.items():
        scale = scale_of(facet)
        for own in everyone:
            if len(judges := own.system.info.judges) > 1:
                panels.setdefault(judges, {}).setdefault(own.system.label, {})[facet] = [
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
            [label, SCORES[facet].title, *cells]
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
    """Yield Cohen's kappas as one square for each facet: what the heat maps are drawn from."""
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
            [SCORES[facet].title, a, *(cells.get(frozenset((a, b)), "n/a") for b in names)]
            for a in names
        ]
    if rows:
        note = "Over all models. n/a: the two judges were never on one panel."
        columns = ["Facet", "Judge", *names]
        yield Table(
            "kappas",
            "Cohen's kappa for each pair of judges",
            columns,
            rows,
            2,
            [note],
            plot=kappa_heatmaps,
        )


def _complete(table: Rounded) -> list[tuple[int, ...]]:
    return cast(list[tuple[int, ...]], [row for row in table if None not in row])
