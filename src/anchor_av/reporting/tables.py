"""The table: what every view of a report is made from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from anchor_av.core.intervals import Estimate
from anchor_av.reporting.metrics import Unit, written

NO_VALUE = "–"
# Replies do not go missing at random: the hard questions are the ones that reach a token cap.
MOST_MISSING = 0.02


@dataclass(frozen=True)
class Figure:
    """A mean in a table. `counted` is off where another cell of the row gives the same counts."""

    estimate: Estimate
    unit: Unit
    counted: bool = True
    # Whether it has no value because its judges failed their trial.
    withheld: bool = False

    def withheld_if(self, flags: Iterable[bool]) -> "Figure":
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
Cell = Figure | str | int | float | None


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
    if isinstance(cell, Figure):
        return cell.value
    if cell is None:
        return NO_VALUE
    return written(cell, "ratio") if isinstance(cell, float) else str(cell)


def plural(count: int, noun: str) -> str:
    many = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count} {noun if count == 1 else many}"
