"""Anyone's own table of questions, which is tried when no other format fits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from anchor_av.core.errors import Problem
from anchor_av.formats import native
from anchor_av.formats.art.audio import keep_audio
from anchor_av.formats.art.columns import embedded_bytes
from anchor_av.formats.files.records import Source
from anchor_av.formats.locate import file_name
from anchor_av.formats.reader import Entry, Reader
from anchor_av.formats.table.cells import Embedded
from anchor_av.formats.table.convert import as_native
from anchor_av.formats.table.names import meaning_of, option_place

# A note or a class that is added to a row does not make it another question.
_NOT_IN_ID = frozenset({"tags", "extra"})


def _fields_of(record: dict[str, Any]) -> set[str]:
    return {meaning.field for name in record if (meaning := meaning_of(name))}


def has_options(record: dict[str, Any]) -> bool:
    """Whether the record has options under any of the names that tables use."""
    places = {place.number for name in record if (place := option_place(name))}
    return "options" in _fields_of(record) or places >= {1, 2}


def _prepare(
    sources: Iterator[Source],
    columns: Mapping[str, str],
    problems: list[Problem],
    read: dict[str, str],
) -> Iterator[Source]:
    return as_native([_unpacked(source) for source in sources], columns, problems, read)


def _unpacked(source: Source) -> Source:
    """The row without binary data, since all rows are held at once. Its media becomes a file."""
    for name, cell in source.fields.items():
        if type(cell) is bytes or (type(cell) is dict and cell.keys() == {"bytes", "path"}):
            content, meaning = embedded_bytes(cell), meaning_of(name)
            if content and meaning and meaning.field == "media":
                source.fields[name] = Embedded(keep_audio(content))
            else:
                source.fields[name] = cell["path"] if type(cell) is dict else None
    return source


def _read(source: Source) -> Iterator[Entry]:
    if source.refused:
        return
    media = source.fields.get("media")
    if not isinstance(media, Embedded):
        yield from native.read_item(source, _NOT_IN_ID)
        return
    # Its name is a digest of its content, but its folder differs between machines.
    source.fields["media"] = file_name(media)
    for entry in native.read_item(source, _NOT_IN_ID):
        yield replace(entry, item=entry.item.model_copy(update={"media": str(media)}))


READER = Reader(
    protocol="grounded",
    recognises=lambda record: _fields_of(record) >= {"media", "question"},
    read=_read,
    stated_id=lambda source: source.fields.get("id"),
    prepare=_prepare,
)
