"""Write a report or an export to the file and in the format that the user asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from anchor_av.core.errors import SetupError
from anchor_av.files import replacing
from anchor_av.reporting.export import safe_names
from anchor_av.reporting.layout import Layout
from anchor_av.reporting.plots import PlotFormat, draw_plots
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.documents import TextFormat, render_report
from anchor_av.running.database import FILE_NAME
from anchor_av.running.progress import log

ReportFormat = Literal["html", TextFormat]


RowFormat = Literal["jsonl", "csv"]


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
        layout: Layout | None = None,
    ) -> None:
        self._path = Path(out) if out else None
        self._format = format or _SUFFIXES.get(Path(out or "").suffix.lower(), "html")
        self._tables = [tables] if isinstance(tables, str) else tables
        self._plots, self._layout = plots, layout or Layout()
        self.items, self.max_items = items, max_items
        require_format(self._format, ReportFormat)
        if self._layout.bold_best and self._format not in ("tex", "tabular"):
            raise SetupError("Only LaTeX sets the best in bold. Give --format tabular or tex.")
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
        built = replace(built, tables=self._layout.apply(built.tables))
        if self._format == "html":
            path = path or (folders[0] if len(folders) == 1 else Path()) / "report.html"
            write_output(path, [page(built)])
        elif path:
            write_output(path, [render_report(built, self._format)])
        if self._plots is not None:
            _write_plots(whole, Path(self._plots))
        return replace(built, path=path)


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
    written = 0
    for format in get_args(PlotFormat):
        plots = draw_plots(built.tables.values(), format)
        for name, stem in safe_names(plots).items():
            with replacing(folder / f"{stem}.{format}") as file:
                file.write(plots[name])
            written += 1
    if written:
        log.info("Plot files written to %s: %d.", folder, written)
    else:
        log.warning("None of this report's tables has a plot, so %s was not written.", folder)
