"""ART's plots."""

from collections.abc import Callable

from matplotlib.figure import Figure as Canvas

from anchor_av.reporting.tables import Table

PLOTS: dict[str, Callable[[Table], Canvas]] = {}
