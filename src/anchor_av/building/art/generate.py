"""`anchor synth art`: any number of items for ART's nine tasks."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from anchor_av.building.art.manifest import read_bank
from anchor_av.building.art.recipes import Recipe, recipes
from anchor_av.building.art.recordings import Recordings
from anchor_av.building.art.tasks.registry import supported
from anchor_av.building.synthesis import Advance, Order, fill_folder, require_some
from anchor_av.core.art import TASKS, task_code
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.media.sound import encode_wav

# A hundred times ART, and about 400 GB.
MOST_ITEMS = 900_000


def synth_art(
    out: str | Path,
    count: int,
    *,
    seed: int = 0,
    tasks: Sequence[str] = (),
    bank: str | Path | None = None,
) -> Path:
    """Write `count` WAV files and `items.jsonl` into the folder `out`, and return its path.

    The tasks take turns. An item depends only on the bank, the seed, its task and its number within
    that task, so a larger count in the same folder adds to what is there.

    Args:
        out: The folder. It is created if need be.
        count: The number of items in all.
        seed: Any whole number.
        tasks: Codes or names of ART's tasks; all nine by default.
        bank: A folder with a manifest, or the manifest itself, in place of the built-in bank.

    Raises:
        SetupError: An argument is out of range, the bank cannot support a task, or there is no
            voice.
        DataError: The bank has faults, or the folder cannot be written or holds other items.
    """
    codes = _chosen(tasks)
    require_some(count)
    if count > MOST_ITEMS:
        raise SetupError(f"The count is {count:,}. Ask for at most {MOST_ITEMS:,} in a folder.")
    recordings = Recordings()
    clips = read_bank(None if bank is None else Path(bank), recordings)
    templates = supported(clips, codes)
    # An item is asked for and then its track.
    make = lru_cache(1)(partial(Recipe.make, recordings=recordings))

    def item(recipe: Recipe) -> Item:
        return make(recipe)[0]

    def write(recipe: Recipe, path: Path, advance: Advance) -> None:
        path.write_bytes(encode_wav(make(recipe)[1].samples()))
        advance()

    def orders() -> Iterator[Order]:
        for recipe in recipes(clips, templates, seed, count):
            yield Order(recipe.id, recipe.media, partial(item, recipe), partial(write, recipe))

    return fill_folder(Path(out), orders, "Items", protocol="art")


def _chosen(tasks: Sequence[str]) -> list[str]:
    """In the paper's order, so that the order in which they are named changes nothing."""
    named = [tasks] if isinstance(tasks, str) else tasks
    for name in named:
        if task_code(name) is None:
            raise SetupError(f"There is no task `{name}`. Choose from: {', '.join(TASKS)}.")
    return [code for code in TASKS if code in map(task_code, named) or not named]
