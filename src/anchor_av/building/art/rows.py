"""One row of a bank's manifest as clips."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from anchor_av.building.art.bank import ENGLISH, Clip, Kind
from anchor_av.building.art.sounds import BUILT_IN
from anchor_av.building.art.speakers import SPEAKERS
from anchor_av.formats.files.source import Source
from anchor_av.formats.keys import probably_meant, respell
from anchor_av.formats.values import as_text, finite, is_blank, shown

VERSION = 1
COLUMNS = (
    *("version", "kind", "file", "name", "is", "is_not"),
    *("text", "speaker", "gender", "accent", "language", "about", "number"),
)

_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_GENDERS = {
    **dict.fromkeys(("man", "male", "m"), "man"),
    **dict.fromkeys(("woman", "female", "f"), "woman"),
    "": "",
}
# What the English voice may have to say in a question.
_SPOKEN = ("name", "is", "is_not", "accent", "about")
_BUILT_IN = "built-in:"
_LONGEST_CELL = 400
_LONGEST_CODE = 3


def read_row(source: Source, folder: Path) -> list[Clip]:
    """Its clip, or one for each built-in voice if it is only a text. Files are not opened yet."""
    cells = _cells(source)
    if source.refused or not _is_known_version(source, cells["version"]):
        return []
    if (kind := _KINDS.get(cells["kind"].casefold())) is None:
        source.refuse(f"`kind` is {shown(cells['kind'])}. Write one of: {', '.join(_KINDS)}.")
        return []
    file = cells["file"]
    path = folder / file.replace("\\", "/") if file else None
    clips = (
        _speech(source, cells, path) if kind == "speech" else [_sound(source, cells, kind, path)]
    )
    return [] if source.refused else clips


def _cells(source: Source) -> dict[str, str]:
    fields = respell(source.fields, COLUMNS, source)
    for key in fields:
        if key not in COLUMNS and (meant := probably_meant(key, COLUMNS)) and meant not in fields:
            source.refuse(f"{shown(key)} is not a known name. Write `{meant}`.")
    return {column: _text(source, column, fields.get(column)) for column in COLUMNS}


def _text(source: Source, column: str, cell: Any) -> str:
    if column in ("is", "is_not") and isinstance(cell, list):
        cell = ";".join(_text(source, column, member) for member in cell)
    text = "" if is_blank(cell) else as_text(cell)
    if column == "number" and isinstance(cell, float):
        text = str(cell)
    if not isinstance(text, str) or len(text) > _LONGEST_CELL:
        source.refuse(f"`{column}` is {shown(cell)}. Write text of up to {_LONGEST_CELL} letters.")
        return ""
    if column == "file":
        return text.strip()
    # One spelling, or a name with an accent could pass for two speakers.
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if column in _SPOKEN and not all(map(_can_be_said, text)):
        source.refuse(
            f"`{column}` is {shown(text)}, which questions must say. Write it in English."
        )
    return text


def _can_be_said(letter: str) -> bool:
    return letter.isprintable() and (
        not letter.isalpha() or "LATIN" in unicodedata.name(letter, "")
    )


def _is_known_version(source: Source, written: str) -> bool:
    version = finite(written or VERSION)
    if version != VERSION:
        fix = "Upgrade anchor-av" if version and version > VERSION else f"Write {VERSION}"
        source.refuse(f"`version` is {shown(written)}, but this release reads {VERSION}. {fix}.")
    return version == VERSION


def _require(source: Source, cells: dict[str, str], columns: Iterable[str]) -> None:
    for column in columns:
        if not cells[column]:
            source.refuse(f"`{column}` is missing, and this kind of row needs it. Fill it in.")


def _sound(source: Source, cells: dict[str, str], kind: Kind, path: Path | None) -> Clip:
    _require(source, cells, ("file", "name"))
    true, false = (
        tuple(sorted({fact.strip() for fact in cells[column].lower().split(";")} - {""}))
        for column in ("is", "is_not")
    )
    for fact in sorted({*true} & {*false}):
        source.refuse(f"{shown(fact)} is under both `is` and `is_not`. Keep one.")
    clip = Clip(kind, "", path, name=cells["name"].lower(), true=true, false=false)
    if not cells["file"].lower().startswith(_BUILT_IN):
        return clip
    if (name := cells["file"][len(_BUILT_IN) :].strip().lower()) not in BUILT_IN:
        source.refuse(f"there is no built-in {shown(name)}. Choose from: {', '.join(BUILT_IN)}.")
    return replace(clip, source=name, path=None)


def _speech(source: Source, cells: dict[str, str], path: Path | None) -> list[Clip]:
    _require(source, cells, ("text", "speaker") if path else ("text",))
    language, number = cells["language"].title() or ENGLISH, finite(cells["number"])
    if cells["text"] and not any(map(str.isalnum, cells["text"])):
        source.refuse(f"`text` is {shown(cells['text'])}. Write the words that are said.")
    if cells["number"] and number is None:
        source.refuse(f"`number` is {shown(cells['number'])}. Write digits, such as 12 or 2.5.")
    # A code would make English a foreign language, and one language two.
    if len(language.replace("_", "-").partition("-")[0]) <= _LONGEST_CODE:
        source.refuse(
            f"`language` is {shown(cells['language'])}. Write its name in English, such as German."
        )
    if (gender := _GENDERS.get(cells["gender"].casefold())) is None:
        source.refuse(f"`gender` is {shown(cells['gender'])}. Write man or woman, or leave it out.")
    about = cells["about"].lower()
    said = Clip("speech", "", text=cells["text"], language=language, about=about, number=number)
    if path is None:
        return _voiced(source, cells, said)
    speaker, accent = cells["speaker"].lower(), cells["accent"].title()
    return [replace(said, path=path, speaker=speaker, gender=gender or "", accent=accent)]


def _voiced(source: Source, cells: dict[str, str], said: Clip) -> list[Clip]:
    if cells["speaker"] or cells["gender"] or cells["accent"]:
        source.refuse(
            "the speaker is described, but `file` is missing. Fill it in, or for the built-in "
            "voices leave out `speaker`, `gender` and `accent`."
        )
    elif said.language not in SPEAKERS and not source.refused:
        source.refuse(
            f"the built-in voices speak {', '.join(SPEAKERS)}, but not {shown(said.language)}. "
            "Give a recording under `file`."
        )
    return [
        replace(said, source=one.voice, speaker=one.name, gender=one.gender, accent=one.accent)
        for one in SPEAKERS.get(said.language, ())
    ]
