"""The report: every table of one or more runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.art.tables import art_tables
from anchor_av.benchmarks.jointavbench.tables import jointavbench_tables
from anchor_av.core.errors import SetupError
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.audits import audit_tables
from anchor_av.reporting.circular import circular_tables
from anchor_av.reporting.comparisons import comparison_tables
from anchor_av.reporting.cue_removal import cue_removal_tables
from anchor_av.reporting.gap import gap_tables
from anchor_av.reporting.judges.panel import judge_tables
from anchor_av.reporting.leaderboard import grounding_tables, leaderboard, tag_tables
from anchor_av.reporting.money import usage_tables
from anchor_av.reporting.notices import notices
from anchor_av.reporting.outcomes import failure_tables, is_complete, outcome_table, setup_table
from anchor_av.reporting.results import Results
from anchor_av.reporting.sources import source_tables
from anchor_av.reporting.tables import Table, cell_records, value_in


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
        """One number at full precision, as in `value("leaderboard", "Correct", "openai/gpt-5.2")`.

        A percentage is a fraction of 1. None means that nothing was scored. A cell of words, such
        as the cost "unknown" or the p-value "<0.001", is given as they are. So is "50.0% to 75.0%",
        which stands for a mean when more than 2% of its replies have no score.

        Args:
            labels: As many of the row's labels as tell it apart, in the row's order.

        Raises:
            SetupError: There is no such table or column, or not exactly one such row.
        """
        return value_in(self._table(table), column, labels)

    def rows(self, table: str) -> list[dict[str, Any]]:
        """A dictionary for each cell of a table, as `pandas.DataFrame` takes them.

        The keys are the headings of the labels, then `column`, `value`, `unit`, `low`, `high`,
        `groups`, `attempted`, `scored`, `failed`, `text`, `least` and `most`, as in a CSV report.

        Raises:
            SetupError: There is no such table.
        """
        return list(cell_records(self._table(table)))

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
        from anchor_av.reporting.views.terminal import report_text

        return report_text(self)

    def _repr_html_(self) -> str:
        from anchor_av.reporting.views.notebook import report_html

        return report_html(self)


def build_report(results: Results, ratings: Sequence[Rating] = ()) -> Report:
    gap = list(gap_tables(results))
    tables = [
        *jointavbench_tables(results),
        *art_tables(results),
        *source_tables(results),
        *circular_tables(results),
        *gap[:1],
        leaderboard(results),
        *cue_removal_tables(results),
        *audit_tables(results),
        *grounding_tables(results),
        *gap[1:],
        *comparison_tables(results),
        outcome_table(results),
        *failure_tables(results),
        *judge_tables(results, ratings),
        *tag_tables(results),
        *usage_tables(results),
        setup_table(results),
    ]
    named = {table.name: table for table in tables}
    return Report(named, tuple(notices(results)), is_complete(results))
