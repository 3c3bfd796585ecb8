"""The report as one HTML file that loads nothing from elsewhere."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
from matplotlib.ticker import MaxNLocator

from anchor_av.core.results import AUDIT_VERDICTS
from anchor_av.core.spans import Span
from anchor_av.parsing.choices import option_letter
from anchor_av.parsing.trace import render_trace
from anchor_av.reporting.draw import draw_plots
from anchor_av.reporting.exhibits import (
    Album,
    item_exhibits,
    outcome,
    written_scores,
    written_verdict,
)
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import Results, run_names
from anchor_av.reporting.tables import EstimateCell, cell_text, plural

_PAGE = Path(__file__).with_name("page")
# More than these would make a page too tall to scroll through.
_OPEN_ITEMS = 12
_OPEN_REPLIES = 40


def render_html(
    report: Report, results: Results, *, items: Sequence[str] = (), max_items: int | None = None
) -> str:
    album = Album()
    exhibits, total = item_exhibits(results, album, items, max_items)
    shown = sum(not reply.folded for _, replies in exhibits for reply in replies)
    script = (_PAGE / "filter.js").read_text(encoding="utf-8")
    stores = list(dict.fromkeys(entrant.store for entrant in results.entrants))
    return (
        environment()
        .get_template("report.html")
        .render(
            report=report,
            title=", ".join(run_names(stores)),
            data=list(dict.fromkeys(info.data for info in results.infos)),
            replies=sum(len(entrant.all_rows) for entrant in results.entrants),
            plots=draw_plots(report, "svg"),
            exhibits=exhibits,
            total=total,
            unfolded=len(exhibits) <= _OPEN_ITEMS and shown <= _OPEN_REPLIES,
            album=album.pictures,
            script=script,
            script_hash=hashlib.sha256(script.encode()).digest(),
        )
    )


def render_tables(
    report: Report, title: str, template: str = "tables.html", **values: object
) -> str:
    """A page of tables and plots that is not about a run. A `template` can extend it."""
    page = environment().get_template(template)
    return page.render(report=report, title=title, plots=draw_plots(report, "svg"), **values)


def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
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
    pages.tests["figure"] = lambda cell: isinstance(cell, EstimateCell)
    pages.globals |= {
        "outcome": outcome,
        "render_trace": render_trace,
        "verdicts": AUDIT_VERDICTS,
        "written_scores": written_scores,
        "written_verdict": written_verdict,
    }
    return pages


def _place(seconds: float, axis: Span) -> float:
    """Where a time lies along an axis, in per cent."""
    return round(100 * min(1.0, max(0.0, (seconds - axis[0]) / (axis[1] - axis[0]))), 2)


def _ticks(axis: Span) -> list[float]:
    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(*axis)
    return [float(tick) for tick in ticks if axis[0] <= tick <= axis[1]]
