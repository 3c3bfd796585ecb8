"""Put together every table of one or more runs of questions, in reading order."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.formats.ratings import Rating
from anchor_av.reporting.audits import audit_tables
from anchor_av.reporting.circular import circular_tables
from anchor_av.reporting.comparisons import comparison_tables
from anchor_av.reporting.cue_removal import cue_removal_tables
from anchor_av.reporting.gap import gap_tables
from anchor_av.reporting.judges.panel import judge_tables
from anchor_av.reporting.leaderboard import (
    grounding_tables,
    leaderboard,
    metric_tables,
    sweep_tables,
    tag_tables,
)
from anchor_av.reporting.methods import methods_table
from anchor_av.reporting.money import usage_tables
from anchor_av.reporting.notices import notices
from anchor_av.reporting.outcomes import failure_tables, is_complete, outcome_table, setup_table
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import Results
from anchor_av.reporting.tables import Table


def build_report(
    results: Results,
    benchmark_tables: Iterable[Table],
    covered_tags: Callable[[Item, Protocol], Collection[str]],
    ratings: Sequence[Rating],
) -> Report:
    """Return the report. `covered_tags` gives those that the benchmarks' tables break down."""
    gap = list(gap_tables(results))
    tables = [
        *benchmark_tables,
        *circular_tables(results),
        *sweep_tables(results),
        *gap[:1],
        leaderboard(results),
        *metric_tables(results),
        *cue_removal_tables(results),
        *audit_tables(results),
        *grounding_tables(results),
        *gap[1:],
        *comparison_tables(results),
        outcome_table(results),
        *failure_tables(results),
        *judge_tables(results, ratings),
        *tag_tables(results, covered_tags),
        *usage_tables(list(dict.fromkeys(system.store for system in results.systems))),
        setup_table(results),
        methods_table(results),
    ]
    names = Counter(table.name for table in tables)
    if len(names) < len(tables):
        raise SetupError(f"Two tables are named {names.most_common(1)[0][0]}. Rename yours.")
    named = {table.name: table for table in tables}
    return Report(named, tuple(notices(results)), is_complete(results))
