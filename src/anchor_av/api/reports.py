"""`anchor report` and `anchor export`. Driving's code loads only for its own runs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from anchor_av.benchmarks.anchor.result_files import judge_files, read_sheets, scoring_files
from anchor_av.benchmarks.registry import BUILT_IN_SCORES, OwnBenchmark, Registry
from anchor_av.core.collector import collector_paused
from anchor_av.core.errors import SetupError
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.formats.ratings import read_ratings
from anchor_av.reporting.assembly import build_report
from anchor_av.reporting.export import export_rows, flat_rows
from anchor_av.reporting.layout import Layout
from anchor_av.reporting.outputs import (
    Exported,
    Output,
    ReportFormat,
    RowFormat,
    require_format,
    write_output,
)
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.ratings import studio_ratings
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import Results, read_results
from anchor_av.running.store import open_store

AnchorFormat = Literal["anchor-scoring", "anchor-judge"]


def report(
    runs: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    format: ReportFormat | None = None,
    tables: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    bold_best: bool = False,
    plots: str | Path | None = None,
    published: bool = False,
    ratings: str | Path | None = None,
    items: Sequence[str] = (),
    max_items: int | None = None,
    benchmark: OwnBenchmark = None,
) -> Report:
    """Write the report of one or more runs as one file.

    Args:
        runs: Run folders. Conciseness is pooled over all their models.
        out: For HTML, by default `report.html` in the run, or in the working folder for several
            runs. Without it the other formats write nothing: `render_report` gives their text.
        format: By default the suffix of `out`, or else HTML.
        tables: The names of the tables to keep, in order; by default all.
        columns: The headings of the figures to keep, in order; by default all.
        names: What to print in place of a model's name, or of any other label of a row.
        bold_best: In LaTeX, set the best model of each column in bold.
        plots: A folder to write every plot to, as SVG and PDF.
        published: Add the papers' published rows, in tables of their own.
        ratings: A file of people's ratings of the replies, to measure the judges against. It
            takes the place of those given in the studio.
        items: The ids of the items to show with frames and traces, in HTML; for driving
            runs, the names of frames.
        max_items: How many items to show otherwise; by default as many as make 400 replies.
        benchmark: Your own benchmark, for its tables.
    """
    named = [Path(runs)] if isinstance(runs, str | Path) else [Path(run) for run in runs]
    if not named:
        raise SetupError("Name at least one run.")
    folders = list({folder.resolve(): folder for folder in named}.values())
    output = Output(
        out, format, tables, plots, items, max_items, Layout(columns, names or {}, bold_best)
    )
    driving = [folder for folder in folders if is_driving_run(folder)]
    if not driving:
        return report_questions(
            folders, output, Registry(benchmark), published=published, ratings=ratings
        )
    if other := next((folder for folder in folders if folder not in driving), None):
        raise SetupError(f"{driving[0]} is a driving run, and {other} is not. Report them apart.")
    if ratings:
        raise SetupError("A driving run takes no ratings of its replies. Leave out --ratings.")
    from anchor_av.driving.reporting.outputs import report_driving

    return report_driving(folders, output, published=published)


def report_questions(
    folders: Sequence[Path],
    output: Output,
    registry: Registry,
    *,
    published: bool = False,
    ratings: str | Path | None = None,
) -> Report:
    with open_results(folders, registry) as results:
        rated, stale = (read_ratings(Path(ratings)), []) if ratings else studio_ratings(results)
        with collector_paused():
            whole = build_report(results, registry.tables(results), registry.covered_tags, rated)
        known = {None, registry.own and registry.own.name}
        absent = (
            f"The own tables of {name} are left out. Give its file with --benchmark."
            for name in dict.fromkeys(info.own_benchmark for info in results.infos)
            if name not in known
        )
        whole = replace(whole, notices=(*whole.notices, *stale, *absent))

        def page(built: Report) -> str:
            from anchor_av.reporting.views.html import render_html  # Loads the media libraries.

            return render_html(built, results, items=output.items, max_items=output.max_items)

        papers = {b.name: b.published for b in registry.benchmarks if b.published and published}
        theirs = published_tables(papers[name] for name in sorted(papers))
        return output.write(whole, theirs, page, folders)


def export(run: str | Path) -> Iterator[dict[str, Any]]:
    """Yield a row of JSON values for each reply of a run."""
    if is_driving_run(run):
        from anchor_av.driving.reporting import export as driving

        yield from driving.export_rows(run)
        return
    with open_results([Path(run)], Registry()) as results:
        yield from export_rows(results, BUILT_IN_SCORES)


def export_lines(run: str | Path, format: RowFormat = "jsonl") -> Iterator[str]:
    """Yield the rows of a run as the text of a file, a row at a time."""
    require_format(format, RowFormat)
    if is_driving_run(run):
        from anchor_av.driving.reporting import export as driving

        yield from driving.export_lines(run, format)
    elif format == "jsonl":
        yield from (json.dumps(row) + "\n" for row in export(run))
    else:
        with open_results([Path(run)], Registry()) as results:
            yield from flat_rows(results, BUILT_IN_SCORES)


def export_anchor(
    run: str | Path, out: str | Path, format: AnchorFormat = "anchor-scoring"
) -> Exported:
    """Write a run into the folder `out`, as ANCHOR's scoring input or as what its scoring gives.

    Returns:
        The `files`, and `notes` on what they leave out.
    """
    require_format(format, AnchorFormat)
    notes: list[str] = []
    with open_results([Path(run)], Registry()) as results:
        sheets = read_sheets(results, notes)
    if not sheets:
        raise SetupError(" ".join([f"{run} has no reply that ANCHOR's files can hold.", *notes]))
    if format == "anchor-scoring":
        files = scoring_files(sheets)
    else:
        files = judge_files(sheets, datetime.now(), notes)
    paths = []
    for name, content in files:
        paths.append(Path(out, name))
        write_output(paths[-1], [content])
    return Exported(tuple(paths), tuple(notes))


@contextmanager
def open_results(folders: Sequence[Path], registry: Registry) -> Iterator[Results]:
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(folder)) for folder in folders]
        yield read_results(stores, registry.protocol_of)
