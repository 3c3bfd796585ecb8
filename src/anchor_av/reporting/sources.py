"""The nine source benchmarks' own tables, for the items that carry their `benchmark` tag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from anchor_av.benchmarks.animal_bench import TASKS
from anchor_av.core.items import Item
from anchor_av.reporting.results import ModelResults, Results, Row, mean_figure, score_figures
from anchor_av.reporting.subsets import accuracy, by_tag, tag_values, task_average
from anchor_av.reporting.tables import Cell, EstimateCell, Table, plural

_Measure = Callable[[Sequence[Row]], EstimateCell]
_NOT_RANKED = "Prompts and frames are ours, so these figures cannot be ranked with published ones."


def _rating(rows: Sequence[Row]) -> EstimateCell:
    return score_figures(rows, ["answer"])[0]


def _recall(threshold: float, rows: Sequence[Row]) -> EstimateCell:
    def reaches(row: Row) -> float | None:
        iou = row.card.scores.get("weakest_iou")
        # An overlap of exactly one half must not fail for being computed as 0.49999999999999994.
        return None if iou is None else float(round(iou, 9) >= threshold)

    return mean_figure((row for row in rows if row.applies("weakest_iou")), reaches, "percent")


def _mean_iou(rows: Sequence[Row]) -> EstimateCell:
    located = (row for row in rows if row.applies("weakest_iou"))
    return mean_figure(located, lambda row: row.card.scores.get("weakest_iou"), "ratio")


_ACCURACY: dict[str, _Measure] = {"": accuracy}
_JUDGED: dict[str, _Measure] = {"accuracy": accuracy, "score": _rating}
_LOCATED: dict[str, _Measure] = {
    "Recall at IoU 0.3": partial(_recall, 0.3),
    "Recall at IoU 0.5": partial(_recall, 0.5),
    "Mean IoU": _mean_iou,
    "Accuracy": accuracy,
}


@dataclass(frozen=True)
class _Layout:
    benchmark: str
    note: str = ""
    # The tag whose values head the columns, and the paper's headings for them, in its order.
    across: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)
    measures: Mapping[str, _Measure] = field(default_factory=lambda: _ACCURACY)
    # Tags whose values are never pooled: each gets rows of its own.
    down: tuple[str, ...] = ("split",)
    # Whether the mean of the columns stands beside the mean of the questions.
    column_mean: bool = False
    # What tells a benchmark's second table from its first.
    aside: str = ""


def _headed(*values: str) -> dict[str, str]:
    return {value: value[0].upper() + value[1:] for value in values}


_SPANS = (
    "Recall is the share of questions whose cited time reaches that IoU with all the labelled "
    "time. A reply that cites nothing readable is a miss. "
)
_TEMPLATED = "The questions are written from the labels by our template: this is not {}."
_AVQA_TYPES = ("Which", "Come From", "Happening", "Where", "Why", "Before Next", "When", "Used For")
_LAYOUTS = (
    _Layout("AVQA", "", "question_type", _headed(*_AVQA_TYPES)),
    _Layout("AVQA", "", "question_relation", _headed("View", "Sound", "Both"), aside="relation"),
    _Layout(
        "Animal-Bench",
        "Overall counts each question alike, and Task mean each task that is in the run.",
        "task",
        _headed(*TASKS.values()),
        column_mean=True,
    ),
    _Layout(
        "Video-MME",
        "The paper's two settings are Sound `none` (without subtitles) and `subtitles`.",
        "duration",
        _headed("short", "medium", "long"),
    ),
    _Layout(
        "LVBench",
        "Entity recognition, event understanding, key information retrieval, temporal grounding, "
        "reasoning and summarization. A question counts under each of its types, and once overall.",
        "question_type",
        {
            "entity recognition": "ER",
            "event understanding": "EU",
            "key information retrieval": "KIR",
            "temporal grounding": "TG",
            "reasoning": "Rea",
            "summarization": "Sum",
        },
    ),
    _Layout(
        "MovieChat-1K",
        "Both figures need --judge. The score runs from 1 to 5, and the paper's from 0 to 5.",
        "mode",
        _headed("global", "breakpoint"),
        _JUDGED,
    ),
    _Layout(
        "MAVERIX",
        "Open-ended answers need --judge.",
        measures={"Accuracy": accuracy, "Score": _rating},
        down=("form",),
    ),
    _Layout(
        "Ego4D",
        _SPANS + "Only NLQ's questions are Ego4D's own; our template wrote the others.",
        measures=_LOCATED,
        down=("split", "task", "form"),
    ),
    _Layout(
        "COIN",
        _SPANS + _TEMPLATED.format("COIN's step localization"),
        measures=_LOCATED,
        down=("split", "form"),
    ),
    _Layout(
        "THUMOS-14",
        _SPANS + _TEMPLATED.format("the challenge's mean average precision"),
        measures=_LOCATED,
        down=("split", "form"),
    ),
)


def source_tables(results: Results) -> Iterator[Table]:
    subsets = {entrant: by_tag(entrant.rows, "benchmark") for entrant in results.entrants}
    for layout in _LAYOUTS:
        own = {
            entrant: rows
            for entrant in results.entrants
            if (rows := subsets[entrant].get(layout.benchmark))
        }
        if own:
            yield _table(layout, own)


def source_tags(item: Item, asks_evidence: bool) -> set[str]:
    """The tags that the item's benchmark has tables for, if those say all that was scored."""
    return {
        tag
        for layout in _LAYOUTS
        if layout.benchmark == item.tags.get("benchmark")
        and (layout.measures is _LOCATED or not asks_evidence)
        for tag in ("benchmark", "worded_by", layout.across, *layout.down)
    }


def _table(layout: _Layout, own: Mapping[ModelResults, list[Row]]) -> Table:
    items = [row.item for rows in own.values() for row in rows]
    found = {value for item in items for value in tag_values(item, layout.across)}
    values = [v for v in layout.headings if v in found] + sorted(found - layout.headings.keys())
    down = [tag for tag in layout.down if any(tag in item.tags for item in items)]
    parts = [*(layout.headings.get(v, v) for v in values), "Overall" if layout.across else ""]
    labels = ["Model", "Sound", *(tag.capitalize() for tag in down)]
    columns = [f"{part} {measure}".strip() for part in parts for measure in layout.measures]
    lines: list[list[Cell]] = [
        [entrant.label, entrant.sound, *apart, *_figures(layout, values, subset)]
        for entrant, rows in own.items()
        for apart, subset in _apart(rows, down)
    ]
    return Table(
        f"{layout.benchmark.lower()}:{layout.aside}".rstrip(":"),
        f"{layout.benchmark} by {layout.aside}" if layout.aside else layout.benchmark,
        [*labels, *columns, *(["Task mean"] if layout.column_mean else [])],
        lines,
        len(labels),
        [f"{layout.note} {_NOT_RANKED}".strip(), *_subtitled(own)],
        headline=not layout.aside,
    )


def _apart(rows: Sequence[Row], tags: Sequence[str]) -> list[tuple[tuple[str, ...], list[Row]]]:
    subsets: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        subsets.setdefault(tuple(", ".join(tag_values(row.item, tag)) for tag in tags), []).append(
            row
        )
    return sorted(subsets.items(), key=lambda subset: subset[0])


def _figures(layout: _Layout, values: Sequence[str], rows: Sequence[Row]) -> list[EstimateCell]:
    subsets = by_tag(rows, layout.across)
    parts = [subsets.get(value, []) for value in values]
    figures = [measure(part) for part in (*parts, rows) for measure in layout.measures.values()]
    if layout.column_mean:
        figures.append(replace(task_average([part for part in parts if part]), counted=False))
    return figures


def _subtitled(own: Mapping[ModelResults, list[Row]]) -> Iterator[str]:
    """Subtitle files that were not found would otherwise pass for a run with subtitles."""
    rows = (row for entrant, rows in own.items() if entrant.sound == "subtitles" for row in rows)
    if have := {row.subject: bool(row.item.subtitles) for row in rows}:
        yield f"Subtitles were found for {sum(have.values())} of {plural(len(have), 'question')}."
