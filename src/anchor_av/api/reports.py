"""`anchor report` and `anchor export`."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

from anchor_av.benchmarks.anchor.result_files import judge_files, read_sheets, scoring_files
from anchor_av.core.collector import collector_paused
from anchor_av.core.errors import SetupError
from anchor_av.files import replacing
from anchor_av.formats.ratings import read_ratings
from anchor_av.reporting.export import export_rows, flat_rows, safe_names
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.report import Report, build_report
from anchor_av.reporting.results import Results, read_results
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.documents import TextFormat, render_report
from anchor_av.running.database import FILE_NAME
from anchor_av.running.progress import log
from anchor_av.running.store import open_store
from anchor_av.studio.runs import studio_ratings

ReportFormat = Literal["html", TextFormat]
RowFormat = Literal["jsonl", "csv"]
AnchorFormat = Literal["anchor-scoring", "anchor-judge"]

_SUFFIXES: dict[str, ReportFormat] = {
    f".{name}": name for name in get_args(ReportFormat) if name != "tabular"
}


@dataclass(frozen=True)
class Exported:
    """The files of an export, and notes on what they leave out or cannot say."""

    files: tuple[Path, ...]
    notes: tuple[str, ...]
    # False if an item of a data file could not be read or written.
    complete: bool = True


class Output:
    """Where a report goes, and in what form, as the arguments of `report` say."""

    def __init__(
        self,
        out: str | Path | None = None,
        format: ReportFormat | None = None,
        tables: str | Sequence[str] = (),
        plots: str | Path | None = None,
        items: Sequence[str] = (),
        max_items: int | None = None,
    ) -> None:
        self._path = Path(out) if out else None
        self._format = format or _SUFFIXES.get(Path(out or "").suffix.lower(), "html")
        self._tables = [tables] if isinstance(tables, str) else tables
        self._plots = plots
        self.items, self.max_items = items, max_items
        require_format(self._format, ReportFormat)
        if self._format != "html" and (items or max_items is not None):
            raise SetupError("Only HTML shows items. Leave out --item and --max-items.")

    def write(
        self,
        whole: Report,
        published: Sequence[Table],
        page: Callable[[Report], str],
        folders: Sequence[Path],
    ) -> Report:
        built, path = _selected(whole, self._tables, published), self._path
        if self._format == "html":
            path = path or (folders[0] if len(folders) == 1 else Path()) / "report.html"
            write_output(path, [page(built)])
        elif path:
            write_output(path, [render_report(built, self._format)])
        if self._plots is not None:
            _write_plots(whole, Path(self._plots))
        return replace(built, path=path)


def report_questions(
    folders: Sequence[Path],
    output: Output,
    *,
    published: bool = False,
    ratings: str | Path | None = None,
) -> Report:
    with _results(folders) as results:
        rated, stale = (read_ratings(Path(ratings)), []) if ratings else studio_ratings(results)
        with collector_paused():
            whole = build_report(results, rated)
        whole = replace(whole, notices=(*whole.notices, *stale))

        def page(built: Report) -> str:
            from anchor_av.reporting.views.html import render_html  # Loads matplotlib.

            return render_html(built, results, items=output.items, max_items=output.max_items)

        return output.write(whole, published_tables() if published else [], page, folders)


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
    """Write a run into the folder `out`, as ANCHOR's scoring input or as what its scoring gives.

    Returns:
        The `files`, and `notes` on what they leave out.
    """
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


def _selected(whole: Report, names: Sequence[str], published: Sequence[Table]) -> Report:
    theirs = {table.name: table for table in published}
    known = whole.tables | theirs
    if unknown := [name for name in names if name not in known]:
        raise SetupError(f"This report has no table {unknown[0]!r}. It has: {', '.join(known)}.")
    # Asking for the published rows brings them, unless some are picked by name.
    kept = [*(names or whole.tables), *(() if theirs.keys() & names else theirs)]
    return replace(whole, tables={name: known[name] for name in kept})


def _write_plots(built: Report, folder: Path) -> None:
    from anchor_av.reporting.draw import PlotFormat, draw_plots  # Loads matplotlib.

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
    with ExitStack() as stack:
        yield read_results([stack.enter_context(open_store(folder)) for folder in folders])
