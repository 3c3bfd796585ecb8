"""`anchor drive check`: find every problem of a data set, and count its statistics."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anchor_av.core.errors import Problem, SetupError
from anchor_av.core.geometry import Size
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import stream_samples
from anchor_av.driving.data.layout import ANNOTATION_FILE, find_frames
from anchor_av.driving.data.workers import in_order
from anchor_av.driving.motion import motion_class, speeds
from anchor_av.driving.plans import consistency, parse_plan
from anchor_av.driving.records import MAX_ELEMENTS, Annotation, DrivingFrame, Element, Sample
from anchor_av.files import replacing
from anchor_av.formats.files.text import unreadable
from anchor_av.formats.values import shown
from anchor_av.parallel import process_count
from anchor_av.reporting.cells import Cell, written
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.scoring.conciseness import count_tokens

_ABSENT = "(none)"
_MAX_VALUES = 25
# Each line of the overview, and the line that it is a share of.
_OVERVIEW = {
    "Frames": None,
    "With a future": "Frames",
    "With rated trajectories": "Frames",
    "Annotated": "Frames",
    "With elements": "Annotated",
    "With a rationale": "Annotated",
    "With a repaired plan": "Annotated",
    "With a flag": "Annotated",
    "With a plan that can be checked": "Annotated",
    "Plans at odds with the motion": "With a plan that can be checked",
    "Elements": None,
    "With a mask": "Elements",
    "With an implication": "Elements",
}
# By table: its title, its fields, and the line of the overview that they are shares of.
_BREAKDOWNS = {
    "driving": ("Driving", ("intent", "motion", "cluster", "panorama"), "Frames"),
    "context": ("Context and events", (*vocabulary.CONTEXT, "event"), "Annotated"),
    "decisions": ("Decisions", ("elements", "plan speed", "plan path", "labelled by"), "Annotated"),
    "elements": (
        "Elements",
        ("category", "type", "rank", "direction", "state", "content"),
        "Elements",
    ),
}

_PNG_START, _PNG_END = b"\x89PNG", b"IEND"
_TAIL_BYTES = 1024
_EDGE_PIXELS = 2

_FRAMES_PER_JOB = 500
_FRAMES_PER_PROCESS = 3000
_PROBLEMS_ON_PAGE = 500


@dataclass
class _Statistics:
    """A data set's statistics, counted a frame at a time."""

    scenes: set[str] = field(default_factory=set)
    totals: Counter[str] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    values: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def count(self, sample: Sample) -> None:
        frame = sample.frame
        self.scenes.add(frame.scene_id)
        self._count_facts(
            {
                "Frames": True,
                "With a future": frame.future.pos_x,
                "With rated trajectories": frame.rated,
            }
        )
        size = "{} x {}".format(*sample.size)
        self._count_values(
            {
                "intent": frame.intent,
                "motion": motion_class(frame),
                "cluster": frame.cluster,
                "panorama": size,
            }
        )
        if sample.annotation:
            self._count_annotation(sample.annotation, frame)

    def add(self, other: "_Statistics") -> None:
        self.scenes |= other.scenes
        self.totals += other.totals
        self.tokens += other.tokens
        for name, counts in other.values.items():
            self.values[name] += counts

    def tables(self) -> Iterator[Table]:
        totals = self.totals
        rows: list[list[Cell]] = [["Scenes", len(self.scenes), "", "", ""]]
        for name, whole in _OVERVIEW.items():
            share = _share(totals[name], totals[whole]) if whole else ""
            mean = f"{self.tokens[name] / totals[name]:.1f}" if self.tokens[name] else ""
            rows.append([name, totals[name], share, totals[whole] if whole else "", mean])
        columns = ["What", "Count", "Share", "Out of", "Mean tokens"]
        yield Table("overview", "Data set", columns, rows, 1, ["Tokens are those of cl100k_base."])
        for name, (title, fields, whole) in _BREAKDOWNS.items():
            if totals[whole]:
                rows = [row for one in fields for row in self._rows(one, totals[whole])]
                yield Table(name, title, ["Field", "Value", "Count", "Share"], rows, 2)

    def _rows(self, name: str, whole: int) -> Iterator[list[Cell]]:
        ranked = sorted(self.values[name].items(), key=lambda pair: (-pair[1], pair[0]))
        if rest := ranked[_MAX_VALUES:]:
            ranked[_MAX_VALUES:] = [(f"({len(rest)} more)", sum(count for _, count in rest))]
        return ([name, value, count, _share(count, whole)] for value, count in ranked)

    def _count_annotation(self, annotation: Annotation, frame: DrivingFrame) -> None:
        checked, plan = (
            consistency(annotation.plan, frame),
            parse_plan(annotation.plan, speeds(frame).v0),
        )
        self._count_facts(
            {
                "Annotated": True,
                "With elements": annotation.elements,
                "With a rationale": annotation.reason,
                "With a repaired plan": annotation.plan_repaired,
                "With a flag": annotation.flags,
                "With a plan that can be checked": checked,
                "Plans at odds with the motion": checked and not checked.agrees,
            }
        )
        self.tokens["With a rationale"] += count_tokens(annotation.reason or "")
        self._count_values(
            {dimension: annotation.context.get(dimension) for dimension in vocabulary.CONTEXT}
        )
        self._count_values({"plan speed": plan.speed, "plan path": plan.lateral})
        self._count_values(
            {"elements": len(annotation.elements), "labelled by": annotation.labelled_by}
        )
        self.values["event"].update(annotation.events or [_ABSENT])
        for element in annotation.elements:
            self._count_element(element)

    def _count_element(self, element: Element) -> None:
        self._count_facts(
            {
                "Elements": True,
                "With a mask": element.mask,
                "With an implication": element.implication,
            }
        )
        self.tokens["With an implication"] += count_tokens(element.implication or "")
        self._count_values(
            {
                "category": element.category,
                "type": vocabulary.fine_type(element.type),
                "rank": element.rank,
                "direction": vocabulary.direction_of(element.location),
                "state": element.state and vocabulary.behaviour_label(element.state),
                "content": element.content and vocabulary.content_label(element.content),
            }
        )

    def _count_facts(self, facts: dict[str, object]) -> None:
        self.totals.update(name for name, holds in facts.items() if holds)

    def _count_values(self, values: dict[str, object]) -> None:
        for name, value in values.items():
            self.values[name][_ABSENT if value is None else str(value)] += 1


def _warnings_for(sample: Sample) -> Iterator[Problem]:
    """Yield what is odd about a frame that could be read."""
    yield from _picture_faults(sample)
    if sample.annotation:
        file = str(sample.picture.with_name(ANNOTATION_FILE))
        for message in _annotation_warnings(sample.annotation, sample.size):
            yield Problem(file, None, message, "warning")


@dataclass(frozen=True)
class CheckedFrames:
    problems: tuple[Problem, ...]
    # The statistics of the frames that can be read. It is complete if there are only warnings.
    report: Report


def check(
    root: str | Path, *, out: str | Path | None = None, workers: int | None = None
) -> CheckedFrames:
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
    folders, statistics = find_frames(Path(root), problems), _Statistics()
    jobs = [(folders[at : at + _FRAMES_PER_JOB],) for at in range(0, len(folders), _FRAMES_PER_JOB)]
    processes = process_count(workers, len(folders) // _FRAMES_PER_PROCESS)
    for counted, found in in_order(
        f"Reading frames, {_FRAMES_PER_JOB} at a time", _check_frames, jobs, processes
    ):
        statistics.add(counted)
        problems += found
    unread = len(folders) - statistics.totals["Frames"]
    report = Report(
        {table.name: table for table in statistics.tables()},
        (f"Frames that cannot be read, and are in no figure: {unread}.",) if unread else (),
        all(problem.severity == "warning" for problem in problems),
        Path(out) if out else None,
    )
    if out:
        _write_page(Path(out), report, problems, Path(root))
    return CheckedFrames(tuple(problems), report)


def _share(count: int, whole: int) -> Cell:
    return written(count / whole, "percent") if whole else None


def _picture_faults(sample: Sample) -> Iterator[Problem]:
    """Check that a PNG is whole. Only its ends are read: the real pictures take a terabyte."""
    try:
        with sample.picture.open("rb") as file:
            start = file.read(len(_PNG_START))
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            if start == _PNG_START and _PNG_END not in file.read():
                message = "is cut short. Remove it, and import the frame again."
                yield Problem(str(sample.picture), None, message, "media")
    except OSError as error:
        yield from unreadable(sample.picture, error).problems


def _annotation_warnings(annotation: Annotation, size: Size) -> Iterator[str]:
    for dimension, value in annotation.context.items():
        known = vocabulary.CONTEXT[dimension]
        if dimension != "scenario" and vocabulary.spelled(value, known) not in known:
            yield f"the {dimension} is {shown(value)}, which is none of: {', '.join(known)}."
    if len(annotation.elements) > MAX_ELEMENTS:
        yield f"has {len(annotation.elements)} elements. A frame has at most {MAX_ELEMENTS}."
    for number, element in enumerate(annotation.elements, 1):
        yield from (f"element {number} {warning}" for warning in _element_warnings(element, size))


def _element_warnings(element: Element, size: Size) -> Iterator[str]:
    if vocabulary.spelled(element.type, vocabulary.TYPES) not in vocabulary.TYPES:
        yield f"has the type {shown(element.type)}, which counts as Other."
    expected = vocabulary.category_of(element.type)
    if element.category not in ((expected,) if expected else vocabulary.CATEGORIES):
        yield f"has the category {shown(element.category)}, which has no {shown(element.type)}."
    x, y, width, height = element.box
    if not (width and height):
        yield "is only a click. Give it a box with `anchor drive annotate --segmenter`."
    if max(-x, -y, x + width - size[0], y + height - size[1]) > _EDGE_PIXELS:
        yield f"has a box that leaves the panorama of {size[0]} x {size[1]} pixels."


def _check_frames(folders: Sequence[Path]) -> tuple[_Statistics, list[Problem]]:
    statistics = _Statistics()
    problems: list[Problem] = []
    for sample in stream_samples(folders, problems):
        statistics.count(sample)
        problems += _warnings_for(sample)
    return statistics, problems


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
