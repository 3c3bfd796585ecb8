"""AVQA: four options, the answer as an index, and a ten-second clip of a YouTube video."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.pending import Pending, Uncut
from anchor_av.formats.reader import Reader, derive_id

_KEYS = (
    *("id", "video_name", "question_text", "multi_choice", "answer"),
    *("question_relation", "question_type"),
)
# A YouTube id can hold underscores itself.
_CLIP_NAME = re.compile(r"(.+)_(\d{6})")
_CLIP_SECONDS = 10
_TYPES = ("Which", "Come From", "Happening", "Where", "Why", "Before Next", "When", "Used For")
_RELATIONS = ("View", "Sound", "Both")
_SPLITS = {"train_qa": "train", "val_qa": "val"}


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "video_name", "question_text", "multi_choice")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    clip, question = fields.text("video_name"), fields.text("question_text")
    options = fields.texts("multi_choice")
    fix = f"Write the right option's index, from 0 to {len(options) - 1}."
    if (index := fields.whole_number("answer", fix)) >= len(options):
        raise fields.fault("answer", fix)
    tags = {"benchmark": "AVQA", **fields.tags("question_relation", "question_type")}
    if split := _SPLITS.get(Path(record.source.file).stem):
        tags["split"] = split
    uncut = None
    if named := _CLIP_NAME.fullmatch(clip):
        uncut = Uncut(media=named[1], segment=(int(named[2]), int(named[2]) + _CLIP_SECONDS))
    yield Item(
        id=f"avqa-{fields.optional_name('id') or derive_id(clip, [clip, question, options])}",
        media=clip,
        question=question,
        options=tuple(options),
        answer=options[index],
        group=uncut.media if uncut else clip,
        tags=tags,
        labelled_by="source",
        extra=Pending(uncut=uncut).added_to(fields.unused()),
    )


_LAYOUT = FolderLayout(("val_qa.json", "data/annotation/val_qa.json", "*qa.json"), _recognises)
_READER = Reader("answer", _recognises, reading(_items), owns=_LAYOUT.owns, sources=_LAYOUT.sources)


BENCHMARK = Benchmark(
    name="avqa",
    title="AVQA",
    reader=_READER,
    tables=[
        Breakdown("question_type", headings=_TYPES, note=NOT_RANKED),
        Breakdown("question_relation", headings=_RELATIONS, aside="relation", note=NOT_RANKED),
    ],
    source=Source(
        github="AlyssaYoung/AVQA@a5056c1d82849aa0981f50fa4c5a57bd16658c52",
        files=["data/annotation/val_qa.json"],
        advice="The clips are VGGSound's, which lists them as YouTube videos.",
    ),
    about=About(
        "Sounds in everyday clips",
        "None",
        "57,335 questions in all splits",
        "Not established",
        "Two records quoted by others",
    ),
)
