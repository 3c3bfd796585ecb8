"""The report as one HTML file that loads nothing from elsewhere."""

import hashlib
from collections.abc import Sequence
from functools import partial

from anchor_av.core.results import AUDIT_VERDICTS
from anchor_av.reporting.exhibits import (
    Album,
    item_exhibits,
    outcome,
    standing,
    why,
    written_scores,
    written_verdict,
)
from anchor_av.reporting.pages import FOLDER, environment
from anchor_av.reporting.plots import draw_plots
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import Results, run_names

# More than these would make a page too tall to scroll through.
_OPEN_ITEMS = 12
_OPEN_REPLIES = 40


def render_html(
    report: Report, results: Results, *, items: Sequence[str] = (), max_items: int | None = None
) -> str:
    album = Album()
    exhibits, total = item_exhibits(results, album, items, max_items)
    shown = sum(not reply.folded for _, replies in exhibits for reply in replies)
    script = (FOLDER / "filter.js").read_text(encoding="utf-8")
    stores = list(dict.fromkeys(system.store for system in results.systems))
    pages = environment()
    pages.globals |= {
        "outcome": outcome,
        "standing": standing,
        "why": why,
        "verdicts": AUDIT_VERDICTS,
        "written_scores": partial(written_scores, labels=results.labels),
        "written_verdict": written_verdict,
    }
    return pages.get_template("report.html").render(
        report=report,
        title=", ".join(run_names(stores)),
        data=list(dict.fromkeys(info.data for info in results.infos)),
        replies=sum(len(system.all_rows) for system in results.systems),
        plots=draw_plots(report.tables.values(), "svg"),
        exhibits=exhibits,
        total=total,
        unfolded=len(exhibits) <= _OPEN_ITEMS and shown <= _OPEN_REPLIES,
        album=album.pictures,
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )


def render_tables(
    report: Report, title: str, template: str = "tables.html", **values: object
) -> str:
    """Return a page of tables and plots that is not about a run. A `template` can extend it."""
    page = environment().get_template(template)
    return page.render(
        report=report, title=title, plots=draw_plots(report.tables.values(), "svg"), **values
    )
