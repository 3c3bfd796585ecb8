"""Reading a bank: a table with a row for each recording, in any form that data files can take."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from anchor_av.building.art.bank import Bank, Clip
from anchor_av.building.art.recordings import LONGEST_SECONDS, Recordings
from anchor_av.building.art.rows import COLUMNS, read_row
from anchor_av.core.errors import DataError, MediaError, Problem
from anchor_av.formats.files.records import Source, read_records
from anchor_av.formats.files.text import unusable
from anchor_av.formats.values import shown
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.running.progress import log, progress

MOST_ROWS = 5000

_BUILT_IN = Path(__file__).with_name("bank.csv")
_MANIFESTS = tuple(f"bank.{suffix}" for suffix in ("csv", "tsv", "xlsx", "jsonl", "json"))
_SHORTEST_SECONDS = {"sound": 0.03, "speech": 0.3, "background": 1, "tune": 2}

_Entry = tuple[Source, Clip]


def read_bank(path: Path | None, recordings: Recordings) -> Bank:
    """The bank in a folder or a manifest, or the built-in one. Every file is decoded once.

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
    """The entries with their files' digests, less those whose file cannot be used."""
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


def _open(clip: Clip, path: Path, recordings: Recordings) -> Clip:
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
    """Refuses what would make an answer wrong: one recording or one person described two ways."""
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
