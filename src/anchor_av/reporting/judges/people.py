"""Tables that set the judges against people's ratings, and the people against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from anchor_av.core.agreement import krippendorff_alpha, nearest_rating, spearman, weighted_kappa
from anchor_av.core.intervals import Observation
from anchor_av.core.results import Facet
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.judges.votes import FACETS, difference_figure, scale_of
from anchor_av.reporting.metrics import METRICS
from anchor_av.reporting.results import Entrant, Results, Row
from anchor_av.reporting.tables import Cell, Table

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
    """The rated replies, and the ratings that could not be set against a judge, by reason."""
    replies: dict[str, list[tuple[Entrant, Row]]] = {}
    for entrant in results.entrants:
        for row in entrant.all_rows:
            replies.setdefault(row.key.item, []).append((entrant, row))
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
            entrant, row = found[0]
            key = (entrant.label, row.key.item, row.key.repeat, rating.facet)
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


def _fits(rating: Rating, entrant: Entrant, row: Row) -> bool:
    return (
        rating.model in (None, row.key.model, entrant.contender)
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
        yield [METRICS[facet].title, name, _kappa(pairs, facet), spearman(pairs), difference]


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
        METRICS[facet].title,
        krippendorff_alpha(table, scale_of(facet)),
        _kappa(pairs, facet),
        spearman(pairs),
        len({rater for given in shared for rater in given}),
        len(shared),
    ]


def _together(values: Sequence[int], facet: Facet) -> float:
    """Several people's ratings, combined as a panel's are."""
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
