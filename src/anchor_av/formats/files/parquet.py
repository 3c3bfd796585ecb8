"""Parquet files, a few rows at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from anchor_av.formats.files.grid import repeated
from anchor_av.formats.files.source import Source
from anchor_av.formats.files.text import unusable
from anchor_av.formats.values import shown

_ROWS_AT_ONCE = 2048
# A binary cell may be a whole recording.
_BINARY_ROWS_AT_ONCE = 8
_BUFFER_BYTES = 1 << 20


def parquet_rows(path: Path) -> Iterator[Source]:
    """Every row with its own types. Its number, from 1, stands for its line."""
    import pyarrow
    import pyarrow.parquet

    name, line = str(path), 0
    try:
        # Without these two settings a whole row group is read at once, however large it is.
        with pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            schema = file.schema_arrow
            if twice := repeated(schema.names):
                raise unusable(path, f"the column {shown(twice)} appears twice. Keep one.")
            has_binary = any("binary" in str(kind) for kind in schema.types)
            size = _BINARY_ROWS_AT_ONCE if has_binary else _ROWS_AT_ONCE
            labels = _class_labels(schema.metadata)
            for batch in file.iter_batches(size, use_threads=False):
                for fields in batch.to_pylist():
                    line += 1
                    for column, names in labels.items():
                        if type(number := fields.get(column)) is int:
                            fields[column] = names.get(number)
                    yield Source(fields, name, line, is_row=True)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        message = f"cannot be read as Parquet ({cause}). Download or write the file again."
        raise unusable(path, message) from error


def _class_labels(metadata: dict[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Hugging Face stores labels as numbers, -1 for none, and their names beside the schema."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(map(str, feature["names"])))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}
