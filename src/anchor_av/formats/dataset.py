"""Read data of any supported format, and check it against its media."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from anchor_av.core.collector import collector_paused
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.items import Item
from anchor_av.formats.attaching import Attacher, doubts, inspect, late_start
from anchor_av.formats.detection import (
    Readers,
    detect,
    format_by_place,
    nothing_in,
    refuse_if_mistaken,
)
from anchor_av.formats.files import hub
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.shards import data_files
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import spelling_of
from anchor_av.formats.memory import IN_MEMORY, Data, records_in
from anchor_av.formats.native import once_for_each_key
from anchor_av.formats.reader import Entry
from anchor_av.formats.table.layout import EXPECTED
from anchor_av.formats.values import listing, plain_name, shown


def protocol_of(entries: Sequence[Entry], usual: str, path: Path, problems: list[Problem]) -> str:
    """Return the protocol that all records name.

    One run has one, so a mixed file gets the usual.
    """
    named = list(dict.fromkeys(entry.protocol or usual for entry in entries))
    if len(named) > 1:
        message = (
            f"its items are for different protocols ({', '.join(named)}), so the default is "
            f"{usual}. Give --protocol, or keep each kind in a file of its own."
        )
        problems.append(Problem(str(path), None, message, "warning"))
    return named[0] if len(named) == 1 else usual


# JSON records may each leave a key out, so a column is missing only if this many lack it.
_RECORDS_TO_SEARCH = 1000


def renamed(
    sources: Iterator[SourceRecord], columns: Mapping[str, str], path: Path
) -> Iterator[SourceRecord]:
    """Yield the records with each mapped column under its field's name.

    Raises:
        DataError: A mapped column does not exist.
    """
    held: list[SourceRecord] = []
    names: dict[str, None] = {}
    missing: list[str] = []
    for source in sources:
        held.append(source)
        names |= dict.fromkeys(source.fields)
        found = {plain_name(name) for name in names}
        missing = [column for column in columns.values() if plain_name(column) not in found]
        if not missing or source.is_row or len(held) == _RECORDS_TO_SEARCH:
            break
    if missing:
        message = f"there is no column {shown(missing[0])} to map. It has {listing(names)}."
        raise unusable(path, message)
    pairs = tuple(columns.items())
    for batch in (held, sources):
        for source in batch:
            plan = _plan(tuple(source.fields), pairs)
            yield replace(source, fields={new: source.fields[old] for new, old in plan})


@lru_cache(maxsize=256)
def _plan(keys: tuple[str, ...], pairs: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return new names with the old.

    A column that had a field's name gives way, but is not lost.
    """
    mapped = [(new, old if old in keys else spelling_of(old, keys)) for new, old in pairs]
    used = {old for _, old in mapped}
    taken = {plain_name(new.partition(":")[0]) for new, _ in pairs}
    return [(new, old) for new, old in mapped if old in keys] + [
        (f"{key} (unmapped)" if plain_name(key) in taken else key, key)
        for key in keys
        if key not in used
    ]


@dataclass(frozen=True)
class Dataset:
    """The usable items of a data file, and everything that is wrong with it, in line order."""

    items: tuple[Item, ...]
    problems: tuple[Problem, ...]
    format: str
    # The protocol to run when none is named.
    protocol: str
    # Item id to the line on which its record starts.
    lines: Mapping[str, int]
    # The data file, as problems name it.
    file: str = ""
    # Item id to the reason why its media cannot be read. These items must not be asked.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    # Item id to the file that its line is in, if the data is several.
    files: Mapping[str, str] = field(default_factory=dict)
    # For a table, each column's name to how it was read.
    columns: Mapping[str, str] = field(default_factory=dict)
    # What a run records as its data, if that is not the path: a benchmark's name and commit.
    origin: str = ""


def read_with(
    readers: Readers,
    data: Data,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Dataset:
    """Read every usable item. A defective record becomes a problem, and the rest still load.

    Args:
        data: A file, a folder of shards, a pattern, an `hf://datasets/` address, or records in
            memory, whose media paths lead from the working folder.
        media: A folder to search by file name when a stored path does not resolve.
        format: A name in `readers`. By default it is detected.
        columns: For a field, the column or key that holds it under another name.

    Raises:
        DataError: The file is missing, empty, binary or of no known format, or `media` is not a
            folder.
        SetupError: `format` is unknown.
    """
    media = None if media is None else Path(media)
    if format is not None and format not in readers:
        raise SetupError(f"There is no format `{format}`. Choose from: {', '.join(readers)}.")
    if media is not None and not media.is_dir():
        raise unusable(media, "this is not a folder. Give --media the folder of the media files.")
    columns = columns or {}
    if not isinstance(data, str | os.PathLike):
        return _read(readers, Path(IN_MEMORY), records_in(data), media, format, columns)
    if not str(data).startswith(hub.SCHEME):
        return _read(readers, Path(data), None, media, format, columns)
    fetched = hub.fetch(str(data))
    dataset = _read(readers, fetched.path, None, media or fetched.root, format, columns)
    return dataset if media else with_advice(dataset, fetched.advice)


def with_advice(dataset: Dataset, advice: str) -> Dataset:
    """Return the data set with another fix in the messages about media that was not found."""

    def reworded(message: str) -> str:
        cause, missing, _ = message.partition(" was not found. Nothing under ")
        return f"{cause} was not found. {advice}" if missing else message

    return replace(
        dataset,
        problems=tuple(replace(one, message=reworded(one.message)) for one in dataset.problems),
        unavailable={name: reworded(reason) for name, reason in dataset.unavailable.items()},
    )


def _read(
    readers: Readers,
    path: Path,
    records: Iterator[SourceRecord] | None,
    media: Path | None,
    format: str | None,
    columns: Mapping[str, str],
) -> Dataset:
    problems: list[Problem] = []
    readings: dict[str, str] = {}
    with collector_paused():
        format = format or format_by_place(path, columns, {} if records else readers)
        if records is None and format and readers[format].sources is not read_records:
            records = readers[format].sources(path, problems)
        records = records or read_records(path, problems, (*EXPECTED, *columns.values()))
        format, entries = _read_entries(readers, path, records, format, columns, problems, readings)
        reader = readers[format]
        protocol = protocol_of(entries, reader.protocol, path, problems)
        if format == "table":
            problems += _resemblances(readers, path, [entry.item for entry in entries])
        attacher = Attacher(path, problems, cut_segments=reader.overshoots)
        attacher.attach(entries, media)
    return Dataset(
        items=tuple(entry.item for entry in entries),
        problems=_in_line_order(once_for_each_key(problems)),
        format=format,
        protocol=protocol,
        lines={entry.item.id: entry.line for entry in entries},
        file=str(path),
        unavailable=attacher.unavailable,
        files={entry.item.id: entry.file for entry in entries if entry.file},
        columns=readings,
    )


def _resemblances(readers: Readers, path: Path, items: list[Item]) -> list[Problem]:
    warnings = filter(None, (other.resembles(items) for other in readers.values()))
    return [Problem(str(path), None, warning, "warning") for warning in warnings]


def check_media(dataset: Dataset) -> Dataset:
    """Open each media file once, and add what it contradicts to the problems.

    An item whose segment starts past the end of its file is set aside. All others are kept.
    """
    present = [item for item in dataset.items if item.id not in dataset.unavailable]
    paths = list(dict.fromkeys(item.media for item in present))
    with ThreadPoolExecutor(2) as threads:
        facts = dict(zip(paths, threads.map(inspect, paths), strict=True))
    lines, unavailable = dict(dataset.lines), dict(dataset.unavailable)
    found = []
    for item in present:
        info, line = facts[item.media], lines[item.id]
        file = dataset.files.get(item.id, dataset.file)
        if isinstance(info, str):
            unavailable[item.id] = info
            found.append(Problem(file, line, info, "media"))
        elif reason := late_start(item, info):
            del lines[item.id]
            found.append(Problem(file, line, reason))
        else:
            found += [Problem(file, line, doubt, "warning") for doubt in doubts(item, info)]
    known = set(dataset.problems)
    return replace(
        dataset,
        items=tuple(item for item in dataset.items if item.id in lines),
        problems=_in_line_order([*dataset.problems, *(new for new in found if new not in known)]),
        lines=lines,
        unavailable=unavailable,
    )


def _in_line_order(problems: list[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems, key=lambda problem: problem.line or 0))


def _read_entries(
    readers: Readers,
    path: Path,
    records: Iterator[SourceRecord],
    format: str | None,
    columns: Mapping[str, str],
    problems: list[Problem],
    readings: dict[str, str],
) -> tuple[str, list[Entry]]:
    if columns:
        records = renamed(records, columns, path)
    seen: list[SourceRecord] = []
    guessed = not format
    format = format or detect(path, records, seen, problems, readers, mapped=bool(columns))
    reader = readers[format]
    entries: list[Entry] = []
    stated: dict[str, int] = {}
    whole = str(path)
    for source in reader.prepare(_resume(seen, records), columns, problems, readings):
        if name := reader.stated_id(source):
            if name in stated:
                source.refuse(
                    f"the id {shown(name)} is already used on line {stated[name]}. "
                    "Give each item its own, or leave `id` out."
                )
            stated.setdefault(name, source.line)
        read = reader.read(source)
        entries += read if source.file == whole else (replace(e, file=source.file) for e in read)
        problems += source.problems
    if not entries and not any(problem.severity == "error" for problem in problems):
        raise DataError([nothing_in(path), *problems])
    if not entries and guessed:
        refuse_if_mistaken(path, format, problems)
    _tell_apart(entries, set(stated))
    return format, entries


def _resume(seen: list[SourceRecord], rest: Iterator[SourceRecord]) -> Iterator[SourceRecord]:
    """Yield the records that detection used up, without holding on to them, and then the rest."""
    while seen:
        yield seen.pop(0)
    yield from rest


def _tell_apart(entries: list[Entry], stated: set[str]) -> None:
    """Give a numbered suffix to derived ids that repeat, or that another record states."""
    sharing = defaultdict(list)
    for index, entry in enumerate(entries):
        if entry.derived:
            sharing[entry.item.id].append(index)
    for base, indices in sharing.items():
        if len(indices) == 1 and base not in stated:
            continue
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        free = (name for name in names if name not in stated)
        # By path before position, so that reordering the lines swaps no ids between files.
        for index in sorted(indices, key=lambda index: entries[index].item.media):
            item = entries[index].item.model_copy(update={"id": next(free)})
            entries[index] = replace(entries[index], item=item)


def refuse_overwriting(dataset: Dataset, out: Path) -> None:
    if out.exists() and any(map(out.samefile, data_files(Path(dataset.file)))):
        raise SetupError(f"{out} is the file being read. Give -o another name.")
