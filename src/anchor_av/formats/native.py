"""The native format: one item a line, as JSON."""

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
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import replacing, unusable
from anchor_av.formats.keys import explain, has_any, path_of, probably_meant, respell, spelling_of
from anchor_av.formats.options import options_named, without_letters
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import as_number, as_seconds, as_text, finite, is_blank, shown

# MERGED A native record as someone typed it, put into the one form that `Item` accepts.
# MERGED
# MERGED Whatever is not understood is passed on as it is, for validation to name.

_Place = tuple[str | int, ...]

ITEM_KEYS = tuple(Item.model_fields)
_KEYS_INSIDE = {
    "reference": tuple(Step.model_fields),
    "alternatives": tuple(Alternative.model_fields),
    "boxes": tuple(Box.model_fields),
    "pixel_boxes": tuple(Box.model_fields),
    "subtitles": tuple(Line.model_fields),
}
# What other data sets call our fields. Passing these over changes what is asked or scored.
_OTHER_NAMES = {
    **dict.fromkeys(("choices", "candidates"), "options"),
    **dict.fromkeys(("start", "end"), "segment"),
    **dict.fromkeys(("video", "video_path", "audio", "image"), "media"),
    **dict.fromkeys(("correct_answer", "ground_truth", "label"), "answer"),
}
# Elsewhere blank text means absent. Here it is a value, or a fault that validation names.
_MAY_BE_BLANK = ("media", "question", "text", "description", "analysis", "label", "track")
_UNUSED = "is not a field, so it is unused and kept in `extra`."
_RANGE = re.compile(r"([^-–]+)[-–]([^-–]+)")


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


def _word(value: Any) -> Any:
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


_READINGS: Mapping[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "answer", "group", "label", "quote", "text"), as_text),
    **dict.fromkeys(("seconds", "start", "end"), as_seconds),
    **dict.fromkeys(("cue", "labelled_by"), _word),
    "version": as_number,
    "segment": lambda value: None if value == [] else _span(value),
    "spans": _spans,
    "xyxy": _corners,
    "options": _options,
    "tags": _tags,
}


def tidy(source: SourceRecord) -> dict[str, Any]:
    """The record's fields with keys, times, options and the answer in their proper form."""
    unknown: dict[str, Any] = {}
    fields = _tidy_object(source.fields, ITEM_KEYS, (), unknown, source)
    extra = fields.get("extra", {})
    if unknown and isinstance(extra, dict):
        for key in sorted(unknown.keys() & extra.keys()):
            source.refuse(f"the key {shown(key)} is both in the record and in `extra`. Keep one.")
        fields["extra"] = extra | unknown
    _settle_choice(fields, source)
    return fields


def _tidy_object(
    written: dict[str, Any],
    known: tuple[str, ...],
    place: _Place,
    unknown: dict[str, Any],
    source: SourceRecord,
) -> dict[str, Any]:
    fields = {}
    for key, value in respell(written, known, source).items():
        if key not in known:
            if _is_stray(key, known, place, source):
                unknown[path_of((*place, key))] = value
        elif value is None or (is_blank(value) and key not in _MAY_BE_BLANK):
            continue
        elif key in _KEYS_INSIDE and isinstance(value, list):
            fields[key] = [
                _tidy_object(member, _KEYS_INSIDE[key], (*place, key, index), unknown, source)
                if isinstance(member, dict)
                else member
                for index, member in enumerate(value)
            ]
        else:
            fields[key] = _READINGS[key](value) if key in _READINGS else value
    return fields


def _is_stray(key: str, known: tuple[str, ...], place: _Place, source: SourceRecord) -> bool:
    """Report an unknown key. True if it is the record's own, and not a slip for one of ours."""
    name = f"the key {shown(key)}" + (f" in `{path_of(place)}`" if place else "")
    if meant := probably_meant(key, known):
        source.refuse(
            f"{name} looks like a slip for `{meant}`. Correct it, or move it into `extra`."
        )
        return False
    ours = None if place else _OTHER_NAMES.get(key.lower())
    fix = f"If it is meant as `{ours}`, write that" if ours else "Move it there or into `tags`"
    mapping = "" if place else f", or give --map {quote(f'FIELD={key}')} to read it as a field"
    source.warn(f"{name} {_UNUSED} {fix}{mapping}.")
    return True


def once_for_each_key(problems: list[Problem]) -> list[Problem]:
    """The problems with one warning for each unknown key, however many records have it."""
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


def _settle_choice(fields: dict[str, Any], source: SourceRecord) -> None:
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


PROTOCOL_KEY = "protocol"
# Stands in during validation, since an id is derived from the validated content.
_NO_ID = {"id": "unnamed"}
# JSON allows these raw, but many tools end a line at them.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def read_item(source: SourceRecord, not_in_id: frozenset[str] = frozenset()) -> Iterator[Entry]:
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


def _read_line(source: SourceRecord) -> Iterator[Entry]:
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


def _field(source: SourceRecord, name: str) -> Any:
    return source.fields.get(spelling_of(name, tuple(source.fields)))


def _is_newer(source: SourceRecord) -> bool:
    """A newer record is not checked any further: its other fields may have changed too."""
    version = finite(_field(source, "version"))
    if version is None or version <= VERSION:
        return False
    source.refuse(
        f"the record has `version` {version:g}, but this release reads version {VERSION}. "
        "Upgrade anchor-av."
    )
    return True


def _stated_id(source: SourceRecord) -> str | None:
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
