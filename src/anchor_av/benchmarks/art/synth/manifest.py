"""Read a bank of recordings from a table with a row for each."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from anchor_av.benchmarks.art.synth.bank import ENGLISH, Bank, Kind, Recording
from anchor_av.benchmarks.art.synth.recordings import (
    BUILT_IN,
    LONGEST_SECONDS,
    SPEAKERS,
    Recordings,
)
from anchor_av.core.errors import DataError, MediaError, Problem
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import probably_meant, respell
from anchor_av.formats.values import as_text, finite, is_blank, shown
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.running.progress import log, progress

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
_BUILT_IN_MARK = "built-in:"
_LONGEST_CELL = 400
_LONGEST_CODE = 3


def read_row(source: SourceRecord, folder: Path) -> list[Recording]:
    """Return its clip, or one for each built-in voice if it is only a text.

    Files are not opened yet.
    """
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


def _cells(source: SourceRecord) -> dict[str, str]:
    fields = respell(source.fields, COLUMNS, source)
    for key in fields:
        if key not in COLUMNS and (meant := probably_meant(key, COLUMNS)) and meant not in fields:
            source.refuse(f"{shown(key)} is not a known name. Write `{meant}`.")
    return {column: _text(source, column, fields.get(column)) for column in COLUMNS}


def _text(source: SourceRecord, column: str, cell: Any) -> str:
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


def _is_known_version(source: SourceRecord, written: str) -> bool:
    version = finite(written or VERSION)
    if version != VERSION:
        fix = "Upgrade anchor-av" if version and version > VERSION else f"Write {VERSION}"
        source.refuse(f"`version` is {shown(written)}, but this release reads {VERSION}. {fix}.")
    return version == VERSION


def _require(source: SourceRecord, cells: dict[str, str], columns: Iterable[str]) -> None:
    for column in columns:
        if not cells[column]:
            source.refuse(f"`{column}` is missing, and this kind of row needs it. Fill it in.")


def _sound(source: SourceRecord, cells: dict[str, str], kind: Kind, path: Path | None) -> Recording:
    _require(source, cells, ("file", "name"))
    true, false = (
        tuple(sorted({fact.strip() for fact in cells[column].lower().split(";")} - {""}))
        for column in ("is", "is_not")
    )
    for fact in sorted({*true} & {*false}):
        source.refuse(f"{shown(fact)} is under both `is` and `is_not`. Keep one.")
    clip = Recording(kind, "", path, name=cells["name"].lower(), true=true, false=false)
    if not cells["file"].lower().startswith(_BUILT_IN_MARK):
        return clip
    if (name := cells["file"][len(_BUILT_IN_MARK) :].strip().lower()) not in BUILT_IN:
        source.refuse(f"there is no built-in {shown(name)}. Choose from: {', '.join(BUILT_IN)}.")
    return replace(clip, source=name, path=None)


def _speech(source: SourceRecord, cells: dict[str, str], path: Path | None) -> list[Recording]:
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
    said = Recording(
        "speech", "", text=cells["text"], language=language, about=about, number=number
    )
    if path is None:
        return _voiced(source, cells, said)
    speaker, accent = cells["speaker"].lower(), cells["accent"].title()
    return [replace(said, path=path, speaker=speaker, gender=gender or "", accent=accent)]


def _voiced(source: SourceRecord, cells: dict[str, str], said: Recording) -> list[Recording]:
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


MOST_ROWS = 5000

_BUILT_IN = Path(__file__).with_name("bank.csv")
_MANIFESTS = tuple(f"bank.{suffix}" for suffix in ("csv", "tsv", "xlsx", "jsonl", "json"))
_SHORTEST_SECONDS = {"sound": 0.03, "speech": 0.3, "background": 1, "tune": 2}

_Entry = tuple[SourceRecord, Recording]


def read_bank(path: Path | None, recordings: Recordings) -> Bank:
    """Return the bank in a folder or a manifest, or the built-in one. Every file is decoded once.

    Raises:
        DataError: With every fault, since leaving out a row would change what a seed gives.
    """
    manifest = _BUILT_IN if path is None else _manifest_in(path)
    problems: list[Problem] = []
    sources = list(islice(read_records(manifest, problems, COLUMNS), MOST_ROWS + 1))
    if len(sources) > MOST_ROWS:
        raise unusable(manifest, f"has more than {MOST_ROWS:,} rows. Split it into several banks.")
    if not sources and not problems:
        raise unusable(manifest, "lists no recordings. Add a row for each, with its `kind`.")
    entries = [(source, clip) for source in sources for clip in read_row(source, manifest.parent)]
    entries = _opened(entries, recordings)
    _check_together(entries)
    problems += (problem for source in sources for problem in source.problems)
    problems.sort(key=lambda problem: problem.line or 0)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise DataError(dict.fromkeys(errors))
    for problem in problems:
        log.warning("%s", problem)
    return Bank([clip for _, clip in entries])


def _manifest_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = [path / name for name in _MANIFESTS if (path / name).exists()]
    if len(found) != 1:
        cause = "has several manifests" if found else f"has none of {', '.join(_MANIFESTS)}"
        raise unusable(path, f"this folder {cause}. Give --bank the manifest itself.")
    return found[0]


def _opened(entries: list[_Entry], recordings: Recordings) -> list[_Entry]:
    """Return the entries with their files' digests, less those whose file cannot be used."""
    if not (files := sum(clip.path is not None for _, clip in entries)):
        return entries
    opened = []
    with progress("Files of the bank", files) as advance:
        for source, clip in entries:
            if clip.path is not None:
                try:
                    clip = _open(clip, clip.path, recordings)
                except MediaError as error:
                    source.refuse(str(error))
                advance()
            if not source.refused:
                opened.append((source, clip))
    return opened


def _open(clip: Recording, path: Path, recordings: Recordings) -> Recording:
    if probe(path).duration > LONGEST_SECONDS and clip.kind == "speech":
        raise MediaError(f"{path} lasts over {LONGEST_SECONDS} s. Cut it to a sentence or two.")
    clip = replace(clip, source=content_digest(path))
    seconds, shortest = len(recordings.of(clip)) / SAMPLE_RATE, _SHORTEST_SECONDS[clip.kind]
    if seconds < shortest:
        raise MediaError(
            f"{path} is audible for {seconds:g} s, and `{clip.kind}` needs {shortest:g} s. "
            "Use another recording."
        )
    return clip


def _check_together(entries: Sequence[_Entry]) -> None:
    """Refuse what would make an answer wrong: one recording or one person described two ways."""
    recorded: dict[tuple[str, str, str], int] = {}
    people: dict[str, _Entry] = {}
    for source, clip in entries:
        key = (clip.kind, clip.source, "" if clip.path else clip.text)
        if key in recorded and not source.refused:
            source.refuse(f"this is the same recording as on line {recorded[key]}. Keep one.")
        recorded.setdefault(key, source.line)
        earlier, known = people.setdefault(clip.speaker, (source, clip))
        if (known.gender, known.accent) != (clip.gender, clip.accent):
            source.refuse(
                f"{shown(clip.speaker)} has another `gender` or `accent` on line {earlier.line}. "
                "Make them agree, or give each person a name of their own."
            )
