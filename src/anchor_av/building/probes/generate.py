"""`anchor synth probe`: any number of clips whose answers and evidence are known exactly."""

from collections.abc import Sequence
from pathlib import Path

from anchor_av.building.probes.mixing import Mixer, probe_voice
from anchor_av.building.probes.recipes import Recipe
from anchor_av.building.probes.scene import FPS
from anchor_av.building.probes.tasks.registry import TASKS
from anchor_av.building.probes.writing import write_probes
from anchor_av.building.synthesis import require_some
from anchor_av.building.voices import Voice
from anchor_av.core.errors import SetupError

# Four options need four shots that each hold a sentence.
SHORTEST_SECONDS = 6
LONGEST_SECONDS = 3600


def synth_probe(
    out: str | Path,
    count: int,
    *,
    seed: int = 0,
    tasks: Sequence[str] = (),
    seconds: float | None = None,
) -> Path:
    """Write `count` clips and `items.jsonl` into the folder `out`, and return its path.

    The tasks take turns. An item depends only on the seed, its task, its number within that task
    and `seconds`, so a larger count in the same folder adds to what is there.

    Args:
        out: The folder. It is created if need be.
        count: The number of items in all.
        seed: Any whole number.
        tasks: Names such as `colour` or `speech`; all of them by default.
        seconds: Every clip's length, to a tenth of a second. By default each lasts 8 to 12 s.

    Raises:
        SetupError: An argument is out of range, or speech is needed and there is no voice.
        DataError: The folder cannot be written, or holds other items.
    """
    names = _chosen(tasks)
    require_some(count)
    if seconds is not None:
        if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
            raise SetupError(
                f"A probe cannot last {seconds:g} s. "
                f"Choose from {SHORTEST_SECONDS} to {LONGEST_SECONDS} seconds."
            )
        seconds = round(seconds * FPS) / FPS
    voice = _voice() if any(TASKS[name].spoken for name in names) else None
    turns = (divmod(number, len(names)) for number in range(count))
    recipes = [Recipe(names[turn], seed, index, seconds) for index, turn in turns]
    return write_probes(recipes, Mixer(voice), Path(out))


def _chosen(tasks: Sequence[str]) -> list[str]:
    """In the order of `TASKS`, so that the order in which they are named changes nothing."""
    named = [tasks] if isinstance(tasks, str) else tasks
    for name in named:
        if name not in TASKS:
            raise SetupError(f"There is no task `{name}`. Choose from: {', '.join(TASKS)}.")
    return [name for name in TASKS if name in named or not named]


def _voice() -> Voice:
    try:
        return probe_voice()
    except SetupError as error:
        silent = ", ".join(name for name, task in TASKS.items() if not task.spoken)
        raise SetupError(f"{error}\nThese tasks need no voice: {silent}.") from error
