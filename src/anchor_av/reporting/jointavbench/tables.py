"""JointAVBench's tables."""

from anchor_av.reporting.results import Results
from anchor_av.reporting.tables import Table


def jointavbench_tables(results: Results) -> list[Table]:
    return []
