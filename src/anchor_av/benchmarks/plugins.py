"""The formats and protocols that installed packages add through their entry points."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import entries_of
from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.reader import Entry, Reader
from anchor_av.running.protocols import ANSWER, GROUNDED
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


@dataclass(frozen=True, kw_only=True)
class ProtocolPlugin:
    """How a benchmark from another package asks.

    Attributes:
        prompt: A Jinja file that closes each request, as the built-in `answer.txt` does.
        note: For reports: what the protocol is, and where it departs from a published one.
        asks_evidence: Whether the prompt asks for the outline of `grounded`, to be scored as that.
    """

    prompt: Path
    note: str
    fps: float = 2
    max_frames: int = 32
    repeats: int = 1
    shuffles_options: bool = False
    asks_evidence: bool = False

    def __post_init__(self) -> None:
        if not (self.fps > 0 and self.max_frames >= 1 and self.repeats >= 1):
            raise ValueError("`fps` must be above 0, and `max_frames` and `repeats` at least 1")


def plugged_protocol(name: str) -> Protocol:
    plugin = load_instance(offered("protocols")[name], ProtocolPlugin)
    fields: dict[str, Any] = vars(plugin) | {"prompt": Path(plugin.prompt)}
    usual = GROUNDED if plugin.asks_evidence else ANSWER
    return replace(usual, name=name, template=f"protocol-{name}", **fields)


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


def _read(plugin: FormatPlugin, source: SourceRecord) -> list[Entry]:
    try:
        converted = [dict(fields) for fields in plugin.convert(source.fields)]
    except KeyError as error:
        source.refuse(f"the record has no {error}. Add it.")
    except ValueError as error:
        source.refuse(str(error))
    except Exception as error:
        source.refuse(f"the format's plug-in raised {error!r}. Check the record, or mend it.")
    else:
        return entries_of(source, converted)
    return []
