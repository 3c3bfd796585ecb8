"""LongVideoBench (Wu et al., NeurIPS 2024): questions that refer to a moment of a
subtitled video.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source
from anchor_av.benchmarks.common import (
    accuracy_table,
    choice_by_index,
    protocol,
    question,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Reader
from anchor_av.formats.values import finite

_KEYS = ("id", "video_path", "question", "candidates", "correct_choice", "subtitle_path")
_START = "starting_timestamp_for_subtitles"
_TAGS = ("duration_group", "question_category", "level")
_COLUMNS = [f"option{number}" for number in range(5)]
_HEADINGS = {"15": "8-15 s", "60": "15-60 s", "600": "180-600 s", "3600": "900-3600 s"}


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "video_path", "subtitle_path", _START)


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, (*_KEYS, *_TAGS, *_COLUMNS, _START))
    if fields.has("candidates"):
        options = fields.texts("candidates")
    else:
        options = [text for key in _COLUMNS if (text := fields.text(key)) != "N/A"]
    if (start := finite(fields.take(_START))) is None:
        raise fields.fault(_START, "Write seconds.")
    subtitles = Pending(subtitles=Path(fields.text("subtitle_path")).stem, subtitles_from=start)
    # The test split's answers are not published.
    labelled = fields.has("correct_choice") and finite(fields.peek("correct_choice")) != -1
    yield question(
        "LongVideoBench",
        f"longvideobench-{fields.text('id')}",
        fields.text("video_path"),
        fields.text("question"),
        tags=fields.tags(*_TAGS),
        extra=subtitles.added_to({}),
        **choice_by_index(fields, "correct_choice", options) if labelled else {"options": options},
    )


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if key and isinstance(value, str):
        yield key, {"text": value}


BENCHMARK = Benchmark(
    name="longvideobench",
    title="LongVideoBench",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "longvideobench",
            "32 frames with subtitles, as in the authors' command. The subtitles follow "
            "the frames with their times, and are not placed between them.",
            frames=32,
            audio="subtitles",
        )
    ],
    tables=[
        accuracy_table("duration_group", headings=_HEADINGS, overall="Total"),
        accuracy_table("question_category", overall="Total", aside="category"),
    ],
    headline=("longvideobench", "Total"),
    predictions=_predictions,
    source=Source(hub="longvideobench/LongVideoBench", files=["lvb_val.json"], path="lvb_val.json"),
    about=About(
        "Long videos with subtitles",
        "None",
        "1,337 questions (validation)",
        "CC BY-NC-SA 4.0; gated",
        "A whole copy of its questions. Its subtitle files: never",
    ),
)
