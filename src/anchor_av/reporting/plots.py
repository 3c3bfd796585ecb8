"""Draw tables as bars, points and heat maps. Matplotlib is slow to load, so it waits for a plot."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from anchor_av.reporting.cells import Cell, EstimateCell, cell_text
from anchor_av.reporting.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure as Canvas


PlotFormat = Literal["svg", "pdf"]


def draw_plots(tables: Iterable[Table], format: PlotFormat) -> dict[str, bytes]:
    """Return a file for each table that has a plot, by the table's name."""
    import matplotlib

    plots = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # Names are text, never formulas; and equal reports give equal files.
        matplotlib.rcParams["text.parse_math"] = False
        matplotlib.rcParams["svg.hashsalt"] = "anchor"
        matplotlib.rcParams["pdf.fonttype"] = 42
        matplotlib.rcParams["font.size"] = 9
        for table in tables:
            if table.plot and table.rows:
                file = io.BytesIO()
                undated = {"Date": None} if format == "svg" else {"CreationDate": None}
                table.plot(table).savefig(file, format=format, metadata=undated)
                plots[table.name] = file.getvalue()
    return plots


def new_canvas(width: float, height: float) -> Canvas:
    """Return an empty figure of this size in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def stacked(table: Table, colours: dict[str, str]) -> tuple[Canvas, Axes]:
    canvas, axes = bar_axes([str(row[0]) for row in table.rows])
    left = [0.0 for _ in table.rows]
    for name, colour in colours.items():
        shares = [bar_length(row[table.columns.index(name)]) for row in table.rows]
        axes.barh(range(len(shares)), shares, 0.6, left, color=colour, label=name)
        left = [edge + share for edge, share in zip(left, shares, strict=True)]
    canvas.legend(loc="outside upper right", ncols=len(colours), frameon=False, columnspacing=1.2)
    return canvas, axes


def bars(table: Table) -> Canvas:
    """Draw the last column as a bar for each row, with its interval, in any unit."""
    labels = [textwrap.fill(str(row[0]), 48) for row in table.rows]
    canvas = new_canvas(8, 0.9 + 0.4 * len(labels))
    axes = canvas.subplots()
    draw_bars(axes, [row[-1] for row in table.rows], ["#0072b2"] * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        xlabel=f"{table.columns[-1]} (whiskers: 95% intervals)", ylim=(len(labels) - 0.5, -0.5)
    )
    return canvas


def draw_bars(axes: Axes, cells: Sequence[Cell], colours: Sequence[str]) -> None:
    axes.barh(range(len(cells)), list(map(bar_length, cells)), 0.6, color=colours)
    for place, cell in enumerate(cells):
        assert isinstance(cell, EstimateCell)
        if interval := cell.extremes or cell.estimate.interval:
            axes.plot(interval, [place, place], color="#1f2937", linewidth=1, marker="|")
        end = max(0, interval[1] if interval else bar_length(cell))
        axes.annotate(cell.value, (end, place), (5, 0), textcoords="offset points", va="center")
        if cell.unit == "percent":
            axes.xaxis.set_major_formatter("{x:.0%}")
    axes.margins(x=0.12)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)


def bar_axes(labels: list[str], inches_each: float = 0.4) -> tuple[Canvas, Axes]:
    canvas = new_canvas(8, 1.0 + inches_each * len(labels))
    axes = canvas.subplots()
    axes.set_yticks(range(len(labels)), [textwrap.fill(label, 48) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlim(0, 1.1)
    axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8, 1])
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e5e7eb")
    axes.set_axisbelow(True)
    return canvas, axes


def whisker(axes: Axes, place: float, figure: Cell, after: str = "") -> None:
    """Write the value in words at the end of a bar, after its interval if it has one."""
    assert isinstance(figure, EstimateCell)
    mean, interval = figure.estimate.mean, figure.extremes or figure.estimate.interval
    if interval:
        axes.plot(interval, [place, place], color="#1f2937", linewidth=1, marker="|")
    end = interval[1] if interval else mean or 0
    axes.text(end + 0.012, place, "no score" if mean is None else figure.value + after, va="center")


def bar_length(cell: Cell) -> float:
    """Return the mean, or the least that it could be. A missing one draws no bar."""
    if not isinstance(cell, EstimateCell):
        return 0.0
    return cell.extremes[0] if cell.extremes else cell.mean or 0.0


# Okabe and Ito's. Seven colours and five shapes tell 35 models apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_LEGEND_COLUMNS = 2


def points(
    classes: Sequence[str], series: Mapping[str, Sequence[Cell]], *, joined: bool = False
) -> tuple[Canvas, Axes]:
    """Draw each series' means with their intervals. A missing mean breaks a line."""
    labels = [textwrap.fill(label, 48) for label in series]
    tallest = max(label.count("\n") + 1 for label in labels)
    legend_lines = math.ceil(len(labels) / _LEGEND_COLUMNS) * tallest
    canvas = new_canvas(8, 2.9 + 0.19 * legend_lines)
    units = {c.unit for cells in series.values() for c in cells if isinstance(c, EstimateCell)}
    axes = _class_axes(canvas, classes, shares=units <= {"percent"})
    step = min(0.12, (0.4 if joined else 0.8) / len(series))
    handles = []
    for index, cells in enumerate(series.values()):
        colour = _COLOURS[index % len(_COLOURS)]
        places = [place + (index - (len(series) - 1) / 2) * step for place in range(len(classes))]
        figures = [cell for cell in cells if isinstance(cell, EstimateCell)]
        for place, figure in zip(places, figures, strict=True):
            if ends := figure.extremes or figure.estimate.interval:
                axes.plot([place, place], ends, color=colour, linewidth=1, alpha=0.6)
        handles += axes.plot(
            places,
            [math.nan if figure.mean is None else figure.mean for figure in figures],
            color=colour,
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4.5,
            linestyle="-" if joined else "none",
            linewidth=1.2,
            clip_on=False,
        )
    canvas.legend(handles, labels, loc="outside upper left", ncols=_LEGEND_COLUMNS, frameon=False)
    return canvas, axes


def _class_axes(canvas: Canvas, classes: Sequence[str], *, shares: bool) -> Axes:
    axes = canvas.subplots()
    axes.set_xticks(range(len(classes)), classes)
    axes.set_xlim(-0.5, len(classes) - 0.5)
    if shares:
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter("{x:.0%}")
    for place in range(0, len(classes), 2):
        axes.axvspan(place - 0.5, place + 0.5, color="#f6f7f9", linewidth=0, zorder=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(length=0, pad=6)
    axes.grid(axis="y", color="#e5e7eb")
    axes.set_axisbelow(True)
    return axes


def by_model(table: Table, count: int | None = None) -> dict[str, Sequence[Cell]]:
    return {str(row[0]): row[1:][:count] for row in table.rows}


_WIDTH_INCHES = 8
# With more judges than this, two panels side by side leave no room for the numbers.
_MOST_JUDGES_ABREAST = 5


def kappa_heatmaps(table: Table) -> Canvas:
    """Draw a panel for each facet of the `kappas` table, all on the scale from -1 to 1."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    judges = table.columns[table.labels :]
    squares: dict[str, list[Sequence[Cell]]] = {}
    for row in table.rows:
        squares.setdefault(str(row[0]), []).append(row[table.labels :])
    across = min(len(squares), 2 if len(judges) <= _MOST_JUDGES_ABREAST else 1)
    down = math.ceil(len(squares) / across)
    height = down * (0.7 + 0.45 * len(judges))
    canvas = new_canvas(_WIDTH_INCHES, height)
    colours = ScalarMappable(Normalize(-1, 1), "RdBu")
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
    from matplotlib.patches import Rectangle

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
