"""The descriptive protocol's tables: each judge's rates, their agreement and their bias."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from anchor_av.core.art import UNWRITTEN
from anchor_av.core.results import Verdict
from anchor_av.reporting.art.common import GROUPS_NOTE, label_of, written_notes
from anchor_av.reporting.judges.bias import bias_table
from anchor_av.reporting.judges.votes import Votes
from anchor_av.reporting.results import Entrant, Row, mean_figure
from anchor_av.reporting.tables import Cell, Table, plural

Measure = Callable[[Verdict], float | None]

_PANEL = "majority"
_RATES = (
    "A judge reads the question, the right answer and the reply. Absolute accuracy is right "
    "replies of all. An empty reply is irrelevant and wrong, and no judge reads it. With several "
    f"judges, the “{_PANEL}” needs more than half of those who voted, so both of two; it "
    "is what the leaderboard and the table by task use."
)
_UNJUDGED = "Replies that no judge has read have no score: anchor score RUN --judge MODEL"
_AGREEMENT = (
    "Agreement is the share of replies given the same verdict of three: right, wrong or "
    "irrelevant. It is high by chance alone where nearly all are irrelevant. Cohen's kappa takes "
    "that out; it is unweighted, and undefined if only one verdict was ever given. The general "
    "tables of agreement count two verdicts only: right or not."
)
_BIAS = (
    "Leniency is a judge's rate less that of other families' judges, on other families' replies. "
    "Bias is how much larger that gap is on its own family's replies. Both are in points. Set a "
    "model's `family` in anchor.toml where its name misleads."
)


def _relevant(verdict: Verdict) -> float | None:
    return None if verdict.value is None else float(verdict.irrelevance is None)


_MEASURES: dict[str, Measure] = {"relevant": _relevant, "correct": lambda verdict: verdict.value}
_TITLES = {"relevant": "Relevant", "correct": "Absolute accuracy"}


def rates_table(entrants: Sequence[Entrant]) -> Table:
    rows: list[list[Cell]] = []
    for entrant in entrants:
        judges, labels = entrant.info.judges, [label_of(entrant), entrant.sound]
        rows += [[*labels, judge, *_rates(entrant, judge)] for judge in judges]
        if len(judges) != 1:
            rows.append([*labels, _PANEL if judges else "none", *_rates(entrant, None)])
    notes = [*written_notes(entrants), _RATES, GROUPS_NOTE]
    if not all(entrant.info.judges for entrant in entrants):
        notes.append(_UNJUDGED)
    if blind := {r.subject for e in entrants for r in e.rows if r.item.question == UNWRITTEN}:
        notes.append(
            f"The judges could not be told the question of {plural(len(blind), 'item')}, because "
            "the data has no text for it. If it has, name its column with --map question=COLUMN."
        )
    columns = ["Model", "Sound", "Judge", *_TITLES.values()]
    return Table("art-descriptive", "ART: descriptive", columns, rows, 3, notes, headline=True)


def agreement_tables(entrants: Sequence[Entrant]) -> Iterator[Table]:
    rows = [
        [label_of(entrant), " and ".join(pair), *_agreement(entrant, pair)]
        for entrant in entrants
        for pair in combinations(entrant.info.judges, 2)
    ]
    if rows:
        columns = ["Model", "Judges", "Agreement", "Kappa"]
        title = "ART: agreement between judges"
        yield Table("art-agreement", title, columns, rows, 2, [_AGREEMENT], headline=True)


def bias_tables(entrants: Sequence[Entrant]) -> Iterator[Table]:
    if not (judged := [entrant for entrant in entrants if len(entrant.info.judges) > 1]):
        return
    # Both measures are yes or no, as `correct` is.
    tables = {
        _TITLES[name]: bias_table({"correct": [_votes(entrant, measure) for entrant in judged]})
        for name, measure in _MEASURES.items()
    }
    rows = [
        [*row[:2], title, *row[3:]]
        for own in zip(*(table.rows for table in tables.values()), strict=True)
        for title, row in zip(tables, own, strict=True)
    ]
    title, layout = "ART: same-family bias", tables["Relevant"]
    yield replace(layout, name="art-bias", title=title, rows=rows, notes=[_BIAS])


def _verdict(row: Row, judge: str) -> Verdict | None:
    return next((v for v in row.card.verdicts if v.judge == judge and v.facet == "correct"), None)


def _value(row: Row, name: str, judge: str | None) -> float | None:
    """By one judge, or by the panel. No judge reads a failed call or an empty reply."""
    verdict = _verdict(row, judge) if judge else None
    return _MEASURES[name](verdict) if verdict else row.card.scores.get(name)


def _rates(entrant: Entrant, judge: str | None) -> list[Cell]:
    rows = [row for row in entrant.rows if row.applies("relevant")]
    given = [
        verdict.value
        for row in rows
        for verdict in row.card.verdicts
        if verdict.facet == "correct" and judge in (None, verdict.judge)
    ]
    if given and all(value is None for value in given):
        # The empty replies would alone make a rate of 0.
        return [mean_figure(rows, lambda _: None, "percent") for _ in _MEASURES]
    return [mean_figure(rows, partial(_value, name=n, judge=judge), "percent") for n in _MEASURES]


def _outcome(row: Row, judge: str) -> int | None:
    """0 for irrelevant, 1 for wrong and 2 for right."""
    verdict = _verdict(row, judge)
    if verdict is None or verdict.value is None:
        return None
    return 0 if verdict.irrelevance else 1 + int(verdict.value)


def _agreement(entrant: Entrant, judges: tuple[str, str]) -> list[Cell]:
    def outcomes(row: Row) -> tuple[int, int] | None:
        first, second = (_outcome(row, judge) for judge in judges)
        return None if first is None or second is None else (first, second)

    def same(row: Row) -> float | None:
        pair = outcomes(row)
        return None if pair is None else float(pair[0] == pair[1])

    rows = [row for row in entrant.rows if _verdict(row, judges[0])]
    pairs = [pair for row in rows if (pair := outcomes(row))]
    return [mean_figure(rows, same, "percent"), _kappa(pairs)]


def _kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Cohen's, unweighted: the three verdicts have no order, so `weighted_kappa` does not fit."""
    if len(pairs) < 2:
        return None
    first, second = (np.bincount(side, minlength=3) / len(pairs) for side in np.array(pairs).T)
    observed, chance = sum(a == b for a, b in pairs) / len(pairs), float(first @ second)
    return (observed - chance) / (1 - chance) if chance < 1 else None


def _votes(entrant: Entrant, measure: Measure) -> Votes:
    judges = entrant.info.judges
    places = [place for place, row in enumerate(entrant.rows) if _verdict(row, judges[0])]
    values = [[measure(verdict) for verdict in entrant.rows[p].card.verdicts] for p in places]
    table = np.array(values, float).reshape(-1, len(judges))
    return Votes(entrant, np.array(places, np.intp), table)
