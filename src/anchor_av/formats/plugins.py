"""Data formats that other packages add."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.native import read_item
from anchor_av.formats.reader import Entry, Reader
from anchor_av.user_code import load_instance, offered


@dataclass(frozen=True, kw_only=True)
class FormatPlugin:
    """A benchmark whose records are JSON objects, or the rows of a table.

    Attributes:
        recognises: Whether a record is of this format and no other.
        convert: The items of one record, as native fields. It raises `ValueError`, with the cause
            and the fix, to have the record set aside.
        protocol: The one that its files are run under, unless another is named.
    """

    recognises: Callable[[dict[str, Any]], bool]
    convert: Callable[[dict[str, Any]], Iterable[Mapping[str, Any]]]
    protocol: str = "grounded"


def plugged_readers() -> dict[str, Reader]:
    plugins = {
        name: load_instance(point, FormatPlugin) for name, point in offered("formats").items()
    }
    return {
        name: Reader(plugin.protocol, partial(_recognises, name, plugin), partial(_read, plugin))
        for name, plugin in plugins.items()
    }


def _recognises(name: str, plugin: FormatPlugin, fields: dict[str, Any]) -> bool:
    try:
        return plugin.recognises(fields)
    except Exception as error:
        raise SetupError(
            f"The plug-in `{name}` raised {error!r} while the format was being detected. "
            "Mend it, or name the format with --format."
        ) from error


def _read(plugin: FormatPlugin, source: SourceRecord) -> Iterator[Entry]:
    """A record is taken whole or not at all."""
    entries: list[Entry] = []
    try:
        converted = [dict(fields) for fields in plugin.convert(source.fields)]
    except KeyError as error:
        source.refuse(f"the record has no {error}. Add it.")
    except ValueError as error:
        source.refuse(str(error))
    except Exception as error:
        source.refuse(f"the format's plug-in raised {error!r}. Check the record, or mend it.")
    else:
        entries = [one for fields in converted for one in read_item(replace(source, fields=fields))]
    if not source.refused:
        # As if derived, so that an id which the plug-in repeats gets a suffix.
        yield from (replace(entry, derived=True) for entry in entries)
