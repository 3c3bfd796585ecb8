"""NExT-GQA (Xiao et al., CVPR 2024): NExT-QA with the times that show each answer."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source
from anchor_av.benchmarks.common import (
    NEXT_OPTIONS,
    WHOLE_FILE,
    Figures,
    Official,
    best_iou,
    evidence,
    gives_answer,
    has_keys,
    is_right,
    next_choice,
    predicted_windows,
    protocol,
    question,
)
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.fields import DefectError, Fields, RecordFields, reading
from anchor_av.formats.files.json_members import members
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import spelling_of
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("video_id", "qid", "question", "answer", "type", "labels", *NEXT_OPTIONS)


def _labels_of(path: Path) -> Path:
    return path.with_name(f"gsub_{path.stem}.json")


def _owns(path: Path) -> bool:
    # Its repository also has all of NExT-QA in the same columns, in a folder of that name.
    return path.parent.name != "nextqa" and has_keys(path, ".csv", "video_id", "qid", *NEXT_OPTIONS)


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    if not _labels_of(path).is_file():
        raise unusable(
            path,
            f"its evidence is in {_labels_of(path).name}, which is not beside it. Put it there, or "
            "give --format next-qa for the questions alone.",
        )
    videos = {
        r.fields["name"]: r.fields["value"] for r in members(_labels_of(path), problems, None)
    }
    for record in read_records(path, problems):
        video = record.fields.get(spelling_of("video_id", tuple(record.fields)))
        record.fields["labels"] = videos.get(str(video).strip().removesuffix(".0"))
        yield record


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    video, number, labels = fields.name("video_id"), fields.name("qid"), fields.take("labels")
    windows = labels.get("location") if isinstance(labels, dict) else None
    if not (isinstance(windows, dict) and number in windows):
        raise DefectError(f"the gsub file has no times for question {number} on {video}. Add them.")
    yield question(
        "NExT-GQA",
        f"next-gqa-{video}_{number}",
        video,
        fields.text("question"),
        options=[fields.text(key) for key in NEXT_OPTIONS],
        answer=fields.text("answer"),
        tags=fields.tags("type"),
        **evidence(windows[number], labels.get("duration")),
    )


def _figures(item: Item, reply: Answer) -> Figures:
    """Score the first window against its best labelled one. An instant inside one has IoP 1."""
    answered = gives_answer(reply)
    right = {"Acc@QA": is_right(item, reply)} if answered else {}
    if (windows := predicted_windows(reply)) is None:
        return right
    precision = 0.0
    for start, end in windows[:1]:
        for first, last in item.extra["windows"]:
            shared = min(end, last) - max(start, first)
            inside = float(start == end and first <= start <= last)
            precision = max(precision, shared / (end - start) if end > start else inside)
    overlap = best_iou(item, windows)
    return {
        **right,
        **({"Acc@GQA": right["Acc@QA"] and precision >= 0.5} if answered else {}),
        "mIoP": precision,
        "IoP@0.3": precision >= 0.3,
        "IoP@0.5": precision >= 0.5,
        "mIoU": overlap,
        "IoU@0.3": overlap >= 0.3,
        "IoU@0.5": overlap >= 0.5,
    }


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    yield from next_choice(key, value)
    if key and isinstance(value, list):
        yield key, {"windows": [value]}


_HEADINGS = ("Acc@QA", "Acc@GQA", "mIoP", "IoP@0.3", "IoP@0.5", "mIoU", "IoU@0.3", "IoU@0.5")
_OFFICIAL = Official("next-gqa", _figures, _HEADINGS, answers=["Acc@QA"])
BENCHMARK = Benchmark(
    name="next-gqa",
    title="NExT-GQA",
    reader=Reader("", lambda _: False, reading(_items), owns=_owns, sources=_sources),
    protocols=[
        protocol(
            "next-gqa",
            "32 frames and no sound, as the authors' models have.",
            "cite-answer",
            frames=32,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table(note="Only a reply's first window counts, against its best label.")],
    headline=("next-gqa", "Acc@GQA"),
    predictions=_predictions,
    source=Source(
        github="doc-doc/NExT-GQA@63772e0256ad9e34b83d6a108f1ba2041b924607",
        files=["datasets/nextgqa/test.csv", "datasets/nextgqa/gsub_test.json"],
        path="datasets/nextgqa/test.csv",
        hub="lmms-eval/NExTQA",
        advice="The videos are NExT-QA's, by way of github.com/doc-doc/NExT-GQA.",
    ),
    about=About(
        "Answers, and when they can be seen",
        "Times",
        "5,553 questions (test)",
        "MIT",
        f"{WHOLE_FILE}; the official scorer",
    ),
)
