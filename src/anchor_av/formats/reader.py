"""What a reader of one format provides."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from anchor_av.core.errors import Problem
from anchor_av.core.geometry import Size
from anchor_av.core.items import Item
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.locate import file_name

_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)
_NOT_IN_ID = re.compile(r"[^\w-]+")


@dataclass(frozen=True, slots=True)
class Entry:
    """An item as its file has it: `item.media` is still the stored path."""

    item: Item
    line: int
    # The id was derived, so it may be given a suffix to tell identical records apart.
    derived: bool
    # The size of the picture that `item.pixel_boxes` were drawn on, where the record states it.
    size: Size | None = None
    # The file that `line` is in, if the data is several.
    file: str = ""
    # The protocol that the record names, if it does.
    protocol: str = ""


@dataclass(frozen=True)
class Reader:
    """One format. `read` reports through the source, and gives no entry for what it refuses."""

    # The protocol that its items are run under. If it is empty, its benchmark's first.
    protocol: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[SourceRecord], Iterable[Entry]]
    # The format's segments are known to run past the end of the file, and are cut to fit.
    overshoots: bool = False
    # Whether a row of a table can be of this format, and not only a JSON object.
    reads_rows: bool = True
    # Gives a warning about the items of a general table that may really be of this format.
    resembles: Callable[[Sequence[Item]], str | None] = lambda _: None
    # The id that a record states, which stays taken even if the record is refused.
    stated_id: Callable[[SourceRecord], str | None] = lambda _: None
    # For a format that is not a file of records or rows: whether a file or folder is of it, by a
    # quick look, and its records. They may name several files.
    owns: Callable[[Path], bool] = lambda _: False
    sources: Callable[[Path, list[Problem]], Iterator[SourceRecord]] = read_records
    # For a format that must see all its records before it can read one. It gets the user's
    # `columns`, which have already been renamed, and notes in its last argument how each was read.
    prepare: Callable[
        [Iterator[SourceRecord], Mapping[str, str], list[Problem], dict[str, str]],
        Iterator[SourceRecord],
    ] = lambda sources, _columns, _problems, _read: sources


def derive_id(media: str, content: Any) -> str:
    """Return a name made from the file's stem, for people, and a digest of the content."""
    digest = hashlib.sha256(_CANONICAL.encode(content).encode()).hexdigest()
    return f"{_stem(media)}-{digest[:12]}"


@lru_cache(maxsize=1024)
def _stem(media: str) -> str:
    return _NOT_IN_ID.sub("-", file_name(media).rsplit(".", 1)[0])[:40].strip("-") or "item"
