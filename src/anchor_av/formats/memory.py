"""Read data that is already in memory: items, dictionaries, a data frame or a data set."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item, Record
from anchor_av.formats.files.records import arrow_rows
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.native import native_record

# A path or an address, or else what `records_in` takes.
Data = str | Path | Iterable[Any]
# What messages call such data. A record's line is its place, from 1.
IN_MEMORY = "<data>"
_ROWS_AT_ONCE = 64


def records_in(data: Any) -> Iterator[SourceRecord]:
    """Yield the records of a list, a pandas or Polars frame, or a Hugging Face data set."""
    if isinstance(data, Mapping) and all(hasattr(split, "features") for split in data.values()):
        raise SetupError(f"The data has the splits {list(data)}. Give one, as in data['test'].")
    if hasattr(data, "features") and hasattr(data, "with_format"):
        # As Arrow, media columns stay paths and bytes, and are not decoded.
        described = {b"huggingface": json.dumps({"info": {"features": _features(data)}}).encode()}
        yield from arrow_rows(IN_MEMORY, data.with_format("arrow").iter(_ROWS_AT_ONCE), described)
        return
    is_frame = hasattr(data, "columns")
    if is_frame:
        data = data.to_dicts() if hasattr(data, "to_dicts") else _pandas_rows(data)
    if isinstance(data, Mapping | Item | bytes) or not isinstance(data, Iterable):
        raise SetupError(
            f"A value of type {type(data).__name__} is not data. Give a path, a list of items or "
            "dictionaries, a data frame or a `datasets` data set."
        )
    for line, record in enumerate(data, 1):
        fields = as_fields(record, f"Record {line} of the data")
        yield SourceRecord(fields, IN_MEMORY, line, is_row=is_frame)


def as_fields(record: object, what: str) -> dict[str, Any]:
    """Return an item or a dictionary as a file's record would be. `what` names it in an error."""
    if not isinstance(record, Item | Mapping):
        raise SetupError(
            f"{what} is of type {type(record).__name__}. Give an Item or a dictionary for each "
            "question."
        )
    return native_record(record) if isinstance(record, Item) else _plain(record)


def _features(data: Any) -> object:
    return data.features.to_dict() if data.features else {}


def _pandas_rows(frame: Any) -> Any:
    if not hasattr(frame, "notna"):
        return frame
    if frame.columns.has_duplicates:
        raise SetupError("Two columns of the data frame have the same name. Rename one.")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _plain(value: Any) -> Any:
    """Return a value as a JSON file would have held it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str | int | float | bytes | None):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.model_dump(mode="json") if isinstance(value, Record) else str(value)
