"""ART's tables."""

from anchor_av.reporting.results import Results
from anchor_av.reporting.tables import Table


def art_tables(results: Results) -> list[Table]:
    return []
