"""Writing probes into a folder, without losing anything that is already there."""

import filecmp
import math
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from anchor_av.building.probes.drawing import pictures
from anchor_av.building.probes.mixing import Mixer
from anchor_av.building.probes.questions import Probe
from anchor_av.building.probes.recipes import Recipe
from anchor_av.building.probes.scene import FPS
from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Item
from anchor_av.formats.native import write_items
from anchor_av.formats.text import unusable
from anchor_av.media.encoding import write_video
from anchor_av.media.pictures import Pixels
from anchor_av.running.progress import progress


def write_probes(recipes: Sequence[Recipe], mixer: Mixer, folder: Path) -> list[Item]:
    """Write a clip for each recipe and `items.jsonl`, and return the items with absolute paths.

    Finished clips are listed even if the work is interrupted, and are not made a second time.

    Raises:
        DataError: The folder cannot be written, or holds items that these recipes do not make.
    """
    listing = folder / "items.jsonl"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        items = _listed(listing, recipes, mixer)
        wanted = [
            r for r in recipes if not (r.id in items and (folder / items[r.id].media).exists())
        ]
        seconds = sum(math.ceil(recipe.file_seconds) for recipe in wanted)
        try:
            with progress("Seconds of video", seconds) as advance:
                for recipe in wanted:
                    item = recipe.item(mixer)
                    _write_clip(recipe.plan(), mixer, folder / item.media, advance)
                    items[item.id] = item
        finally:
            if items:
                write_items((items[r.id] for r in recipes if r.id in items), listing)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = (
            f"probes cannot be written here ({reason}). Choose a folder that you can write to."
        )
        raise unusable(folder, message) from error
    root, ordered = folder.resolve(), (items[recipe.id] for recipe in recipes)
    return [item.model_copy(update={"media": str(root / item.media)}) for item in ordered]


def _listed(listing: Path, recipes: Sequence[Recipe], mixer: Mixer) -> dict[str, Item]:
    """The items that the folder holds already. Each must be just what one of the recipes makes."""
    by_id = {recipe.id: recipe for recipe in recipes}
    items = {}
    for number, line in enumerate(listing.read_bytes().splitlines() if listing.exists() else [], 1):
        if not line.strip():
            continue
        try:
            item = Item.model_validate_json(line)
        except ValidationError:
            raise _occupied(listing, number) from None
        if item.id not in by_id or item != by_id[item.id].item(mixer):
            raise _occupied(listing, number)
        items[item.id] = item
    return items


def _occupied(listing: Path, line: int) -> DataError:
    message = (
        "this is not one of the items asked for, and would be lost. Choose another folder. To add "
        "to earlier probes, give the same seed, tasks and length, and a larger count."
    )
    return DataError([Problem(str(listing), line, message)])


def _write_clip(probe: Probe, mixer: Mixer, path: Path, advance: Callable[[], None]) -> None:
    scenes = [probe.scene] if probe.lead_in is None else [probe.lead_in, probe.scene]

    def frames() -> Iterator[Pixels]:
        for number, picture in enumerate(chain.from_iterable(map(pictures, scenes))):
            if number % FPS == 0:
                advance()
            yield picture

    draft = path.with_name(f".anchor-{secrets.token_hex(8)}.tmp")
    try:
        write_video(draft, frames(), fps=FPS, sound=chain.from_iterable(map(mixer.track, scenes)))
        # A run that was killed leaves clips that no item lists. They come out the same again.
        if path.exists() and not filecmp.cmp(draft, path, shallow=False):
            raise unusable(
                path, "another file has this clip's name. Move it, or change the folder."
            )
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
