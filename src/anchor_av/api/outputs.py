"""Reports and exports of either kind. Driving's code loads only for its own runs and frames."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from anchor_av.api import reports
from anchor_av.api.reports import Exported, Output, ReportFormat, RowFormat
from anchor_av.core.errors import SetupError
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.reporting.report import Report


def report(
    runs: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    format: ReportFormat | None = None,
    tables: str | Sequence[str] = (),
    plots: str | Path | None = None,
    published: bool = False,
    ratings: str | Path | None = None,
    items: Sequence[str] = (),
    max_items: int | None = None,
) -> Report:
    """Write the report of one or more runs as one file.

    Args:
        runs: Run folders. Conciseness is pooled over all their models.
        out: For HTML, by default `report.html` in the run, or in the working folder for several
            runs. Without it the other formats write nothing: `render_report` gives their text.
        format: By default the suffix of `out`, or else HTML.
        tables: The names of the tables to keep, in order; by default all.
        plots: A folder to write every plot to, as SVG and PDF.
        published: Add the papers' published rows, in tables of their own.
        ratings: A file of people's ratings of the replies, to measure the judges against. It
            takes the place of those given in the studio.
        items: The ids of the items to show with frames and traces, in HTML; for driving
            runs, the names of frames.
        max_items: How many items to show otherwise; by default as many as make 400 replies.
    """
    named = [Path(runs)] if isinstance(runs, str | Path) else [Path(run) for run in runs]
    if not named:
        raise SetupError("Name at least one run.")
    folders = list({folder.resolve(): folder for folder in named}.values())
    output = Output(out, format, tables, plots, items, max_items)
    driving = [folder for folder in folders if is_driving_run(folder)]
    if not driving:
        return reports.report_questions(folders, output, published=published, ratings=ratings)
    if other := next((folder for folder in folders if folder not in driving), None):
        raise SetupError(f"{driving[0]} is a driving run, and {other} is not. Report them apart.")
    if ratings:
        raise SetupError("A driving run takes no ratings of its replies. Leave out --ratings.")
    from anchor_av.driving.reporting.outputs import report_driving

    return report_driving(folders, output, published=published)


def export(run: str | Path) -> Iterator[dict[str, Any]]:
    """One row of JSON values for each reply of a run."""
    if not is_driving_run(run):
        return reports.export(run)
    from anchor_av.driving.reporting.export import export_rows

    return export_rows(run)


def export_lines(run: str | Path, format: RowFormat = "jsonl") -> Iterator[str]:
    """The rows of a run as the text of a file, a row at a time."""
    if not is_driving_run(run):
        return reports.export_lines(run, format)
    from anchor_av.driving.reporting.export import export_lines

    reports.require_format(format, RowFormat)
    return export_lines(run, format)


def export_refined(
    workspace: str | Path, out: str | Path, format: Literal["native", "anchor"] = "native"
) -> Exported:
    """Write what a person has finished in the studio, and nobody has discarded.

    The studio may be running meanwhile. Items go to the file `out`, and their media paths lead
    from it. Driving frames go to `out` as frame folders; it must be new or empty.

    Raises:
        AnchorError: Nothing is finished, or `out` is part of the source or the workspace.
    """
    from anchor_av.studio.driving.folder import holds_frames

    if not holds_frames(workspace):
        from anchor_av.studio.items.exporting import export_finished

        return export_finished(Path(workspace), Path(out), format)
    if format != "native":
        raise SetupError("Driving frames are exported as frame folders. Leave --format out.")
    from anchor_av.studio.driving.source import export_frames

    return export_frames(Path(workspace), Path(out))
