"""MAVERIX. Its field names are not known here, so it is read as any table is."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.errors import Problem
from anchor_av.formats.files.folders import first_records
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import has_any
from anchor_av.formats.locate import stem
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Entry
from anchor_av.formats.table import reader
from anchor_av.formats.table.layout import EXPECTED

_NAME = "maverix"
# Of native items and of ANCHOR's records, which may well be about MAVERIX's videos.
_FOREIGN_KEYS = ("media", "annotation", "QAs")


def _file(path: Path) -> Path:
    inside = (path / _NAME / "test.jsonl", path / "test.jsonl")
    return next((file for file in inside if file.is_file()), path) if path.is_dir() else path


def _owns(path: Path) -> bool:
    file = _file(path).absolute()
    if _NAME not in f"{file.parent.name}/{file.name}".lower() or not file.is_file():
        return False
    records = first_records(file)
    if not records or any(has_any(record, _FOREIGN_KEYS) for record in records):
        return False
    return file.name == "test.jsonl" or any(map(reader.READER.recognises, records))


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    return read_records(_file(path), problems, EXPECTED)


def _read(source: SourceRecord) -> Iterator[Entry]:
    for entry in reader.READER.read(source):
        item, video = entry.item, stem(entry.item.media)
        form = "multiple-choice" if item.options else "open-ended"
        changes = {
            "group": item.group or video,
            "tags": item.tags | {"benchmark": "MAVERIX", "form": form},
            "labelled_by": item.labelled_by or "source",
            "extra": Pending(subtitles=None if item.subtitles else video).added_to(item.extra),
        }
        yield replace(entry, item=item.model_copy(update=changes))


_READER = replace(
    reader.READER,
    protocol="answer",
    recognises=lambda _: False,
    read=_read,
    owns=_owns,
    sources=_sources,
)


BENCHMARK = Benchmark(
    name="maverix",
    title="MAVERIX",
    reader=_READER,
    tables=[
        Breakdown(
            scores={"Accuracy": "correct", "Score": "answer"},
            down=("form",),
            note=f"Open-ended answers need --judge. {NOT_RANKED}",
        )
    ],
    source=Source(
        hub="CUBE-CMU/maverix",
        files=["maverix/test.jsonl"],
        media=["subtitle*"],
        advice="Its authors host no videos, and name the data sets that they are from.",
    ),
    about=About(
        "Sound and picture together",
        "None",
        "2,556 questions",
        "None is declared",
        "Never checked against a real record",
    ),
)
