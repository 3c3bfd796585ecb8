"""What ART's tables share: whose rows they hold, and how those divide into tasks."""

from collections.abc import Sequence

from anchor_av.core.art import TASKS
from anchor_av.core.intervals import FEWEST_GROUPS
from anchor_av.reporting.results import Entrant
from anchor_av.reporting.subsets import UNTAGGED, by_tag
from anchor_av.reporting.tables import plural

ALL = "All"
GROUPS_NOTE = (
    "Repeats are averaged first. Items of one template are alike, so 95% intervals resample whole "
    f"templates where items name one, and fewer than {FEWEST_GROUPS} give no interval."
)


def is_guided(entrant: Entrant) -> bool:
    return entrant.arm.setup is not None and entrant.arm.setup.guided


def label_of(entrant: Entrant) -> str:
    return f"{entrant.label} (guided)" if is_guided(entrant) else entrant.label


def written_notes(entrants: Sequence[Entrant]) -> list[str]:
    written = {r.subject for e in entrants for r in e.rows if not r.item.question_in_media}
    note = (
        f"Unlike in ART, the question of {plural(len(written), 'item')} was sent as text. If it is "
        "spoken in the media, run again with --format art."
    )
    return [note] if written else []


def tasks_of(entrants: Sequence[Entrant]) -> list[str]:
    """ART's tasks in the paper's order, then any others. None, if no item names one."""
    found = {task for entrant in entrants for task in by_tag(entrant.rows, "task")}
    if found <= {UNTAGGED}:
        return []
    return [*(code for code in TASKS if code in found), *sorted(found - TASKS.keys())]


def legend(tasks: Sequence[str]) -> list[str]:
    named = "; ".join(f"{code}: {TASKS[code]}" for code in tasks if code in TASKS)
    return [f"{named}."] if named else []
