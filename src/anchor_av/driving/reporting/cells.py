"""Rows of figures."""

from collections.abc import Iterable

from anchor_av.core.intervals import Estimate
from anchor_av.reporting.metrics import Unit
from anchor_av.reporting.tables import Cell, Figure


def figures(cells: Iterable[tuple[Estimate, Unit]]) -> list[Cell]:
    """Counts are given only where they change along the row."""
    row: list[Cell] = []
    before = None
    for found, unit in cells:
        counts = found.attempted, found.scored, found.groups
        row.append(Figure(found, unit, counted=counts != before))
        before = counts
    return row
