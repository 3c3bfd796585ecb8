"""Running the tools in turn on frames, and writing what they find."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from anchor_av.building.workshop import Workshop
from anchor_av.core.errors import DataError, Problem
from anchor_av.driving.data.documents import Fields
from anchor_av.driving.data.layout import root_of
from anchor_av.driving.data.overlays import add_repairs
from anchor_av.driving.motion import motion_of
from anchor_av.driving.tools.frames import Sheet, write_sheet
from anchor_av.driving.tools.notes import is_open, is_tools_own, recorded
from anchor_av.driving.tools.reasoning import Implication, Rationale
from anchor_av.driving.tools.tasks import Finding, Task, Tool, Wish
from anchor_av.reporting.tables import Cell, Table

_OUTCOMES = ("Done", "Flagged", "Settled", "Waiting", "Failed")
_REPAIRED_REASON_WEIGHT = 0.5


def to_fill(*, redo: bool) -> Wish:
    def wish(sheet: Sheet, place: int | None, name: str, labelled: bool) -> bool:
        return not labelled or (redo and is_tools_own(sheet.annotation, place, name))

    return wish


class Filling:
    def __init__(self, tools: Sequence[Tool], workshop: Workshop, wish: Wish) -> None:
        self._tools, self._workshop, self._wish = tools, workshop, wish
        self._counts: dict[str, Counter[str]] = {tool.name: Counter() for tool in tools}
        self._totals: Counter[str] = Counter()
        self._repairs: dict[Path, dict[str, Fields]] = {}

    def add(self, sheets: Sequence[Sheet], problems: list[Problem]) -> None:
        """The calls are stored as they come, so little is lost by writing only at the end."""
        failed: set[tuple[Sheet, int | None]] = set()
        for tool in self._tools:
            self._run(tool, sheets, failed)
        for sheet in sheets:
            try:
                if sheet.changed:
                    write_sheet(sheet)
            except DataError as error:
                problems += error.problems
            else:
                self._totals.update(written=sheet.changed, flags=len(sheet.annotation.flags))
        while self._repairs:
            add_repairs(*self._repairs.popitem())

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = [
            [name, counts.total(), *(counts[outcome] for outcome in _OUTCOMES)]
            for name, counts in self._counts.items()
        ]
        notes = [
            f"Frames written: {self._totals['written']}. Open flags: {self._totals['flags']}."
            + (f" Plans repaired: {count}." if (count := self._totals["repairs"]) else ""),
            "Flagged is left to a person, and settled is what one has dealt with. What is waiting "
            "lacks a box or an implication, or has an open flag or a failure before it.",
        ]
        yield Table("tools", "Tools", ["Tool", "To do", *_OUTCOMES], rows, 1, notes, headline=True)

    def _run(
        self, tool: Tool, sheets: Sequence[Sheet], failed: set[tuple[Sheet, int | None]]
    ) -> None:
        counts = self._counts[tool.name]
        wanted = [task for sheet in sheets for task in tool.tasks(sheet, self._wish)]
        # A text that was written without a fact would not be written again with it.
        held = failed if isinstance(tool, Implication | Rationale) else set()
        tasks = [t for t in wanted if tool.ready(t) and (t.sheet, t.place) not in held]
        found = dict(tool.run(tasks, sheets, self._workshop))
        counts.update(Waiting=len(wanted) - len(tasks), Failed=len(tasks) - len(found))
        failed.update((task.sheet, task.place) for task in tasks if task not in found)
        for task, finding in found.items():
            self._record(tool, task, finding)
            still_open = is_open(task.sheet.annotation, tool.name, task.place)
            counts["Flagged" if still_open else "Settled" if finding.flag else "Done"] += 1

    def _record(self, tool: Tool, task: Task, finding: Finding) -> None:
        sheet, model = task.sheet, tool.model_for(task)
        annotation = recorded(task, finding, tool.name, model.name if model else tool.name)
        if annotation.plan != sheet.annotation.plan:
            sheet.repair = None
        sheet.changed |= annotation != sheet.annotation
        sheet.annotation = annotation
        if finding.repair and (motion := motion_of(sheet.frame)):
            self._totals["repairs"] += 1
            root = root_of(sheet.folder)
            self._repairs.setdefault(root, {})[sheet.frame.name] = {
                "final_plan": finding.repair,
                "reason_weight": _REPAIRED_REASON_WEIGHT,
                "orig_plan": annotation.plan,
                "motion_lon": motion.lon,
            }
