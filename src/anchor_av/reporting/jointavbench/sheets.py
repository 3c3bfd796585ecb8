"""What JointAVBench's tables are made of: each entrant's replies, by task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from anchor_av.core.joint_tasks import JOINT_TASKS, TASK_TAG, JointTask, find_task
from anchor_av.reporting.results import Entrant, Row


@dataclass(frozen=True)
class Sheet:
    """An entrant's replies, by the tasks that it was asked, in the paper's order."""

    entrant: Entrant
    tasks: Mapping[JointTask, Sequence[Row]]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.tasks.values() for row in rows]

    @property
    def parsed(self) -> "Sheet":
        """Failed calls stay, to be counted as failed."""
        kept = {task: [r for r in rows if not r.card.unparsed] for task, rows in self.tasks.items()}
        return replace(self, tasks=kept)


def sheet_of(entrant: Entrant) -> Sheet:
    found: dict[JointTask | None, list[Row]] = {}
    for row in entrant.rows:
        if row.applies("correct"):
            found.setdefault(find_task(row.item.tags.get(TASK_TAG)), []).append(row)
    return Sheet(entrant, {task: found[task] for task in JOINT_TASKS if task in found})
