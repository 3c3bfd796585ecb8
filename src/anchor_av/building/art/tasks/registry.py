"""Every template, and those that a bank can fill."""

from collections.abc import Sequence

from anchor_av.building.art.bank import Bank
from anchor_av.building.art.stage import Template
from anchor_av.building.art.tasks import sounds, voices, words
from anchor_av.core.errors import SetupError
from anchor_av.running.progress import log

TEMPLATES = tuple(
    value
    for module in (sounds, voices, words)
    for value in vars(module).values()
    if isinstance(value, Template)
)

_TRIES = 500


def supported(bank: Bank, tasks: Sequence[str]) -> dict[str, list[Template]]:
    """Each task's templates that the bank can fill. Raises `SetupError` if a task has none."""
    usable: dict[str, list[Template]] = {task: [] for task in tasks}
    lacking = []
    for template in (template for template in TEMPLATES if template.task in usable):
        if template.draw(bank, "trial", _TRIES):
            usable[template.task].append(template)
        else:
            lacking.append(template)
    if refused := [task for task in tasks if not usable[task]]:
        lines = [f"The bank cannot support {', '.join(refused)}. One template of a task is enough:"]
        lines += [f"  {t.name} needs {t.needs}." for t in lacking if t.task in refused]
        others = " ".join(f"--task {task}" for task in tasks if usable[task])
        lines.append("Add these to the bank" + (f", or go on with: {others}" if others else "."))
        raise SetupError("\n".join(lines))
    for template in lacking:
        log.warning("%s is left out. It needs %s.", template.name, template.needs)
    return usable
