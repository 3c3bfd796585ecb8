"""N_o and N_u: on how many tasks picture and sound together beat each alone, or lose to each."""

from collections.abc import Iterator, Sequence

from anchor_av.core.joint_tasks import JointTask
from anchor_av.reporting.jointavbench.sheets import Sheet
from anchor_av.reporting.pairing import setup_differences
from anchor_av.reporting.results import Row, mean_figure
from anchor_av.reporting.subsets import accuracy
from anchor_av.reporting.tables import Cell, Table

_CONDITIONS = {"full": "Both (av)", "no-audio": "Picture (v)", "audio-only": "Sound (a)"}
_COLUMNS = ["Model", *_CONDITIONS.values(), "Tasks", "N_o", "N_u"]
_NOTE = (
    "N_o counts the tasks on which both together score strictly above each alone, and N_u those "
    "on which they score strictly below each. Every column covers the same questions, and one "
    "that failed under any condition counts as failed under all. The counts are not tests: one "
    "question can tip a task."
)
# Means over repeats that are equal on paper can differ in their last bits.
_DIGITS = 9


def modality_tables(sheets: Sequence[Sheet]) -> Iterator[Table]:
    arms = {(sheet.entrant.contender, sheet.entrant.arm.condition): sheet for sheet in sheets}
    rows = []
    for name in dict.fromkeys(contender for contender, _ in arms):
        three = [arms[name, condition] for condition in _CONDITIONS if (name, condition) in arms]
        if len(three) == len(_CONDITIONS) and not any(
            setup_differences(sheet.entrant, three[0].entrant) for sheet in three
        ):
            rows.append([name, *_cells(three)])
    if rows:
        title = "JointAVBench: both modalities against one"
        yield Table("jointavbench-modalities", title, _COLUMNS, rows, notes=[_NOTE], headline=True)


def _cells(three: Sequence[Sheet]) -> list[Cell]:
    common = set.intersection(*({row.subject for row in sheet.rows} for sheet in three))
    scored = common.intersection(
        *({row.subject for row in sheet.rows if "correct" in row.card.scores} for sheet in three)
    )

    def correct(row: Row) -> float | None:
        return row.card.scores.get("correct") if row.subject in scored else None

    figures = [
        mean_figure((row for row in sheet.rows if row.subject in common), correct, "percent")
        for sheet in three
    ]
    tasks = [found for task in three[0].tasks if (found := _means(three, task, scored))]
    if not tasks:
        return [*figures, 0, None, None]
    over = sum(both > max(alone) for both, *alone in tasks)
    under = sum(both < min(alone) for both, *alone in tasks)
    return [*figures, len(tasks), over, under]


def _means(three: Sequence[Sheet], task: JointTask, subjects: set[int]) -> list[float]:
    """The task's accuracy under each condition, or nothing if one has none."""
    means = []
    for sheet in three:
        rows = (row for row in sheet.tasks.get(task, ()) if row.subject in subjects)
        if (mean := accuracy(rows).estimate.mean) is None:
            return []
        means.append(round(mean, _DIGITS))
    return means
