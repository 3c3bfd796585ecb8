"""Tables of mean scores: the leaderboard, grounding beside its baseline, and tags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import ScoreLabel
from anchor_av.parsing.choices import option_letter
from anchor_av.reporting.cells import Cell, EstimateCell, plural
from anchor_av.reporting.gap import RIGHT_AND_GROUNDED, gap_rows, right_and_grounded
from anchor_av.reporting.judges.verdicts import withheld_notes
from anchor_av.reporting.plots import bars, by_model, points
from anchor_av.reporting.results import (
    Means,
    ModelResults,
    Pool,
    Results,
    Row,
    mean_figure,
    score_figures,
    score_matrix,
)
from anchor_av.reporting.subsets import accuracy, by_tag
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import FEWEST_GROUPS
from anchor_av.scoring.scores import SCORES

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


_FACETS = ("correct", "answer", "hallucination", "divergence", "conciseness", "tokens")
_OVERLAPS = (
    *(f"{cue}_{name}" for cue in ("visual", "audio") for name in ("iou", "precision", "recall")),
    "box_iou",
)
_CLAIMS = ("quote_match", "quote_agreement", "phantom_sound", "outside_shown")
# A tag with more values than this is a name or a note, not a breakdown.
_MOST_TAG_VALUES = 60
# Even with two options, chance puts so many right ones at one letter about once in 2,500 runs.
_LOPSIDED, _FEWEST_TO_LEAN = 0.9, 20


def leaderboard(results: Results) -> Table:
    names = _used(results, (*_FACETS, *results.listed_metrics))
    # Conciseness ranks lengths between models, which says nothing of one model or of bare answers.
    reasoned = any(system.protocol.asks_evidence for system in results.systems)
    pools = [pool for pool in results.pools if reasoned and len(pool.models) > 1]
    names = [name for name in names if pools or name != "conciseness"]
    if "correct" not in names:
        # The questions ask only when or where something happens.
        names = [*_used(results, ("grounded", "visual_iou", "audio_iou", "box_iou")), *names]
    labels = results.labels
    conditions = [system.arm.condition for system in results.systems]

    def rank(system: ModelResults) -> tuple[int, float]:
        figure = accuracy(system.rows)
        correct = figure.extremes[0] if figure.extremes else figure.mean
        return conditions.index(system.arm.condition), 1 if correct is None else -correct

    rows: list[list[Cell]] = [
        [system.label, system.sound, *score_figures(system.rows, names, labels)]
        for system in sorted(results.systems, key=rank)
    ]
    notes = [
        "Under each mean are its 95% interval and n, the number of replies scored. Questions from "
        "one source, by default a media file, are not independent, and an interval needs "
        f"{FEWEST_GROUPS} sources.",
        *dict.fromkeys(note for system in results.systems for note in _lopsided(system)),
        *withheld_notes(results),
        *(_named(pool) for pool in pools),
    ]
    if any(isinstance(cell, EstimateCell) and cell.extremes for row in rows for cell in row):
        notes.append(
            "Where more than 2% of the replies have no score, the least and the most that the mean "
            "could be stand in its place."
        )
    if any(system.apart for system in results.systems):
        notes.append(
            "Under a condition, only the items that have its cue are counted, so rows can cover "
            "different items. Compare conditions by the paired tables."
        )
    return Table(
        "leaderboard", "Leaderboard", ["Model", "Sound", *_titles(names, labels)], rows, 2, notes
    )


def metric_tables(results: Results) -> Iterator[Table]:
    """Yield a table with a plot for each metric that a user or a benchmark added."""
    labels = results.labels
    for name in _used(results, results.listed_metrics):
        rows: list[list[Cell]] = [
            [system.label, *score_figures(system.rows, [name], labels)]
            for system in results.systems
        ]
        title = labels[name].title
        yield Table(f"metric:{name}", title, ["Model", title], rows, plot=bars)


def sweep_tables(results: Results) -> Iterator[Table]:
    """Yield a table with a curve for each main score, by the number of frames that were sent."""
    curves: dict[str, dict[int, ModelResults]] = {}
    for system in results.systems:
        if system.arm.swept_model and system.arm.setup:
            name = system.label.replace(system.arm.model, system.arm.swept_model, 1)
            curves.setdefault(name, {})[system.arm.setup.max_frames] = system
    counts, labels = sorted({count for curve in curves.values() for count in curve}), results.labels
    for name in _used(results, ("correct", "grounded", *results.listed_metrics)) if curves else ():
        rows: list[list[Cell]] = [
            [
                model,
                *(
                    score_figures(curve[n].rows if n in curve else [], [name], labels)[0]
                    for n in counts
                ),
            ]
            for model, curve in curves.items()
        ]
        yield Table(
            "frames" if name == "correct" else f"frames:{name}",
            f"{labels[name].title} by number of frames",
            ["Model", *map(str, counts)],
            rows,
            notes=["Model against model has the paired differences."],
            headline=True,
            plot=partial(_plot_sweep, labels[name].title),
        )


def _plot_sweep(score: str, table: Table) -> Canvas:
    canvas, axes = points(table.columns[1:], by_model(table), joined=True)
    axes.set(xlabel="Frames (whiskers: 95% intervals)", ylabel=score)
    return canvas


def grounding_tables(results: Results) -> Iterator[Table]:
    if names := _used(results, _OVERLAPS):
        rows: list[list[Cell]] = []
        for system in results.systems:
            if any(row.applies("weakest_iou") for row in system.rows):
                rows.append([system.label, "its own", *score_figures(system.rows, names)])
                rows.append([system.label, "whole clip", *_baselines(system.rows, names)])
        note = (
            "How far the citations overlap the reference, in seconds and in area. Even a flawless "
            "model cannot find edges between its frames, so Grounded does not rest on these. Whole "
            "clip: what citing all of the clip and all of the frame scores on the same replies. "
            "Missing and unreadable citations score 0."
        )
        yield Table("grounding", "Grounding", ["Model", "Citing", *_titles(names)], rows, 2, [note])
    if names := _used(results, _CLAIMS):
        yield Table(
            "claims",
            "Claims checked against the media",
            ["Model", *_titles(names)],
            [[e.label, *score_figures(e.rows, names)] for e in results.systems],
            notes=[
                "Quote match compares quoted words with the reference's at the cited time. Where "
                "the reference has none, agreement with the transcript shows only that the model "
                "copied what it was given. Lower is better for sound in silence and times outside "
                "the clip."
            ],
        )


def tag_tables(
    results: Results, covered: Callable[[Item, Protocol], Collection[str]] = lambda *_: ()
) -> Iterator[Table]:
    """Yield a table for each tag, except those that an item's benchmark has `covered`."""
    tagged: dict[str, list[ModelResults]] = {}
    for system in results.systems:
        tags: set[str] = set()
        for item in (row.item for row in system.rows):
            if new := item.tags.keys() - tags:
                tags |= new.difference(covered(item, system.protocol))
        for tag in tags:
            tagged.setdefault(tag, []).append(system)
    for tag, systems in sorted(tagged.items()):
        yield _tag_table(tag, replace(results, systems=systems))


def _tag_table(tag: str, results: Results) -> Table:
    split = [(system, by_tag(system.rows, tag)) for system in results.systems]
    values = sorted({value for _, subsets in split for value in subsets}, key=_natural)
    if len(values) > _MOST_TAG_VALUES:
        note = f"Not broken down: {len(values)} values, over the limit of {_MOST_TAG_VALUES}."
        return Table(f"tag:{tag}", f"By {tag}", [], [], notes=[note])
    names = _used(
        results, ("correct", "answer", "hallucination", "divergence", *results.listed_metrics)
    )
    labels = results.labels
    cited = any(gap_rows(system.rows) for system in results.systems)
    rows: list[list[Cell]] = [
        [
            value,
            system.label,
            *score_figures(own, names, labels),
            *([_grounded(own)] if cited else []),
        ]
        for value in values
        for system, subsets in split
        if (own := subsets.get(value))
    ]
    columns = [tag, "Model", *_titles(names, labels), *([RIGHT_AND_GROUNDED] if cited else [])]
    return Table(f"tag:{tag}", f"By {tag}", columns, rows, labels=2)


def _lopsided(system: ModelResults) -> Iterator[str]:
    # As in JointAVBench's first release, when it is run under a protocol that does not shuffle.
    places = {r.subject: r.card.right_place for r in system.rows if r.card.right_place is not None}
    if len(places) >= _FEWEST_TO_LEAN and not system.arm.circular:
        ((place, count),) = Counter(places.values()).most_common(1)
        if count >= _LOPSIDED * len(places):
            yield (
                f"The right option was {option_letter(place)} in nearly every question, which "
                "rewards a model for favouring that letter. Run with --shuffle-options."
            )


def _used(results: Results, names: Sequence[str]) -> list[str]:
    return [n for n in names if any(row.applies(n) for e in results.systems for row in e.rows)]


def _titles(names: Sequence[str], labels: Mapping[str, ScoreLabel] = SCORES) -> list[str]:
    return [labels[name].title for name in names]


def _baselines(rows: Sequence[Row], names: Sequence[str]) -> list[EstimateCell]:
    means, scored = Means(rows), ~np.isnan(score_matrix(rows, names))
    values = score_matrix(rows, [f"baseline_{name}" for name in names])
    return [
        means.of(values[:, column], SCORES[name].unit, among=scored[:, column], counted=False)
        for column, name in enumerate(names)
    ]


def _grounded(rows: Sequence[Row]) -> EstimateCell:
    return mean_figure(gap_rows(rows), right_and_grounded, "percent")


def _natural(value: str) -> tuple[bool, int, str]:
    """Return whole numbers by size, then words."""
    return not value.isdecimal(), len(value) if value.isdecimal() else 0, value.casefold()


def _named(pool: Pool) -> str:
    return (
        f"Conciseness ({pool.condition}) ranks lengths among {', '.join(pool.models)} on "
        f"{plural(pool.items, 'common item')}. Replies of up to "
        f"{', '.join(f'{cut:g}' for cut in pool.cuts)} tokens get 5, 4, 3 and 2, and longer ones 1."
    )
