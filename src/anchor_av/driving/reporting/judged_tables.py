"""The tables of a driving run's judged texts."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations, product
from typing import get_args

import numpy as np

from anchor_av.core.intervals import Estimate, Observation, estimate, paired_difference
from anchor_av.driving.evaluation.cards import Judged, Text
from anchor_av.driving.reporting.cells import figures
from anchor_av.driving.reporting.results import Entrant, Results
from anchor_av.reporting.tables import Cell, Figure, Table

_MOST_FAILED_VERDICTS = 0.2
_MARKS = ("cause", "effect", "both")
_COLUMNS = ("Text", *map(str.capitalize, _MARKS))
# A frame, and the element's place in it.
_Place = tuple[str, int | None]


def judged_table(results: Results) -> Table:
    rows: list[list[Cell]] = []
    notes = [
        "Cause: the same element or factor as the reference. Effect: the same influence on the "
        "ego. Counts are texts; implications are those of the elements found. A text that was not "
        "written scores 0. Frames whose call failed have none."
    ]
    for entrant, text in product(results.entrants, get_args(Text)):
        if not (texts := _texts(entrant, text)):
            continue
        marks = [_mean(texts, mark, results) for mark in _MARKS]
        verdicts = (verdict for judged in texts.values() for verdict in judged.verdicts)
        if barred := {v.judge: v.reason for v in verdicts if v.vetting == "withheld"}:
            cells = [Figure(_withheld(mark), "ratio", withheld=True) for mark in marks]
            rows.append([entrant.label, text.capitalize(), *cells])
            notes += [f"Withheld from {judge}. {reason}" for judge, reason in barred.items()]
            continue
        if _too_many_failed(texts.values()):
            marks = list(map(_withheld, marks))
            notes.append(
                f"Withheld for {entrant.label}: more than {_MOST_FAILED_VERDICTS:.0%} of its "
                f"{text}s lack a verdict."
            )
        rows.append([entrant.label, text.capitalize(), *figures((m, "ratio") for m in marks)])
    return Table(
        "judged",
        "Judged text",
        ["Model", *_COLUMNS],
        rows,
        2,
        list(dict.fromkeys(notes)),
        headline=True,
    )


def judged_differences(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for (first, second), text in product(combinations(results.entrants, 2), get_args(Text)):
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


def _texts(entrant: Entrant, text: str) -> dict[_Place, Judged]:
    return {
        (frame, judged.element): judged
        for frame, card in entrant.cards.items()
        for judged in card.judged
        if judged.text == text
    }


def _mean(texts: dict[_Place, Judged], mark: str, results: Results) -> Estimate:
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
