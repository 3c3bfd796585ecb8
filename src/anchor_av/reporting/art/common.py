"""What ART's tables share: whose rows they hold, and how those divide into tasks."""

from collections.abc import Sequence

from anchor_av.core.art import TASKS
from anchor_av.core.intervals import FEWEST_GROUPS
from anchor_av.reporting.results import Entrant, Row

ALL = "All"
NO_TASK = "(none)"
GROUPS_NOTE = (
    "Repeats are averaged first. Items of one template are alike, so 95% intervals resample whole "
    f"templates where items name one, and fewer than {FEWEST_GROUPS} give no interval."
)


def is_guided(entrant: Entrant) -> bool:
    return entrant.arm.setup is not None and entrant.arm.setup.guided


def label_of(entrant: Entrant) -> str:
    return f"{entrant.label} (guided)" if is_guided(entrant) else entrant.label


def by_task(rows: Sequence[Row]) -> dict[str, list[Row]]:
    subsets: dict[str, list[Row]] = {}
    for row in rows:
        subsets.setdefault(_task(row), []).append(row)
    return subsets


def tasks_of(entrants: Sequence[Entrant]) -> list[str]:
    """ART's tasks in the paper's order, then any others. None, if no item names one."""
    found = {_task(row) for entrant in entrants for row in entrant.rows}
    if found <= {NO_TASK}:
        return []
    return [*(code for code in TASKS if code in found), *sorted(found - TASKS.keys())]


def legend(tasks: Sequence[str]) -> list[str]:
    named = "; ".join(f"{code}: {TASKS[code]}" for code in tasks if code in TASKS)
    return [f"{named}."] if named else []


def _task(row: Row) -> str:
    return str(row.item.tags.get("task", NO_TASK))
