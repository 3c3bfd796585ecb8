"""Heat maps of the kappas between judges."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Rectangle

from anchor_av.reporting.tables import Cell, Table, cell_text

_WIDTH_INCHES = 8
# With more judges than this, two panels side by side leave no room for the numbers.
_MOST_JUDGES_ABREAST = 5


def kappa_heatmaps(table: Table) -> Canvas:
    """One panel for each facet of the `kappas` table, all on the scale from -1 to 1."""
    judges = table.columns[table.labels :]
    squares: dict[str, list[Sequence[Cell]]] = {}
    for row in table.rows:
        squares.setdefault(str(row[0]), []).append(row[table.labels :])
    across = min(len(squares), 2 if len(judges) <= _MOST_JUDGES_ABREAST else 1)
    down = math.ceil(len(squares) / across)
    height = down * (0.7 + 0.45 * len(judges))
    canvas = Canvas(figsize=(_WIDTH_INCHES, height), layout="constrained")
    colours = ScalarMappable(Normalize(-1, 1), colormaps["RdBu"])
    names = [textwrap.fill(f"{number}. {judge}", 28) for number, judge in enumerate(judges, 1)]
    for place, (facet, square) in enumerate(squares.items()):
        axes = canvas.add_subplot(down, across, place + 1)
        axes.set_title(facet)
        _panel(axes, square, colours)
        numbers = [str(number) for number in range(1, len(judges) + 1)]
        axes.set_xticks(range(len(judges)), numbers)
        axes.set_yticks(range(len(judges)), numbers if place % across else names)
    canvas.colorbar(colours, ax=canvas.axes, label="Cohen's kappa", ticks=[-1, 0, 1], aspect=30)
    return canvas


def _panel(axes: Axes, square: Sequence[Sequence[Cell]], colours: ScalarMappable) -> None:
    for y, row in enumerate(square):
        for x, cell in enumerate(row):
            if x == y:
                continue
            tile = Rectangle((x - 0.48, y - 0.47), 0.96, 0.94, linewidth=0)
            if isinstance(cell, float):
                tile.set_facecolor(colours.cmap((cell + 1) / 2))
            else:
                # Hatched, because any plain colour would read as a value.
                tile.set(facecolor="white", edgecolor="#d1d5db", hatch="///")
            axes.add_patch(tile)
            ink = "white" if isinstance(cell, float) and abs(cell) > 0.6 else "#1f2937"
            text = "undefined" if cell is None else cell_text(cell)
            size = "small" if cell is None else "medium"
            axes.text(x, y, text, ha="center", va="center", color=ink, size=size)
    axes.set_xlim(-0.5, len(square) - 0.5)
    axes.set_ylim(len(square) - 0.5, -0.5)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
