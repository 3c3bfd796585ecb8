"""The plot of a driving run's trajectory table."""

import textwrap

from matplotlib.figure import Figure as Canvas

from anchor_av.reporting.plots import bar_length
from anchor_av.reporting.tables import EstimateCell, Table

_PANELS = {"ADE 5 s (m)": "lower is better", "RFS Frame": "higher is better"}


def draw_trajectories(table: Table) -> Canvas:
    labels = [str(row[0]) for row in table.rows]
    colours = ["#c3c9d1" if label.startswith("Reference: ") else "#0072b2" for label in labels]
    canvas = Canvas(figsize=(9, 0.7 + 0.3 * len(labels)), layout="constrained")
    panels = canvas.subplots(1, len(_PANELS), sharey=True)
    for axes, (column, better) in zip(panels, _PANELS.items(), strict=True):
        cells = [row[table.columns.index(column)] for row in table.rows]
        axes.barh(range(len(cells)), list(map(bar_length, cells)), 0.6, color=colours)
        for place, cell in enumerate(cells):
            assert isinstance(cell, EstimateCell)
            if interval := cell.estimate.interval:
                axes.plot(interval, [place, place], color="#1f2937", linewidth=1, marker="|")
            end = interval[1] if interval else bar_length(cell)
            axes.annotate(cell.value, (end, place), (5, 0), textcoords="offset points", va="center")
        axes.set(xlabel=f"{column}: {better}", xlim=(0, 1.08 * max(axes.get_xlim()[1], 1)))
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(labels)), [textwrap.fill(label, 48) for label in labels])
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return canvas
