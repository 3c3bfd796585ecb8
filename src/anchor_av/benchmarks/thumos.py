"""THUMOS-14's temporal annotations: a text file for each class and split, a segment a line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from anchor_av.benchmarks.base import (
    LOCATING_NOTE,
    LOCATING_SCORES,
    NOT_RANKED,
    About,
    Benchmark,
    Breakdown,
    Source,
)
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.fields import DefectError, RecordFields, reading, span_of
from anchor_av.formats.files.folders import each_file, listed
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import read_whole, unusable
from anchor_av.formats.reader import Reader
from anchor_av.formats.segments import LabelledSegment, label_question
from anchor_av.formats.values import shown

_CLASSES = (
    *("BaseballPitch", "BasketballDunk", "Billiards", "CleanAndJerk", "CliffDiving"),
    *("CricketBowling", "CricketShot", "Diving", "FrisbeeCatch", "GolfSwing", "HammerThrow"),
    *("HighJump", "JavelinThrow", "LongJump", "PoleVault", "Shotput", "SoccerPenalty"),
    *("TennisSwing", "ThrowDiscus", "VolleyballSpiking"),
)
_AMBIGUOUS = "Ambiguous"
_LABELS = {name.lower(): re.sub(r"\B([A-Z])", r" \1", name).capitalize() for name in _CLASSES}
_POOL = sorted(_LABELS.values())
_FILE_NAME = re.compile(rf"({'|'.join((*_CLASSES, _AMBIGUOUS))})_(val|test)\.txt", re.IGNORECASE)


def _named(file: Path) -> tuple[str, str]:
    """Return the label and the split."""
    name, _, split = file.stem.lower().partition("_")
    return _LABELS.get(name, _AMBIGUOUS), split


def _files(folder: Path) -> list[Path]:
    for pattern in ("*_*", "*nnotation*/*_*", "TH14*/annotation*/*_*", "TH14*/annotation*/*/*_*"):
        if files := [file for file in listed(folder, pattern) if _FILE_NAME.fullmatch(file.name)]:
            return files
    return []


def _owns(path: Path) -> bool:
    return bool(_files(path) if path.is_dir() else _FILE_NAME.fullmatch(path.name))


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    """Yield one for each class of each video.

    A file's neighbours tell what else its videos show.
    """
    asked = _files(path) if path.is_dir() else [path]
    if not _owns(path) or all(_named(file)[0] == _AMBIGUOUS for file in asked):
        message = "this is no class of THUMOS-14. Name a file such as Diving_test.txt."
        raise unusable(path, message)
    splits = {_named(file)[1] for file in asked}
    beside = [] if path.is_dir() else _files(path.parent)
    beside = [file for file in beside if file.name != path.name and _named(file)[1] in splits]
    lines = list(each_file(asked, problems, _lines))
    by_video: dict[str, dict[str, list[SourceRecord]]] = defaultdict(lambda: defaultdict(list))
    for line in (*lines, *each_file(beside, [], _lines)):
        by_video[line.fields["video"]][line.fields["label"]].append(line)
    problems += [problem for line in lines for problem in line.problems]
    doubts = list(_missing([*asked, *beside], splits))
    for line in lines:
        labels, label = by_video[line.fields["video"]], line.fields["label"]
        if label != _AMBIGUOUS and line is labels[label][0]:
            spans = {
                name: [one.fields["span"] for one in found if one.fields["span"]]
                for name, found in labels.items()
            }
            source = SourceRecord(line.fields | {"spans": spans}, line.file, line.line)
            while doubts:
                source.warn(doubts.pop(0))
            yield source


def _missing(files: list[Path], splits: set[str]) -> Iterator[str]:
    present = set(map(_named, files))
    for split in sorted(splits):
        if absent := [label for label in _POOL if (label, split) not in present]:
            yield (
                f"{len(absent)} of the {len(_POOL)} classes have no {split} file here, so a wrong "
                "option may name an action that is in the video. Keep the files together."
            )


def _lines(file: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    # A line with bad times has no `span`, but still shows that its video has the label.
    label, split = _named(file)
    text = read_whole(file, problems).replace("\ufeff", "")
    for number, written in enumerate(text.split("\n"), 1):
        if cells := written.split():
            line = SourceRecord(
                {"video": cells[0], "label": label, "split": split}, str(file), number
            )
            line.fields["span"] = RecordFields(line).attempt("", _span, cells)
            yield line


def _span(cells: list[str]) -> tuple[float, float]:
    if len(cells) != 3:
        raise DefectError(
            f"the line is {shown(' '.join(cells))}. Write a video's name, a start and an end."
        )
    return span_of(cells[1], cells[2], "the start and the end")


def _items(record: RecordFields) -> Iterator[Item]:
    found = record.source.fields
    name, label, spans = found["video"], found["label"], found["spans"]
    if spans[label]:
        tags = {"benchmark": "THUMOS-14", "split": found["split"], "class": label}
        doubtful = [list(span) for span in spans.get(_AMBIGUOUS, ())]
        extra = {"ambiguous": doubtful} if doubtful else {}
        video = LabelledSegment(name, name, "action", spans.keys(), [_POOL], tags, extra=extra)
        yield label_question(video, label, spans[label])


_READER = Reader("grounded", lambda _: False, reading(_items), owns=_owns, sources=_sources)


BENCHMARK = Benchmark(
    name="thumos-14",
    title="THUMOS-14",
    reader=_READER,
    tables=[
        Breakdown(
            scores=LOCATING_SCORES,
            down=("split", "form"),
            note=f"{LOCATING_NOTE} The questions are written from the labels by our template: "
            f"this is not the challenge's mean average precision. {NOT_RANKED}",
        )
    ],
    source=Source(
        advice="Download the temporal annotations and the videos from crcv.ucf.edu/THUMOS14."
    ),
    about=About(
        "Actions in sport", "Times", "3,358 segments (test)", "Not established", "Five real lines"
    ),
)
