"""The report that a command returns: its tables, and what a reader of them must know."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.reporting.pages import notebook_html
from anchor_av.reporting.tables import Table, cell_records, value_in
from anchor_av.reporting.terminal import tables_text

_INCOMPLETE = "Incomplete: something failed or was set aside."
_MAIN = (
    "gap",
    "witness",
    "leaderboard",
    "cue-removal",
    "cue-removal-all",
    "audit",
    "audit-effects",
)
_MAIN_END = ("people", "unused-ratings", "outcomes", "usage", "failures")
# With many conditions, these would push the main tables off the screen.
_DETAIL = ("grounding", "claims")
_MOST_ROWS_FOR_DETAIL = 3


@dataclass(frozen=True, repr=False)
class Report:
    """The tables of a run, a build or an estimate. `print` and notebooks show the main ones.

    Attributes:
        tables: By name, in reading order. `value` and `rows` give their numbers.
        notices: What a reader of the tables must know.
        complete: False if a record was set aside, a call or a verdict failed, or a token cap or a
            filter stopped a reply before its answer.
        path: Where it was written, if it was.
    """

    tables: dict[str, Table]
    notices: tuple[str, ...]
    complete: bool
    path: Path | None = None

    def value(self, table: str, column: str, *labels: str) -> float | str | None:
        """Return one unrounded number, as in `value("leaderboard", "Correct", "mine")`.

        A percentage is a fraction of 1. None means that nothing was scored. A cell of words, such
        as the cost "unknown", is given as it is. So is "50.0% to 75.0%",
        which stands for a mean when more than 2% of its replies have no score.

        Args:
            labels: As many of the row's labels as tell it apart, in the row's order.

        Raises:
            SetupError: There is no such table or column, or not exactly one such row.
        """
        return value_in(self._table(table), column, labels)

    def rows(self, table: str) -> list[dict[str, Any]]:
        """Return a dictionary for each cell of a table, as `pandas.DataFrame` takes them.

        The keys are the headings of the labels, then `column`, `value`, `unit`, `low`, `high`,
        `groups`, `attempted`, `scored`, `failed`, `text`, `least` and `most`, as in a CSV report.

        Raises:
            SetupError: There is no such table.
        """
        return list(cell_records(self._table(table)))

    def figures(self, *tables: str) -> dict[str, float]:
        """Return the numbers of these tables, or of all, as one flat dictionary for a tracker.

        A key is the table, the row's labels and the column, as in `gap/mine/Grounded`. The ends of
        an interval add `/low` and `/high`. Cells without a number are left out.
        """
        found = {}
        for table in map(self._table, tables or self.tables):
            for record in cell_records(table):
                key = "/".join(map(str, [table.name, *list(record.values())[: table.labels + 1]]))
                for field, suffix in (("value", ""), ("low", "/low"), ("high", "/high")):
                    if isinstance(number := record.get(field), int | float):
                        found[key + suffix] = float(number)
        return found

    @property
    def all_notices(self) -> tuple[str, ...]:
        return self.notices if self.complete else (_INCOMPLETE, *self.notices)

    @property
    def main_tables(self) -> list[Table]:
        """The tables that a terminal or a notebook shows."""
        main = self.tables.get("leaderboard") or self.tables.get("trajectory")
        if main is None or "setup" not in self.tables:
            # These were picked by name.
            return list(self.tables.values())
        brief = len(main.rows) > _MOST_ROWS_FOR_DETAIL
        headlines = (name for name, table in self.tables.items() if table.headline)
        names = (*headlines, *_MAIN, *(() if brief else _DETAIL), *_MAIN_END)
        return [self.tables[name] for name in dict.fromkeys(names) if name in self.tables]

    def _table(self, name: str) -> Table:
        if name not in self.tables:
            raise SetupError(
                f"This report has no table {name!r}. It has: {', '.join(self.tables)}."
            )
        return self.tables[name]

    def __repr__(self) -> str:
        state = "complete" if self.complete else "INCOMPLETE"
        place = f", at {self.path}" if self.path else ""
        return f"<Report, {state}{place}. Tables: {', '.join(self.tables)}>"

    def __str__(self) -> str:
        text = tables_text(self.main_tables, self.notices)
        return text if self.complete else f"{text}\n\n{_INCOMPLETE}"

    def _repr_html_(self) -> str:
        main = {table.name: table for table in self.main_tables}
        others = [name for name in self.tables if name not in main]
        return notebook_html(list(main.values()), self.all_notices, others)
