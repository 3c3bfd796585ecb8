"""Load the templates of HTML pages, and fill in the one for a notebook's cell."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from anchor_av.core.spans import Span
from anchor_av.parsing.choices import option_letter
from anchor_av.parsing.trace import render_trace
from anchor_av.reporting.cells import EstimateCell, cell_text, plural
from anchor_av.running.prompts import COMPILED_TEMPLATES

FOLDER = Path(__file__).with_name("page")


def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        bytecode_cache=COMPILED_TEMPLATES,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "cell_text": cell_text,
        "file_name": lambda path: Path(path).name,
        "letter": option_letter,
        "place": _place,
        "plural": plural,
        "seconds": lambda value: f"{round(value, 2):g} s",
        "ticks": _ticks,
    }
    pages.globals["render_trace"] = render_trace
    pages.tests["figure"] = lambda cell: isinstance(cell, EstimateCell)
    return pages


def notebook_html(
    tables: Sequence[object], notices: Sequence[str] = (), others: Sequence[str] = ()
) -> str:
    """Return tables as a piece of HTML. `others` names the tables that are left out."""
    template = environment().get_template("notebook.html")
    return template.render(tables=tables, notices=notices, others=others)


def _place(seconds: float, axis: Span) -> float:
    """Return where a time lies along an axis, in per cent."""
    return round(100 * min(1.0, max(0.0, (seconds - axis[0]) / (axis[1] - axis[0]))), 2)


def _ticks(axis: Span) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(*axis)
    return [float(tick) for tick in ticks if axis[0] <= tick <= axis[1]]
