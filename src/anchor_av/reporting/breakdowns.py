"""Build a benchmark's table of scores by the values of a tag, as its `Breakdown` describes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from anchor_av.core.errors import SetupError
from anchor_av.core.results import ScoreLabel
from anchor_av.reporting.cells import Cell, EstimateCell, plural
from anchor_av.reporting.results import Results, Row, mean_figure, score_figures
from anchor_av.reporting.subsets import by_tag, tag_values, task_average
from anchor_av.reporting.tables import Table

# The least of a reply's overlaps with its reference. No general table shows it.
_WEAKEST_IOU = {"weakest_iou": ScoreLabel(title="IoU", unit="ratio")}


def breakdown_table(
    title: str,
    results: Results,
    *,
    across: str,
    scores: Mapping[str, str | tuple[str, float]],
    headings: Sequence[str] | Mapping[str, str],
    down: Sequence[str],
    overall: str,
    column_mean: str,
    official: bool,
    aside: str,
    note: str,
) -> Table:
    if not isinstance(headings, Mapping):
        headings = {value: value[:1].upper() + value[1:] for value in headings}
    items = [row.item for system in results.systems for row in system.rows]
    found = {value for item in items for value in tag_values(item, across)}
    values = [value for value in headings if value in found] + sorted(found - headings.keys())
    down = [tag for tag in down if any(tag in item.tags for item in items)]
    known = results.labels | _WEAKEST_IOU

    def cells(rows: Sequence[Row]) -> Iterator[EstimateCell]:
        subsets = by_tag(rows, across)
        parts = [subsets.get(value, []) for value in values]
        for part in (*parts, *([rows] if overall else [])):
            yield from (_mean(part, score, known) for score in scores.values())
        if column_mean:
            name = str(next(iter(scores.values())))
            asked = [part for part in parts if any(row.applies(name) for row in part)]
            yield replace(task_average(asked, name, known), counted=False)

    labels = ["Model", "Sound", *(tag.capitalize() for tag in down)]
    parts = [
        *(headings.get(value, value) for value in values),
        *([overall if across else ""] if overall else []),
    ]
    columns = [f"{part} {score}".strip() or "Accuracy" for part in parts for score in scores]
    lines: list[list[Cell]] = [
        [
            system.label,
            system.sound,
            *apart,
            *(as_official(c) if official else c for c in cells(subset)),
        ]
        for system in results.systems
        for apart, subset in _apart(system.rows, down)
    ]
    return Table(
        f"{title.lower()}:{aside}".rstrip(":"),
        f"{title} by {aside}" if aside else title,
        [*labels, *columns, *filter(None, [column_mean])],
        lines,
        len(labels),
        [
            *filter(None, [note]),
            *(missing_notes(results) if official else ()),
            *_subtitled(results),
        ],
        headline=not aside,
    )


def as_official(cell: EstimateCell) -> EstimateCell:
    """Return a cell as the mean of what was scored, however much is missing."""
    return replace(cell, estimate=replace(cell.estimate, extremes=None))


def missing_notes(results: Results) -> Iterator[str]:
    for system in results.systems:
        if lost := sum(row.card.lost for row in system.rows):
            yield (
                f"{system.label} has no prediction for {lost} of {len(system.rows)}. These figures "
                "leave those out, so they are not the whole benchmark's."
            )


def _mean(
    rows: Sequence[Row], score: str | tuple[str, float], labels: Mapping[str, ScoreLabel]
) -> EstimateCell:
    name = score if isinstance(score, str) else score[0]
    if name not in labels:
        raise SetupError(f"A table asks for the score {name!r}. There are: {', '.join(labels)}.")
    if isinstance(score, str):
        return score_figures(rows, [name], labels)[0]

    def reaches(row: Row) -> float | None:
        value = row.card.scores.get(name)
        # An overlap of exactly one half must not fail for being computed as 0.49999999999999994.
        return None if value is None else float(round(value, 9) >= score[1])

    return mean_figure((row for row in rows if row.applies(name)), reaches, "percent")


def _apart(rows: Sequence[Row], tags: Sequence[str]) -> list[tuple[tuple[str, ...], list[Row]]]:
    subsets: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        subsets.setdefault(tuple(", ".join(tag_values(row.item, tag)) for tag in tags), []).append(
            row
        )
    return sorted(subsets.items(), key=lambda subset: subset[0])


def _subtitled(results: Results) -> Iterator[str]:
    """Count the subtitles that were found, or a run without any would pass for one with them."""
    rows = (row for e in results.systems if e.sound == "subtitles" for row in e.rows)
    if have := {row.subject: bool(row.item.subtitles) for row in rows}:
        yield f"Subtitles were found for {sum(have.values())} of {plural(len(have), 'question')}."
