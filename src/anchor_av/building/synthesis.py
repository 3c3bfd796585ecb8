"""Writing generated items into a folder, without losing anything that is already there."""

import filecmp
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core.errors import DataError, SetupError
from anchor_av.core.items import Item
from anchor_av.files import replacing_path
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
    jobs: Callable[[], Iterable[SynthesisJob]],
    title: str,
    protocol: str = READER.protocol,
) -> Path:
    """Write each job's media, and `items.jsonl`, whose path is returned.

    Finished items are listed even if the work is interrupted, and are not made a second time.
    `jobs` is called several times, so that no more than one need be in memory.

    Raises:
        DataError: The folder cannot be written, or holds items that these jobs do not make.
    """
    items_path = folder / "items.jsonl"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as spool:
            steps = _steps_left(items_path, jobs())
            try:
                with progress(title, steps) as advance:
                    for job, existing in _pair_with_existing(jobs(), items_path):
                        if not (existing and (folder / job.media).exists()):
                            item = job.item()
                            _write_media(job, folder / job.media, advance)
                            spool.write(b"" if existing else f"{item.model_dump_json()}\n".encode())
            finally:
                if spool.tell():
                    spool.seek(0)
                    write_items(_merged(jobs(), items_path, spool), items_path, protocol)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"items cannot be written here ({reason}). Choose a folder that you can write to."
        raise unusable(folder, message) from error
    return items_path


def _steps_left(items_path: Path, jobs: Iterable[SynthesisJob]) -> int:
    """Count the progress steps still to do, and check each listed item against its job."""
    steps = 0
    for job, existing in _pair_with_existing(jobs, items_path):
        if existing and existing[1] != job.item():
            raise _foreign_item_error(items_path, existing[0])
        if not (existing and (items_path.parent / job.media).exists()):
            steps += job.steps
    return steps


def _merged(
    jobs: Iterable[SynthesisJob], items_path: Path, spool: Iterable[bytes]
) -> Iterator[Item]:
    """Yield the old items and the new in order. The new are the first that were missing."""
    new = map(Item.model_validate_json, spool)
    for _, existing in _pair_with_existing(jobs, items_path):
        if item := existing[1] if existing else next(new, None):
            yield item


def _pair_with_existing(
    jobs: Iterable[SynthesisJob], items_path: Path
) -> Iterator[tuple[SynthesisJob, tuple[int, Item] | None]]:
    """Yield each job, with the line and the item of its id if the folder has it already."""
    lines = _existing_items(items_path)
    waiting = next(lines, None)
    for job in jobs:
        if waiting and waiting[1].id == job.id:
            yield job, waiting
            waiting = next(lines, None)
        else:
            yield job, None
    if waiting:
        raise _foreign_item_error(items_path, waiting[0])


def _existing_items(items_path: Path) -> Iterator[tuple[int, Item]]:
    """Yield the line and the item of each record in `items.jsonl`."""
    if not items_path.exists():
        return
    with items_path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    fields = {**json.loads(line)}
                    fields.pop(PROTOCOL_KEY, None)
                    yield number, Item.model_validate(fields)
            except (ValueError, TypeError, RecursionError):
                raise _foreign_item_error(items_path, number) from None


def _foreign_item_error(items_path: Path, line: int) -> DataError:
    message = (
        "this is not one of the items asked for, and would be lost. Choose another folder. To add "
        "to earlier items, give the same seed and settings, and a larger count."
    )
    return unusable(items_path, message, line)


def _write_media(job: SynthesisJob, path: Path, advance: Advance) -> None:
    with replacing_path(path) as temporary:
        job.write(temporary, advance)
        # A run that was killed leaves clips that no item lists. They come out the same again.
        if path.exists() and not filecmp.cmp(temporary, path, shallow=False):
            raise unusable(
                path, "another file has this clip's name. Move it, or change the folder."
            )
