"""Charades-STA (Gao et al., ICCV 2017): find the moment of a home video that a sentence
describes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Official,
    moment,
    moment_figures,
    protocol,
    timechat_predictions,
)
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, reading
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import read_whole
from anchor_av.formats.locate import stem
from anchor_av.formats.reader import Reader, derive_id

_LINE = re.compile(r"(\w+) +(\S+) +(\S+?)##(.*)")
_KEYS = ("video", "caption", "timestamp")
_HEAD_BYTES = 200


def _owns(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"##" in file.read(_HEAD_BYTES).replace(b"\0", b"")


def _recognises(fields: dict[str, Any]) -> bool:
    """Return whether this is a row of lmms-eval's copy, whose videos have names such as AO8RW."""
    return fields.keys() == set(_KEYS) and bool(
        re.fullmatch(r"[A-Z\d]{5}\.mp4", str(fields["video"]))
    )


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    if path.suffix.lower() != ".txt":
        yield from read_records(path, problems)
        return
    for number, line in enumerate(read_whole(path, problems).split("\n"), 1):
        if found := _LINE.fullmatch(line.strip()):
            fields = {"video": found[1], "timestamp": [found[2], found[3]], "caption": found[4]}
            yield SourceRecord(fields, str(path), number)
        elif line.strip():
            problems.append(Problem(str(path), number, "write it as VIDEO START END##sentence."))


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    video, query = stem(fields.text("video")), fields.text("caption")
    name = f"charades-sta-{derive_id(video, [video, query])}"
    yield moment("Charades-STA", name, video, query, [fields.members("timestamp")], None)


_OFFICIAL = Official("charades-sta", moment_figures, ("R1@0.3", "R1@0.5", "R1@0.7", "mIoU"))
_FILE = "data/dataset/charades/charades_sta_test.txt"
BENCHMARK = Benchmark(
    name="charades-sta",
    title="Charades-STA",
    reader=Reader("", _recognises, reading(_items), owns=_owns, sources=_sources),
    protocols=[
        protocol(
            "charades-sta",
            "Two frames a second, up to 64, are our choice. No sound is sent.",
            "cite-moment",
            max_frames=64,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[
        _OFFICIAL.table(
            note="Only a reply's first window counts, and a reply without one is a miss."
        )
    ],
    headline=("charades-sta", "mIoU"),
    predictions=timechat_predictions,
    source=Source(
        github="26hzhang/VSLNet@3793c625f2e251a5f19a0d59f0c83b12e386f808",
        files=[_FILE],
        path=_FILE,
        hub="lmms-eval/charades_sta",
        advice="The videos are Charades', from prior.allenai.org/projects/charades.",
    ),
    about=About(
        "Finding a moment",
        "Times",
        "3,720 sentences (test)",
        "Not established",
        f"{WHOLE_FILE}; TimeChat's scorer and predictions",
    ),
)
