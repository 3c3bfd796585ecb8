"""The report in each of its text formats."""

from typing import Literal

from anchor_av.core.errors import SetupError
from anchor_av.reporting.report import Report
from anchor_av.reporting.views.latex import render_latex
from anchor_av.reporting.views.markdown import render_markdown
from anchor_av.reporting.views.numbers import render_csv, render_json
from anchor_av.reporting.views.tabular import render_tabulars

TextFormat = Literal["md", "tex", "tabular", "csv", "json"]

INCOMPLETE = "Incomplete: something failed or was set aside."
_RENDERERS = {
    "md": render_markdown,
    "tex": render_latex,
    "tabular": render_tabulars,
    "csv": render_csv,
}


def render_report(report: Report, format: TextFormat) -> str:
    """Every table of a report with its counts and notes, and the report's notices.

    `md` is Markdown, `tex` a whole LaTeX document, and `tabular` bare LaTeX tables for `\\input`.
    """
    if format == "json":
        return render_json(report)
    if format not in _RENDERERS:
        raise SetupError(
            f"There is no text format {format!r}. Choose: md, tex, tabular, csv, json."
        )
    return _RENDERERS[format](list(report.tables.values()), all_notices(report))


def all_notices(report: Report) -> tuple[str, ...]:
    return report.notices if report.complete else (INCOMPLETE, *report.notices)
