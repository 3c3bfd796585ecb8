"""Reading and writing the native format: one item a line, as JSON.

Reading accepts looser spellings than `Item` does. A value that is not understood is passed on
unchanged, so that validation reports it.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from shlex import quote
from string import ascii_uppercase
from typing import Any

from pydantic import ValidationError

from anchor_av.core.errors import Problem
from anchor_av.core.items import VERSION, Alternative, Box, Item, Line, Step
from anchor_av.files import replacing
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import explain, has_any, path_of, probably_meant, respell, spelling_of
from anchor_av.formats.options import options_named, without_letters
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import as_number, as_seconds, as_text, finite, is_blank, shown

_KeyPath = tuple[str | int, ...]

ITEM_KEYS = tuple(Item.model_fields)
_KEYS_INSIDE = {
    "reference": tuple(Step.model_fields),
    "alternatives": tuple(Alternative.model_fields),
    "boxes": tuple(Box.model_fields),
    "pixel_boxes": tuple(Box.model_fields),
    "subtitles": tuple(Line.model_fields),
}
# What other data sets call our fields. Ignoring these changes what is asked or scored.
_ALIASES = {
    **dict.fromkeys(("choices", "candidates"), "options"),
    **dict.fromkeys(("start", "end"), "segment"),
    **dict.fromkeys(("video", "video_path", "audio", "image"), "media"),
    **dict.fromkeys(("correct_answer", "ground_truth", "label"), "answer"),
}
# Elsewhere blank text means absent. Here it is a value, or an error for validation to report.
_MAY_BE_BLANK = ("media", "question", "text", "description", "analysis", "label", "track")
_UNUSED = "is not a field, so it is unused and kept in `extra`."
_RANGE = re.compile(r"([^-–]+)[-–]([^-–]+)")


PROTOCOL_KEY = "protocol"
# Stands in during validation, since an id is derived from the validated content.
_NO_ID = {"id": "unnamed"}
# JSON allows these raw, but many tools end a line at them.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def _span(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        value = [value["start"], value["end"]]
    elif isinstance(value, str) and (ends := _RANGE.fullmatch(value)):
        value = list(ends.groups())
    return [as_seconds(end) for end in value] if isinstance(value, list) else value


def _spans(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    is_one_span = len(value) == 2 and all(isinstance(as_seconds(end), int | float) for end in value)
    return [_span(span) for span in ([value] if is_one_span else value)]


def _corners(value: Any) -> Any:
    return [as_number(corner) for corner in value] if isinstance(value, list) else value


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _tags(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: tag for key, tag in value.items() if tag is not None}


def _options(value: Any) -> Any:
    if isinstance(value, dict):
        by_letter = {key.upper(): option for key, option in value.items()}
        if sorted(by_letter) == list(ascii_uppercase[: len(value)]):
            value = [by_letter[letter] for letter in sorted(by_letter)]
    if not isinstance(value, list):
        return value
    return [option.strip() if isinstance(option, str) else as_text(option) for option in value]


_CONVERTERS: Mapping[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "answer", "group", "label", "quote", "text"), as_text),
    **dict.fromkeys(("seconds", "start", "end"), as_seconds),
    **dict.fromkeys(("cue", "labelled_by"), _lower_case),
    "version": as_number,
    "segment": lambda value: None if value == [] else _span(value),
    "spans": _spans,
    "xyxy": _corners,
    "options": _options,
    "tags": _tags,
}


def once_for_each_key(problems: list[Problem]) -> list[Problem]:
    """Return the problems with one warning for each unknown key, however many records have it."""
    counts = Counter(problem.message for problem in problems if _UNUSED in problem.message)
    kept = []
    for problem in problems:
        if _UNUSED not in problem.message:
            kept.append(problem)
        elif count := counts.pop(problem.message, 0):
            message = f"{problem.message} Records with this key: {count:,}."
            # A run names only the warnings of the lines that it asks, and those of the whole file.
            kept.append(problem if count == 1 else replace(problem, line=None, message=message))
    return kept


def read_item(source: SourceRecord, not_in_id: frozenset[str] = frozenset()) -> Iterator[Entry]:
    """Yield the item of a native record. A derived id leaves out the fields in `not_in_id`."""
    fields = source.fields
    item = _as_written(fields)
    if item is None:
        if _is_newer(source):
            return
        fields = _normalise(source)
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


def _read_line(source: SourceRecord) -> Iterator[Entry]:
    """Yield a line's entry. Its `protocol` says how the file is run, and is no field of `Item`."""
    if PROTOCOL_KEY not in source.fields:
        yield from read_item(source)
        return
    protocol = source.fields.pop(PROTOCOL_KEY) or ""
    if not isinstance(protocol, str):
        source.refuse(f'`{PROTOCOL_KEY}` is not a name. Write one such as "answer", or none.')
        return
    for entry in read_item(source):
        yield replace(entry, protocol=protocol.strip().lower())


def _stated_id(source: SourceRecord) -> str | None:
    stated = as_text(_field(source, "id"))
    return stated.strip() if isinstance(stated, str) else None


READER = Reader(
    protocol="grounded",
    recognises=lambda fields: has_any(fields, ("media", "question")),
    read=_read_line,
    reads_rows=False,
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
    """Yield the lines of a native file in `folder`. The ids are not checked for duplicates."""
    return (_line(item, portable(item.media, folder)) for item in items)


def portable(media: str, folder: Path | None) -> str:
    """Return a media path as a file in `folder` stores it. With no folder, it is unchanged."""
    # ValueError: on Windows there is no relative path to another drive.
    with suppress(OSError, ValueError):
        if folder and Path(media).is_absolute() and Path(media).is_file():
            return Path(os.path.relpath(media, folder)).as_posix()
    return media


def _normalise(source: SourceRecord) -> dict[str, Any]:
    """Return the record's fields with keys, times, options and answer as `Item` takes them."""
    unknown: dict[str, Any] = {}
    fields = _normalise_object(source.fields, ITEM_KEYS, (), unknown, source)
    extra = fields.get("extra", {})
    if unknown and isinstance(extra, dict):
        for key in sorted(unknown.keys() & extra.keys()):
            source.refuse(f"the key {shown(key)} is both in the record and in `extra`. Keep one.")
        fields["extra"] = extra | unknown
    _resolve_options(fields, source)
    return fields


def _normalise_object(
    written: dict[str, Any],
    known: tuple[str, ...],
    place: _KeyPath,
    unknown: dict[str, Any],
    source: SourceRecord,
) -> dict[str, Any]:
    fields = {}
    for key, value in respell(written, known, source).items():
        if key not in known:
            if _report_unknown_key(key, known, place, source):
                unknown[path_of((*place, key))] = value
        elif value is None or (is_blank(value) and key not in _MAY_BE_BLANK):
            continue
        elif key in _KEYS_INSIDE and isinstance(value, list):
            fields[key] = [
                _normalise_object(member, _KEYS_INSIDE[key], (*place, key, index), unknown, source)
                if isinstance(member, dict)
                else member
                for index, member in enumerate(value)
            ]
        else:
            fields[key] = _CONVERTERS[key](value) if key in _CONVERTERS else value
    return fields


def _report_unknown_key(
    key: str, known: tuple[str, ...], place: _KeyPath, source: SourceRecord
) -> bool:
    """Report an unknown key. Return True to keep it in `extra`, or False if it is a typo."""
    name = f"the key {shown(key)}" + (f" in `{path_of(place)}`" if place else "")
    if meant := probably_meant(key, known):
        source.refuse(
            f"{name} looks like a slip for `{meant}`. Correct it, or move it into `extra`."
        )
        return False
    ours = None if place else _ALIASES.get(key.lower())
    fix = f"If it is meant as `{ours}`, write that" if ours else "Move it there or into `tags`"
    mapping = "" if place else f", or give --map {quote(f'FIELD={key}')} to read it as a field"
    source.warn(f"{name} {_UNUSED} {fix}{mapping}.")
    return True


def _resolve_options(fields: dict[str, Any], source: SourceRecord) -> None:
    """Remove the letters before the options, and replace the answer with its option's text."""
    options, answer = fields.get("options"), fields.get("answer")
    if not isinstance(options, list) or not all(isinstance(option, str) for option in options):
        return
    if bare := without_letters(options):
        source.warn("the letters in front of the options were removed. Write options without them.")
        options = fields["options"] = bare
    if not isinstance(answer, str):
        return
    named = options_named(answer, options)
    if len(named) > 1:
        source.refuse(
            f"`answer` is {shown(answer)}, which could mean {shown(named[0])} or "
            f"{shown(named[1])}. Write the right option's text exactly."
        )
    if named:
        fields["answer"] = named[0]


def _as_written(fields: dict[str, Any]) -> Item | None:
    """Return the item if it is valid as written. Most are, and this is several times faster."""
    try:
        item = Item.model_validate(_NO_ID | fields)
    except ValidationError:
        return None
    return None if without_letters(item.options) else item


def _field(source: SourceRecord, name: str) -> Any:
    return source.fields.get(spelling_of(name, tuple(source.fields)))


def _is_newer(source: SourceRecord) -> bool:
    """Refuse a record of a newer version, whose other fields may have changed too."""
    version = finite(_field(source, "version"))
    if version is None or version <= VERSION:
        return False
    source.refuse(
        f"the record has `version` {version:g}, but this release reads version {VERSION}. "
        "Upgrade anchor-av."
    )
    return True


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


def native_record(item: Item) -> dict[str, Any]:
    """Return the fields that read back as this item."""
    fields = {"version": VERSION, **item.model_dump(mode="json", exclude_defaults=True)}
    # Options such as "A. Smith", "B. Jones" get letters of their own, which reading removes.
    if without_letters(item.options):
        lettered = zip(ascii_uppercase, item.options, strict=False)
        fields["options"] = [f"({letter}) {option}" for letter, option in lettered]
    return fields


def _line(item: Item, media: str, protocol: str = READER.protocol) -> str:
    fields = native_record(item) | {"media": media}
    if protocol != READER.protocol:
        fields[PROTOCOL_KEY] = protocol
    line = json.dumps(fields, ensure_ascii=False, allow_nan=False)
    if not line.isascii():
        line = line.encode().decode()  # Fails here on a lone surrogate, where the item is known.
        for raw, escaped in _LINE_BREAKS.items():
            line = line.replace(raw, escaped)
    return line + "\n"
