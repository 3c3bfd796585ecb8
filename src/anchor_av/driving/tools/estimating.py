"""`anchor drive annotate --dry-run`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from anchor_av.core.errors import MediaError, Problem
from anchor_av.driving.tools.frames import Sheet
from anchor_av.driving.tools.tasks import Question, Task, Tool
from anchor_av.reporting.money import estimate_table
from anchor_av.reporting.tables import Cell, Table
from anchor_av.running.loads import Load, load_of
from anchor_av.running.prompts import Prompts
from anchor_av.workflows.estimating import Quotes

_REPLY_TOKENS = 50


class Estimating:
    def __init__(
        self,
        tools: Sequence[Tool],
        tasks: Callable[[Tool, Sequence[Sheet]], list[Task]],
        prompts: Prompts,
        quotes: Quotes,
    ) -> None:
        self._tools, self._tasks, self._prompts, self._quotes = tools, tasks, prompts, quotes
        self._counts: Counter[str] = Counter()
        # One request of each kind stands for the others, whose pictures then need no decoding.
        self._loads: dict[object, Load] = {}

    def add(self, sheets: Sequence[Sheet], problems: list[Problem]) -> None:
        for tool in self._tools:
            for task in self._tasks(tool, sheets):
                self._counts[tool.name] += 1
                try:
                    if isinstance(tool, Question):
                        self._quote(tool, task)
                except MediaError as error:
                    problems.append(Problem(str(task.sheet.folder), None, str(error)))

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = [[tool.name, self._counts[tool.name]] for tool in self._tools]
        notes = ["With what would wait or is stored already. Verdicts are not counted."]
        yield Table("tools", "Tools", ["Tool", "To do"], rows, 1, notes, headline=True)
        if self._quotes.all:
            yield estimate_table(self._quotes.all, _REPLY_TOKENS)

    def _quote(self, tool: Question, task: Task) -> None:
        model, sheet = tool.model_for(task), task.sheet
        if (
            kind := (tool.name, model, sheet.size, len(sheet.annotation.elements))
        ) not in self._loads:
            self._loads[kind] = load_of(tool.request(task, self._prompts))
        self._quotes.add(model, tool.name, self._loads[kind], _REPLY_TOKENS)
