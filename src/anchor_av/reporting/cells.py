"""The cells of tables, and how they are printed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from anchor_av.core.results import Unit
from anchor_av.scoring.intervals import Estimate


def written(value: float, unit: Unit, *, sign: bool = True) -> str:
    """Return a value as tables print it. `sign` is the per cent sign, which intervals leave out."""
    if unit == "percent":
        return f"{100 * value:.1f}{'%' if sign else ''}"
    if unit == "points":
        return f"{round(100 * value, 1) + 0.0:.1f}"
    if unit == "number":
        return f"{value + 0.0:.4g}" if abs(value) < 1000 else f"{value:.0f}"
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
    # Whether it is its column's best, if that was asked.
    best: bool | None = None

    def withheld_if(self, flags: Iterable[bool]) -> "EstimateCell":
        # Marked as withheld if it has no value and any flag is set.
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
        shared = 0 < estimate.groups < estimate.scored
        sources = [f"from {plural(estimate.groups, 'source')}"] if shared else []
        return [f"n={estimate.scored}", *sources, *failed]


class PValue(float):
    """A p-value: a number for programs, which tables print to three places."""

    def __str__(self) -> str:
        return "<0.001" if self < 0.001 else f"{self:.3f}"


# None is a statistic that is undefined.
Cell = EstimateCell | str | int | float | None


def cell_text(cell: Cell) -> str:
    if isinstance(cell, EstimateCell):
        return cell.value
    if cell is None:
        return NO_VALUE
    if isinstance(cell, float) and not isinstance(cell, PValue):
        return written(cell, "ratio")
    return str(cell)


def plural(count: int, noun: str) -> str:
    many = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count} {noun if count == 1 else many}"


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
