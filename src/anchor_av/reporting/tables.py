"""The table: what every view of a report is made from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from anchor_av.core.errors import SetupError
from anchor_av.scoring.intervals import Estimate

# MERGED How each score is titled, bounded and written.

Unit = Literal["percent", "points", "ratio", "rating", "count"]

BOUNDS: dict[Unit, tuple[float, float] | None] = {
    "percent": (0, 1),
    "points": (-1, 1),
    "ratio": (0, 1),
    "rating": (1, 5),
    "count": None,
}


@dataclass(frozen=True)
class Metric:
    title: str
    unit: Unit


METRICS = {
    "correct": Metric("Correct", "percent"),
    "relevant": Metric("Relevant", "percent"),
    "lenient_relevant": Metric("Relevant, lenient rule", "percent"),
    "lenient_correct": Metric("Correct, lenient rule", "percent"),
    "answer": Metric("Answer", "rating"),
    "hallucination": Metric("Hallucination", "rating"),
    "divergence": Metric("Divergence", "rating"),
    "conciseness": Metric("Conciseness", "rating"),
    "tokens": Metric("Tokens", "count"),
    "grounded": Metric("Grounded", "percent"),
    "evidence_share": Metric("Share in evidence", "ratio"),
    "visual_iou": Metric("Visual IoU", "ratio"),
    "visual_precision": Metric("Visual precision", "ratio"),
    "visual_recall": Metric("Visual recall", "ratio"),
    "audio_iou": Metric("Audio IoU", "ratio"),
    "audio_precision": Metric("Audio precision", "ratio"),
    "audio_recall": Metric("Audio recall", "ratio"),
    "box_iou": Metric("Box IoU", "ratio"),
    "point_hit": Metric("Point hit", "percent"),
    "point_near": Metric("Point near", "percent"),
    "quote_match": Metric("Quote match", "ratio"),
    "quote_agreement": Metric("Transcript agreement", "ratio"),
    "phantom_sound": Metric("Sound in silence", "percent"),
    "outside_shown": Metric("Time outside clip", "percent"),
}


def written(value: float, unit: Unit, *, sign: bool = True) -> str:
    """A value as tables print it. `sign` is the per cent sign, which intervals leave out."""
    if unit == "percent":
        return f"{100 * value:.1f}{'%' if sign else ''}"
    if unit == "points":
        return f"{round(100 * value, 1) + 0.0:.1f}"
    return f"{value:.0f}" if unit == "count" else f"{round(value, 2) + 0.0:.2f}"


NO_VALUE = "–"
# Replies do not go missing at random: the hard questions are the ones that reach a token cap.
MOST_MISSING = 0.02


@dataclass(frozen=True)
class EstimateCell:
    """A mean in a table. `counted` is off where another cell of the row gives the same counts."""

    estimate: Estimate
    unit: Unit
    counted: bool = True
    # Whether it has no value because its judges failed their trial.
    withheld: bool = False

    def withheld_if(self, flags: Iterable[bool]) -> "EstimateCell":
        """Marked as withheld if it has no value and any flag is set."""
        return replace(self, withheld=self.estimate.mean is None and any(flags))

    @property
    def extremes(self) -> tuple[float, float] | None:
        """The least and the most that the mean could be, if too much is missing to give one."""
        estimate = self.estimate
        uncertain = self.unit != "points" and estimate.failed > MOST_MISSING * estimate.attempted
        return estimate.extremes if uncertain and not self.withheld else None

    @property
    def mean(self) -> float | None:
        return None if self.extremes else self.estimate.mean

    @property
    def value(self) -> str:
        if self.extremes:
            return " to ".join(written(end, self.unit) for end in self.extremes)
        mean = self.estimate.mean
        if self.withheld:
            return "withheld"
        if mean is None:
            return NO_VALUE if self.estimate.attempted else "n/a"
        return written(mean, self.unit)

    @property
    def interval(self) -> str:
        ends = (written(end, self.unit, sign=False) for end in self.estimate.interval or ())
        return f"[{', '.join(ends)}]" if self.estimate.interval and not self.extremes else ""

    @property
    def counts(self) -> list[str]:
        estimate = self.estimate
        if self.withheld or not (self.counted and estimate.attempted):
            return []
        failed = [f"{estimate.failed} failed"] if estimate.failed else []
        groups = [plural(estimate.groups, "group")] if estimate.groups else []
        return [f"{estimate.scored} of {estimate.attempted}", *failed, *groups]


# None is a statistic that is undefined.
Cell = EstimateCell | str | int | float | None


@dataclass(frozen=True, repr=False)
class Table:
    """The first `labels` columns say what a row is about; the others hold its values."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    notes: Sequence[str] = ()
    # Whether a terminal shows it first, as it does a benchmark's own table.
    headline: bool = False

    def __repr__(self) -> str:
        return f"<Table {self.name}: {plural(len(self.rows), 'row')} of {', '.join(self.columns)}>"

    def _repr_html_(self) -> str:
        from anchor_av.reporting.views.notebook import notebook_html

        return notebook_html([self])


def cell_text(cell: Cell) -> str:
    if isinstance(cell, EstimateCell):
        return cell.value
    if cell is None:
        return NO_VALUE
    return written(cell, "ratio") if isinstance(cell, float) else str(cell)


def plural(count: int, noun: str) -> str:
    many = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count} {noun if count == 1 else many}"


# MERGED The numbers in a table, for a program.

FIELDS = (
    *("value", "unit", "low", "high", "groups", "attempted", "scored", "failed", "text"),
    *("least", "most"),
)
# What joins a model and its condition in one label. It is not on a keyboard.
_JOINT = " · "
_ROWS_LISTED = 20


def value_in(table: Table, column: str, labels: Sequence[str]) -> float | str | None:
    columns = list(table.columns[table.labels :])
    if column not in columns:
        raise SetupError(f"{table.name} has no column {column!r}. It has: {', '.join(columns)}.")
    found = [row for row in table.rows if _matches(labels, row[: table.labels])]
    if len(found) != 1:
        own = [" / ".join(map(cell_text, row[: table.labels])) for row in found or table.rows]
        listing = "; ".join(own[:_ROWS_LISTED]) + "; ..." * (len(own) > _ROWS_LISTED)
        fault = f"{len(found)} rows for {list(labels)}. Add a label" if found else "no such row"
        raise SetupError(f"{table.name} has {fault}. The rows are: {listing}.")
    cell = found[0][table.labels + columns.index(column)]
    in_words = isinstance(cell, str) or (isinstance(cell, EstimateCell) and cell.extremes)
    return cell_text(cell) if in_words else _number(cell)


def cell_records(table: Table) -> Iterator[dict[str, Any]]:
    """Words, such as "unknown" for a cost, are in `text` alone, so that `value` can be summed."""
    headings = [_free(heading) for heading in table.columns[: table.labels]]
    for row in table.rows:
        labels = dict(zip(headings, row, strict=False))
        if table.labels == len(table.columns):
            yield labels
        for column, cell in list(zip(table.columns, row, strict=True))[table.labels :]:
            plain = {"value": _number(cell), "text": cell_text(cell)}
            fields = figure_fields(cell) if isinstance(cell, EstimateCell) else plain
            yield {**labels, "column": column, **dict.fromkeys(FIELDS), **fields}


def _free(heading: str) -> str:
    """A breakdown is headed by a user's tag, which may be called `text` or `unit`."""
    return f"tag:{heading}" if heading in ("column", *FIELDS) else heading


def _matches(wanted: Sequence[str], labels: Sequence[Cell]) -> bool:
    """In the row's order, or "A, B" would be given the difference of B from A."""
    own = (part for label in labels for part in cell_text(label).split(_JOINT))
    return all(part in own for label in wanted for part in str(label).split(_JOINT))


def _number(cell: Cell) -> float | None:
    if isinstance(cell, EstimateCell):
        return cell.mean
    return None if isinstance(cell, str) else cell


def figure_fields(figure: EstimateCell) -> dict[str, Any]:
    estimate = figure.estimate
    low, high = (None if figure.extremes else estimate.interval) or (None, None)
    least, most = figure.extremes or (None, None)
    printed = " ".join(filter(None, (figure.value, figure.interval)))
    return {
        "value": figure.mean,
        "unit": figure.unit,
        "low": low,
        "high": high,
        "groups": estimate.groups,
        "attempted": estimate.attempted,
        "scored": estimate.scored,
        "failed": estimate.failed,
        "text": "; ".join([printed, *figure.counts]),
        "least": least,
        "most": most,
    }
