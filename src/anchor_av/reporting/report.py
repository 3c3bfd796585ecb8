"""The report: every table of one or more runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from anchor_av.formats.ratings import Rating
from anchor_av.reporting.anchor.cue_removal import cue_removal_tables
from anchor_av.reporting.art.tables import art_tables
from anchor_av.reporting.audits import audit_tables
from anchor_av.reporting.circular import circular_tables
from anchor_av.reporting.comparisons import comparison_tables
from anchor_av.reporting.gap import gap_tables
from anchor_av.reporting.jointavbench.tables import jointavbench_tables
from anchor_av.reporting.judges.panel import judge_tables
from anchor_av.reporting.leaderboard import grounding_tables, leaderboard, tag_tables
from anchor_av.reporting.money import usage_tables
from anchor_av.reporting.notices import notices
from anchor_av.reporting.outcomes import (
    failure_tables,
    is_complete,
    outcome_table,
)
from anchor_av.reporting.results import Results
from anchor_av.reporting.setups import setup_table
from anchor_av.reporting.sources import source_tables
from anchor_av.reporting.tables import Table


@dataclass(frozen=True)
class Report:
    """The tables of one or more runs, by name, in reading order."""

    tables: dict[str, Table]
    notices: tuple[str, ...]
    # False if a record was set aside, or a call or a verdict failed.
    complete: bool
    # Where it was written, if it was.
    path: Path | None = None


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
