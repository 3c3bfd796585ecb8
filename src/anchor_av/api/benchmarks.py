"""`anchor list`, `anchor download` and `anchor suite`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from anchor_av.api.data import Checked
from anchor_av.api.run import run
from anchor_av.benchmarks.base import Benchmark
from anchor_av.benchmarks.registry import BUILT_IN, Registry
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.settings import as_list
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.outputs import write_output
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.database import FILE_NAME
from anchor_av.running.models import Models
from anchor_av.running.progress import log
from anchor_av.running.selection import ItemChoice, Tags
from anchor_av.running.store import open_store


def list_benchmarks() -> Report:
    """Return a table of the benchmarks that can be run by name."""
    known = sorted(BUILT_IN, key=lambda benchmark: benchmark.name)
    rows: list[list[Cell]] = [[one.name, *one.about, _media(one)] for one in known if one.about]
    columns = ["Name", "Tests", "Evidence", "Size", "Licence", "Checked against", "Media"]
    note = "Downloads were tested against a stand-in for the Hub, never against the real one."
    table = Table("benchmarks", "Benchmarks", columns, rows, len(columns), [note])
    return Report({table.name: table}, (), complete=True)


def _media(benchmark: Benchmark) -> str:
    source = benchmark.source
    hosted = source and source.hub and (source.media or not source.advice)
    partly = source and source.advice and not source.github and source.files
    return "You get it" if not hosted else "Partly downloaded" if partly else "Downloaded"


def download(
    name: str,
    *,
    tags: Tags | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    dry_run: bool = False,
) -> Checked:
    """Download what `run` would for these items, so that it can then work offline.

    Returns:
        The chosen items and their problems, as `check` does. A dry run only logs the size.
    """
    choice, registry = ItemChoice(tags, limit, sample, None, seed), Registry()
    if not (files := registry.download(name)):
        raise SetupError(f"{name} is not a benchmark's name. `anchor list` has them.")
    whole = registry.read(name)
    strata = registry.protocol(whole.protocol).strata
    if files.fetch_media(choice.of(whole, strata)[1], whole.unavailable, dry_run=dry_run):
        whole = registry.read(name)
    items = choice.of(whole, strata)[1]
    if not dry_run:
        files.require_media(items, whole.unavailable)
    missing = () if dry_run else dict.fromkeys(whole.unavailable.get(item.id) for item in items)
    problems = tuple(Problem(name, None, reason, "media") for reason in missing if reason)
    return Checked(whole.format, tuple(items), problems)


def suite(
    benchmarks: Iterable[str | Path],
    models: Models,
    out: str | Path,
    *,
    max_cost: float | None = None,
    **options: Any,
) -> Report:
    """Run several benchmarks, each in its own folder under `out`, and return one table of them.

    A benchmark whose data cannot be had is named in a notice, and the others still run.

    Args:
        benchmarks: Names from `anchor list`, or paths of data.
        max_cost: The most dollars that all of their folders together may have spent.
        options: Any other arguments of `run`, which hold for every benchmark.
    """
    given, models = as_list(benchmarks), as_list(models)
    folders = [Path(out, Path(data).stem) for data in given]
    if not folders or len(set(folders)) < len(folders):
        raise SetupError("Name one or more benchmarks, and no two files of the same name.")
    registry, dry_run = Registry(options.get("benchmark")), options.get("dry_run")
    columns: dict[str, dict[Cell, Cell]] = {}
    notices: list[str] = []
    tables, complete = [], True
    for data, folder in zip(given, folders, strict=True):
        spent = sum(_spent(other) for other in folders if other != folder)
        left = None if max_cost is None else max(0.0, max_cost - spent)
        log.info("Benchmark: %s.", data)
        try:
            report = run(data, models, folder, max_cost=left, **options)
        except DataError as error:
            report = Report({}, (f"Not run. {error}",), complete=False)
        complete &= report.complete
        if not (report.complete and report.tables) or dry_run:
            notices += (f"{folder.name}: {notice}" for notice in report.notices)
        if estimate := report.tables.get("estimate"):
            tables.append(replace(estimate, name=f"estimate:{folder.name}", title=str(data)))
        elif report.tables:
            heading, cells = _headline(report, registry)
            columns[f"{folder.name} {heading}"] = cells
    if columns:
        labels = dict.fromkeys(label for cells in columns.values() for label in cells)
        rows = [[label, *(cells.get(label) for cells in columns.values())] for label in labels]
        note = "Each benchmark's main figure. Its own folder has its other tables and its notices."
        tables.append(Table("suite", "Suite", ["Model", *columns], rows, notes=[note]))
    report = Report({table.name: table for table in tables}, tuple(notices), complete)
    if dry_run or not columns:
        return report
    write_output(
        page := Path(out, "report.html"), [render_tables(report, page.resolve().parent.name)]
    )
    return replace(report, path=page)


def _headline(report: Report, registry: Registry) -> tuple[str, dict[Cell, Cell]]:
    """Return the heading of a report's main figure, and that figure by the label of each row."""
    own = sorted((b.headline for b in registry.benchmarks), key=lambda h: h[0] == "leaderboard")
    for name, heading in (*own, ("leaderboard", "Grounded")):
        if (table := report.tables.get(name)) and heading in table.columns:
            return heading, {row[0]: row[table.columns.index(heading)] for row in table.rows}
    return "", {}


def _spent(folder: Path) -> float:
    if not (folder / FILE_NAME).is_file():
        return 0.0
    with open_store(folder) as store:
        return sum(bill.counted_dollars for bill in store.ledger.bills())
