"""Tables of mean scores: the leaderboard, grounding beside its baseline, and tags."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from anchor_av.benchmarks.jointavbench.protocol import JOINTAVBENCH
from anchor_av.benchmarks.jointavbench.tasks import (
    DETECTED_SCENES_TAG,
    SCENES_TAG,
    TASK_TAG,
    find_task,
)
from anchor_av.benchmarks.registry import find_protocol
from anchor_av.parsing.choices import option_letter
from anchor_av.reporting.gap import RIGHT_AND_GROUNDED, gap_rows, right_and_grounded
from anchor_av.reporting.judges.verdicts import withheld_notes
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
from anchor_av.reporting.sources import source_tags
from anchor_av.reporting.subsets import accuracy, by_tag
from anchor_av.reporting.tables import METRICS, Cell, EstimateCell, Table, plural
from anchor_av.scoring.intervals import FEWEST_GROUPS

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
    names = _used(results, _FACETS)
    conditions = [entrant.arm.condition for entrant in results.entrants]

    def rank(entrant: ModelResults) -> tuple[int, float]:
        figure = accuracy(entrant.rows)
        correct = figure.extremes[0] if figure.extremes else figure.mean
        return conditions.index(entrant.arm.condition), 1 if correct is None else -correct

    rows: list[list[Cell]] = [
        [entrant.label, entrant.sound, *score_figures(entrant.rows, names)]
        for entrant in sorted(results.entrants, key=rank)
    ]
    notes = [
        "Under each mean: its 95% interval, replies scored of those attempted, and the groups "
        f"resampled. Fewer than {FEWEST_GROUPS} groups give no interval. Facets run from 1 to 5, "
        "and higher is better on all of them.",
        *dict.fromkeys(note for entrant in results.entrants for note in _lopsided(entrant)),
        *withheld_notes(results),
        *(_named(pool) for pool in results.pools),
    ]
    if any(isinstance(cell, EstimateCell) and cell.extremes for row in rows for cell in row):
        notes.append(
            "Where more than 2% of the replies have no score, the least and the most that the mean "
            "could be stand in its place."
        )
    if any(entrant.apart for entrant in results.entrants):
        notes.append(
            "Under a condition, only the items that have its cue are counted, so rows can cover "
            "different items. Compare conditions by the paired tables."
        )
    return Table("leaderboard", "Leaderboard", ["Model", "Sound", *_titles(names)], rows, 2, notes)


def grounding_tables(results: Results) -> Iterator[Table]:
    if names := _used(results, _OVERLAPS):
        rows: list[list[Cell]] = []
        for entrant in results.entrants:
            if any(row.applies("weakest_iou") for row in entrant.rows):
                rows.append([entrant.label, "its own", *score_figures(entrant.rows, names)])
                rows.append([entrant.label, "whole clip", *_baselines(entrant.rows, names)])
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
            [[e.label, *score_figures(e.rows, names)] for e in results.entrants],
            notes=[
                "Quote match compares quoted words with the reference's at the cited time. Where "
                "the reference has none, agreement with the transcript shows only that the model "
                "copied what it was given. Lower is better for sound in silence and times outside "
                "the clip."
            ],
        )


def tag_tables(results: Results) -> Iterator[Table]:
    tagged: dict[str, list[ModelResults]] = {}
    for entrant in results.entrants:
        for tag in _untabulated(entrant):
            tagged.setdefault(tag, []).append(entrant)
    for tag, entrants in sorted(tagged.items()):
        yield _tag_table(tag, replace(results, entrants=entrants))


def _untabulated(entrant: ModelResults) -> set[str]:
    """The tags of its items that no benchmark's own table breaks down."""
    protocol, tags = find_protocol(entrant.info.protocol), set[str]()
    for item in (row.item for row in entrant.rows):
        if not (new := item.tags.keys() - tags):
            continue
        if protocol.marking != "outline":
            new -= {"task", "template"}
        elif protocol is JOINTAVBENCH and find_task(item.tags.get(TASK_TAG)):
            new -= {TASK_TAG, SCENES_TAG, DETECTED_SCENES_TAG}
        tags |= new - source_tags(item, protocol.asks_evidence)
    return tags


def _tag_table(tag: str, results: Results) -> Table:
    split = [(entrant, by_tag(entrant.rows, tag)) for entrant in results.entrants]
    values = sorted({value for _, subsets in split for value in subsets}, key=_natural)
    if len(values) > _MOST_TAG_VALUES:
        note = f"Not broken down: {len(values)} values, over the limit of {_MOST_TAG_VALUES}."
        return Table(f"tag:{tag}", f"By {tag}", [], [], notes=[note])
    names = _used(results, ("correct", "answer", "hallucination", "divergence"))
    cited = any(gap_rows(entrant.rows) for entrant in results.entrants)
    rows: list[list[Cell]] = [
        [value, entrant.label, *score_figures(own, names), *([_grounded(own)] if cited else [])]
        for value in values
        for entrant, subsets in split
        if (own := subsets.get(value))
    ]
    columns = [tag, "Model", *_titles(names), *([RIGHT_AND_GROUNDED] if cited else [])]
    return Table(f"tag:{tag}", f"By {tag}", columns, rows, labels=2)


def _lopsided(entrant: ModelResults) -> Iterator[str]:
    """As in JointAVBench's first release, when it is run under a protocol that does not shuffle."""
    places = {r.subject: r.card.right_place for r in entrant.rows if r.card.right_place is not None}
    if len(places) >= _FEWEST_TO_LEAN and not entrant.arm.circular:
        ((place, count),) = Counter(places.values()).most_common(1)
        if count >= _LOPSIDED * len(places):
            yield (
                f"The right option was {option_letter(place)} in nearly every question, which "
                "rewards a model for favouring that letter. Run with --shuffle-options."
            )


def _used(results: Results, names: Sequence[str]) -> list[str]:
    return [n for n in names if any(row.applies(n) for e in results.entrants for row in e.rows)]


def _titles(names: Sequence[str]) -> list[str]:
    return [METRICS[name].title for name in names]


def _baselines(rows: Sequence[Row], names: Sequence[str]) -> list[EstimateCell]:
    means, scored = Means(rows), ~np.isnan(score_matrix(rows, names))
    values = score_matrix(rows, [f"baseline_{name}" for name in names])
    return [
        means.of(values[:, column], METRICS[name].unit, among=scored[:, column], counted=False)
        for column, name in enumerate(names)
    ]


def _grounded(rows: Sequence[Row]) -> EstimateCell:
    return mean_figure(gap_rows(rows), right_and_grounded, "percent")


def _natural(value: str) -> tuple[bool, int, str]:
    """Whole numbers by size, then words."""
    return not value.isdecimal(), len(value) if value.isdecimal() else 0, value.casefold()


def _named(pool: Pool) -> str:
    cuts = ", ".join(f"{cut:g}" for cut in pool.cuts)
    alone = " With one model it averages about 3 whatever the lengths." * (len(pool.models) == 1)
    return (
        f"Conciseness pool ({pool.condition}): {', '.join(pool.models)} on "
        f"{plural(pool.items, 'common item')}; cut points {cuts} tokens.{alone}"
    )
