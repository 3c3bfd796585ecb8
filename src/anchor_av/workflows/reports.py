"""`anchor report` and `anchor export`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

from anchor_av.annotating.blind_rating import studio_ratings
from anchor_av.core.collector import collector_paused
from anchor_av.core.errors import SetupError
from anchor_av.formats.atomic import replacing
from anchor_av.formats.ratings import read_ratings
from anchor_av.reporting.anchor_judging import judge_files
from anchor_av.reporting.anchor_scoring import read_sheets, scoring_files
from anchor_av.reporting.documents import TextFormat, render_report
from anchor_av.reporting.export import export_rows
from anchor_av.reporting.flat_rows import flat_rows
from anchor_av.reporting.names import safe_names
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.report import Report, build_report
from anchor_av.reporting.results import Results, read_results
from anchor_av.running.database import FILE_NAME
from anchor_av.running.progress import log
from anchor_av.running.store import open_store

ReportFormat = Literal["html", TextFormat]
RowFormat = Literal["jsonl", "csv"]
AnchorFormat = Literal["anchor-scoring", "anchor-judge"]

_SUFFIXES: dict[str, ReportFormat] = {f".{name}": name for name in get_args(ReportFormat)}


@dataclass(frozen=True)
class Exported:
    """The files of an export, and notes on what they leave out or cannot say."""

    files: tuple[Path, ...]
    notes: tuple[str, ...]
    # False if an item of a data file could not be read or written.
    complete: bool = True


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
        items: The ids of the items to show with frames and traces, in HTML.
        max_items: How many items to show otherwise; by default as many as make 400 replies.
    """
    folders = [Path(runs)] if isinstance(runs, str | Path) else [Path(run) for run in runs]
    format = format or _SUFFIXES.get(Path(out or "").suffix.lower(), "html")
    require_format(format, ReportFormat)
    if format != "html" and (items or max_items is not None):
        raise SetupError("Only HTML shows items. Leave out --item and --max-items.")
    path = Path(out) if out else None
    with _results(folders) as results:
        rated, stale = (read_ratings(Path(ratings)), []) if ratings else studio_ratings(results)
        with collector_paused():
            whole = build_report(results, rated)
        whole = replace(whole, notices=(*whole.notices, *stale))
        built = _selected(whole, [tables] if isinstance(tables, str) else tables, published)
        if format == "html":
            from anchor_av.reporting.html import render_html  # Loads matplotlib.

            path = path or (folders[0] if len(folders) == 1 else Path()) / "report.html"
            write_output(path, [render_html(built, results, items=items, max_items=max_items)])
        elif path:
            write_output(path, [render_report(built, format)])
    if plots is not None:
        _write_plots(whole, Path(plots))
    return replace(built, path=path)


def export(run: str | Path) -> Iterator[dict[str, Any]]:
    """One row of JSON values for each reply of a run."""
    with _results([Path(run)]) as results:
        yield from export_rows(results)


def export_lines(run: str | Path, format: RowFormat = "jsonl") -> Iterator[str]:
    """The rows of a run as the text of a file, a row at a time."""
    require_format(format, RowFormat)
    with _results([Path(run)]) as results:
        if format == "csv":
            yield from flat_rows(results)
        else:
            yield from (json.dumps(row) + "\n" for row in export_rows(results))


def export_anchor(
    run: str | Path, out: str | Path, format: AnchorFormat = "anchor-scoring"
) -> Exported:
    """Write a run into the folder `out`, as ANCHOR's scoring input or as what its scoring gives."""
    require_format(format, AnchorFormat)
    notes: list[str] = []
    with _results([Path(run)]) as results:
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


def write_output(path: Path, pieces: Iterable[str]) -> None:
    if path.name.startswith(FILE_NAME):
        raise SetupError(f"{path} would overwrite a run's replies. Choose another name.")
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def require_format(format: str, known: object) -> None:
    if format not in get_args(known):
        raise SetupError(f"There is no format {format!r}. Choose: {', '.join(get_args(known))}.")


def _selected(whole: Report, names: Sequence[str], published: bool) -> Report:
    theirs = {table.name: table for table in published_tables()} if published else {}
    known = whole.tables | theirs
    if unknown := [name for name in names if name not in known]:
        raise SetupError(f"This report has no table {unknown[0]!r}. It has: {', '.join(known)}.")
    # Asking for the published rows brings them, unless some are picked by name.
    kept = [*(names or whole.tables), *(() if theirs.keys() & names else theirs)]
    return replace(whole, tables={name: known[name] for name in kept})


def _write_plots(built: Report, folder: Path) -> None:
    from anchor_av.reporting.plots import PlotFormat, draw_plots  # Loads matplotlib.

    written = 0
    for format in get_args(PlotFormat):
        plots = draw_plots(built, format)
        for name, stem in safe_names(plots).items():
            with replacing(folder / f"{stem}.{format}") as file:
                file.write(plots[name])
            written += 1
    if written:
        log.info("Plot files written to %s: %d.", folder, written)
    else:
        log.warning("None of this report's tables has a plot, so %s was not written.", folder)


@contextmanager
def _results(folders: Sequence[Path]) -> Iterator[Results]:
    if not folders:
        raise SetupError("Name at least one run.")
    distinct = {folder.resolve(): folder for folder in folders}.values()
    with ExitStack() as stack:
        yield read_results([stack.enter_context(open_store(folder)) for folder in distinct])
