"""Tables as a piece of HTML, for a notebook's cell."""

from collections.abc import Sequence

from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.documents import all_notices
from anchor_av.reporting.views.html import environment
from anchor_av.reporting.views.terminal import main_tables


def report_html(report: Report) -> str:
    main = main_tables(report)
    others = [name for name in report.tables if name not in main]
    return notebook_html([report.tables[name] for name in main], all_notices(report), others)


def notebook_html(
    tables: Sequence[Table], notices: Sequence[str] = (), others: Sequence[str] = ()
) -> str:
    template = environment().get_template("notebook.html")
    return template.render(tables=tables, notices=notices, others=others)
