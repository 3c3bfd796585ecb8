"""`anchor drive check`: every problem of a data set, and its statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anchor_av.core.errors import Problem, SetupError
from anchor_av.driving.data.census import Census
from anchor_av.driving.data.doubts import doubts
from anchor_av.driving.data.folders import find_frames, stream_samples
from anchor_av.driving.data.workers import in_order, process_count
from anchor_av.formats.files.atomic import replacing
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table

_FRAMES_A_JOB = 500
_FRAMES_A_PROCESS = 3000
_PROBLEMS_ON_PAGE = 500


@dataclass(frozen=True)
class Checked:
    problems: tuple[Problem, ...]
    # The statistics of the frames that can be read. It is complete if there are only warnings.
    report: Report


def check(
    root: str | Path, *, out: str | Path | None = None, workers: int | None = None
) -> Checked:
    """Read every frame folder under `root`. Nothing in it is changed.

    Args:
        root: A data set, or any folder within one.
        out: An HTML file for the statistics and the problems.
        workers: The number of processes. By default, one a core.

    Raises:
        SetupError: `out` is not the name of an HTML file.
        DataError: `root` has no frames, or a file that serves them all cannot be read.
    """
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SetupError(f"{out} would be a web page. Give it a name that ends in .html.")
    problems: list[Problem] = []
    folders, census = find_frames(Path(root), problems), Census()
    jobs = [(folders[at : at + _FRAMES_A_JOB],) for at in range(0, len(folders), _FRAMES_A_JOB)]
    processes = process_count(workers, len(folders) // _FRAMES_A_PROCESS)
    for counted, found in in_order(
        f"Reading frames, {_FRAMES_A_JOB} at a time", _survey, jobs, processes
    ):
        census.add(counted)
        problems += found
    unread = len(folders) - census.totals["Frames"]
    report = Report(
        {table.name: table for table in census.tables()},
        (f"Frames that cannot be read, and are in no figure: {unread}.",) if unread else (),
        all(problem.severity == "warning" for problem in problems),
        Path(out) if out else None,
    )
    if out:
        _write_page(Path(out), report, problems, Path(root))
    return Checked(tuple(problems), report)


def _survey(folders: Sequence[Path]) -> tuple[Census, list[Problem]]:
    census = Census()
    problems: list[Problem] = []
    for sample in stream_samples(folders, problems):
        census.count(sample)
        problems += doubts(sample)
    return census, problems


def _write_page(path: Path, report: Report, problems: Sequence[Problem], root: Path) -> None:
    from anchor_av.reporting.views.html import render_tables  # Loads matplotlib.

    if problems:
        worst = sorted(problems, key=lambda one: one.severity == "warning")[:_PROBLEMS_ON_PAGE]
        rows = [[one.severity, str(one).removeprefix(f"{root}/")] for one in worst]
        notes = [f"{len(worst)} of {len(problems)}, errors first. The command lists them all."]
        table = Table("problems", "Problems", ["Kind", "Problem"], rows, 2, notes)
        report = replace(report, tables={table.name: table} | report.tables)
    with replacing(path) as file:
        file.write(render_tables(report, root.resolve().name).encode("utf-8", "replace"))
