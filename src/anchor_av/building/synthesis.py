"""Writing generated items into a folder, without losing anything that is already there."""

import filecmp
import json
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core.errors import DataError, SetupError
from anchor_av.core.items import Item
from anchor_av.formats.files.text import unusable
from anchor_av.formats.native import PROTOCOL_KEY, READER, write_items
from anchor_av.running.progress import progress

Advance = Callable[[], None]


@dataclass(frozen=True)
class SynthesisJob:
    """An item and its media file, which can be made at any time and always come out the same.

    `write` makes the file at the path that it is given, and advances the bar `steps` times.
    """

    id: str
    media: str
    item: Callable[[], Item]
    write: Callable[[Path, Advance], None]
    steps: int = 1


def require_some(count: int) -> None:
    if count < 1:
        raise SetupError(f"The count is {count}. Ask for at least 1 item.")


def fill_folder(
    folder: Path,
    orders: Callable[[], Iterable[SynthesisJob]],
    title: str,
    protocol: str = READER.protocol,
) -> Path:
    """Write each order's media, and `items.jsonl`, whose path is returned.

    Finished items are listed even if the work is interrupted, and are not made a second time.
    `orders` is gone through several times, so that no more than one need be in memory.

    Raises:
        DataError: The folder cannot be written, or holds items that these orders do not make.
    """
    listing = folder / "items.jsonl"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as spool:
            steps = _steps_left(listing, orders())
            try:
                with progress(title, steps) as advance:
                    for order, listed in _beside_listed(orders(), listing):
                        if not (listed and (folder / order.media).exists()):
                            item = order.item()
                            _write_media(order, folder / order.media, advance)
                            spool.write(b"" if listed else f"{item.model_dump_json()}\n".encode())
            finally:
                if spool.tell():
                    spool.seek(0)
                    write_items(_merged(orders(), listing, spool), listing, protocol)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"items cannot be written here ({reason}). Choose a folder that you can write to."
        raise unusable(folder, message) from error
    return listing


def _steps_left(listing: Path, orders: Iterable[SynthesisJob]) -> int:
    """Also makes sure that each item in the folder is just what its order makes."""
    steps = 0
    for order, listed in _beside_listed(orders, listing):
        if listed and listed[1] != order.item():
            raise _occupied(listing, listed[0])
        if not (listed and (listing.parent / order.media).exists()):
            steps += order.steps
    return steps


def _merged(
    orders: Iterable[SynthesisJob], listing: Path, spool: Iterable[bytes]
) -> Iterator[Item]:
    """The old items and the new, in order. The new are the first of those that were lacking."""
    new = map(Item.model_validate_json, spool)
    for _, listed in _beside_listed(orders, listing):
        if item := listed[1] if listed else next(new, None):
            yield item


def _beside_listed(
    orders: Iterable[SynthesisJob], listing: Path
) -> Iterator[tuple[SynthesisJob, tuple[int, Item] | None]]:
    """Each order, with the line and the item of its id if the folder has it already."""
    lines = _listed(listing)
    waiting = next(lines, None)
    for order in orders:
        if waiting and waiting[1].id == order.id:
            yield order, waiting
            waiting = next(lines, None)
        else:
            yield order, None
    if waiting:
        raise _occupied(listing, waiting[0])


def _listed(listing: Path) -> Iterator[tuple[int, Item]]:
    if not listing.exists():
        return
    with listing.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    fields = {**json.loads(line)}
                    fields.pop(PROTOCOL_KEY, None)
                    yield number, Item.model_validate(fields)
            except (ValueError, TypeError, RecursionError):
                raise _occupied(listing, number) from None


def _occupied(listing: Path, line: int) -> DataError:
    message = (
        "this is not one of the items asked for, and would be lost. Choose another folder. To add "
        "to earlier items, give the same seed and settings, and a larger count."
    )
    return unusable(listing, message, line)


def _write_media(order: SynthesisJob, path: Path, advance: Advance) -> None:
    draft = path.with_name(f".anchor-{secrets.token_hex(8)}.tmp")
    try:
        order.write(draft, advance)
        # A run that was killed leaves clips that no item lists. They come out the same again.
        if path.exists() and not filecmp.cmp(draft, path, shallow=False):
            raise unusable(
                path, "another file has this clip's name. Move it, or change the folder."
            )
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
