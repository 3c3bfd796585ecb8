"""The native format: one item a line, as JSON."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pydantic import ValidationError

from anchor_av.core.items import VERSION, Item
from anchor_av.formats.explain import explain
from anchor_av.formats.files.atomic import replacing
from anchor_av.formats.files.records import Source
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import has_any, spelling_of
from anchor_av.formats.native_tidy import tidy
from anchor_av.formats.options import without_letters
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import as_text, finite

PROTOCOL_KEY = "protocol"
# Stands in during validation, since an id is derived from the validated content.
_NO_ID = {"id": "unnamed"}
# JSON allows these raw, but many tools end a line at them.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def read_item(source: Source, not_in_id: frozenset[str] = frozenset()) -> Iterator[Entry]:
    """The item of a native record. A derived id leaves out the fields in `not_in_id`."""
    fields = source.fields
    item = _as_written(fields)
    if item is None:
        if _is_newer(source):
            return
        fields = tidy(source)
        try:
            item = Item.model_validate(_NO_ID | fields)
        except ValidationError as error:
            for message in explain(error):
                source.refuse(message)
    if item is None or source.refused:
        return
    if "id" not in fields:
        content = item.model_dump(exclude_defaults=True, exclude={"id", *not_in_id})
        content["media"] = item.media.replace("\\", "/")
        # In place, since nothing else has seen the item yet, and a copy adds a tenth to loading.
        item.__dict__["id"] = derive_id(item.media, content)
    yield Entry(item, source.line, derived="id" not in fields)


def _read_line(source: Source) -> Iterator[Entry]:
    """`protocol` is no field of the item: it says how the file is run, and editing drops it."""
    if PROTOCOL_KEY not in source.fields:
        yield from read_item(source)
        return
    protocol = source.fields.pop(PROTOCOL_KEY) or ""
    if not isinstance(protocol, str):
        source.refuse(f'`{PROTOCOL_KEY}` is not a name. Write one such as "answer", or none.')
        return
    for entry in read_item(source):
        yield replace(entry, protocol=protocol.strip().lower())


def _as_written(fields: dict[str, Any]) -> Item | None:
    """The item, if the record needs no tidying. Most do not, and this is several times faster."""
    try:
        item = Item.model_validate(_NO_ID | fields)
    except ValidationError:
        return None
    return None if without_letters(item.options) else item


def _field(source: Source, name: str) -> Any:
    return source.fields.get(spelling_of(name, tuple(source.fields)))


def _is_newer(source: Source) -> bool:
    """A newer record is not checked any further: its other fields may have changed too."""
    version = finite(_field(source, "version"))
    if version is None or version <= VERSION:
        return False
    source.refuse(
        f"the record has `version` {version:g}, but this release reads version {VERSION}. "
        "Upgrade anchor-av."
    )
    return True


def _stated_id(source: Source) -> str | None:
    stated = as_text(_field(source, "id"))
    return stated.strip() if isinstance(stated, str) else None


READER = Reader(
    protocol="grounded",
    recognises=lambda fields: has_any(fields, ("media", "question")),
    read=_read_line,
    stated_id=_stated_id,
)


def write_items(items: Iterable[Item], path: Path, protocol: str = READER.protocol) -> None:
    """Write a native file, creating its folder. An existing file is replaced whole or not at all.

    An absolute media path that exists is written relative to the file; any other is kept as it is.
    Each line names the `protocol`, unless that is the usual one.

    Raises:
        DataError: The file cannot be written, or two items have the same id.
    """
    path = Path(path)
    with replacing(path) as file:
        file.writelines(line.encode() for line in _lines(items, path, protocol))


def native_text(items: Iterable[Item], folder: Path | None) -> Iterator[str]:
    """The lines of a file in `folder`, for items that were read and have ids of their own."""
    return (_line(item, portable(item.media, folder)) for item in items)


def _lines(items: Iterable[Item], path: Path, protocol: str) -> Iterator[str]:
    folder = path.parent.resolve()
    ids = set()
    stored: dict[str, str] = {}
    for item in items:
        if item.id in ids:
            raise unusable(path, f'was not written: two items have the id "{item.id}". Rename one.')
        ids.add(item.id)
        if item.media not in stored:
            stored[item.media] = portable(item.media, folder)
        try:
            line = _line(item, stored[item.media], protocol)
        except ValueError as error:
            message = (
                f"was not written: item {item.id!r} holds broken text or a value that JSON cannot "
                "store. Keep to text, numbers, lists and objects."
            )
            raise unusable(path, message) from error
        yield line


def _line(item: Item, media: str, protocol: str = READER.protocol) -> str:
    fields = {"version": VERSION, **item.model_dump(mode="json", exclude_defaults=True)}
    fields["media"] = media
    if protocol != READER.protocol:
        fields[PROTOCOL_KEY] = protocol
    # Options such as "A. Smith", "B. Jones" get letters of their own, which reading removes.
    if without_letters(item.options):
        lettered = zip(ascii_uppercase, item.options, strict=False)
        fields["options"] = [f"({letter}) {option}" for letter, option in lettered]
    line = json.dumps(fields, ensure_ascii=False, allow_nan=False)
    if not line.isascii():
        line = line.encode().decode()  # Fails here on a lone surrogate, where the item is known.
        for raw, escaped in _LINE_BREAKS.items():
            line = line.replace(raw, escaped)
    return line + "\n"


def portable(media: str, folder: Path | None) -> str:
    """The path as a file in `folder` stores it. For a file that may go anywhere, it is kept."""
    # ValueError: on Windows there is no relative path to another drive.
    with suppress(OSError, ValueError):
        if folder and Path(media).is_absolute() and Path(media).is_file():
            return Path(os.path.relpath(media, folder)).as_posix()
    return media
