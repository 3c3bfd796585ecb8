"""LVBench: a video a line with its questions, or lmms-eval's copy with a question a row."""

import re
from collections.abc import Iterator
from typing import Any

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.items import Item, Step
from anchor_av.core.spans import Span
from anchor_av.formats.fields import (
    DefectError,
    Fields,
    RecordFields,
    has_all,
    options_on_lines,
    reading,
    span_of,
)
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.keys import has_any
from anchor_av.formats.locate import stem
from anchor_av.formats.reader import Reader, derive_id
from anchor_av.formats.values import shown

_KEYS = (
    *("key", "type", "video_path", "qa"),
    *("uid", "question", "answer", "question_type", "time_reference"),
)
_DASH = re.compile(r"[-–]")


def _recognises(fields: dict[str, Any]) -> bool:
    flat = has_all(fields, "uid", "question", "question_type", "time_reference")
    return has_all(fields, "key", "qa") or (flat and has_any(fields, ("key", "video_path")))


def _items(record: RecordFields) -> Iterator[Item | None]:
    video = Fields(record.source.fields, _KEYS)
    key = video.optional_text("key") if video.has("video_path") else video.text("key")
    media = video.optional_text("video_path") or video.text("key")
    about = {
        "media": media,
        "group": key or stem(media),
        "tags": {"benchmark": "LVBench", **video.tags("type")},
    }
    if video.has("question"):
        yield _item(video, about, {}, record)
        return
    questions = video.members("qa")
    for number, question in enumerate(questions, 1):
        yield record.attempt(
            f"question {number} of {about['group']}",
            lambda value: _item(Fields(value, _KEYS), about, video.unused(), record),
            question,
        )


def _item(
    fields: Fields, about: dict[str, Any], extra: dict[str, Any], record: RecordFields
) -> Item:
    choice = options_on_lines(fields.text("question"))
    uid = fields.optional_name("uid") or derive_id(about["group"], fields.text("question"))
    tags = about["tags"] | {"question_type": _types(fields)}
    evidence = _evidence(fields, uid, record)
    return Item(
        id=f"lvbench-{uid}",
        media=about["media"],
        question=choice.question,
        options=choice.options,
        answer=fields.lettered_answer("answer", choice.options),
        reference=(Step(cue="visual", spans=evidence),) if evidence else (),
        group=about["group"],
        tags=tags,
        labelled_by="source",
        extra=extra | fields.unused(),
    )


def _types(fields: Fields) -> list[str]:
    given = fields.take("question_type")
    if not given:
        return []
    if isinstance(given, str) and not given.lstrip().startswith("["):
        types = given.split(",")
    else:
        types = fields.texts("question_type") if fields.members("question_type") else []
    return list(dict.fromkeys(name.strip().lower() for name in types if name.strip()))


def _evidence(fields: Fields, uid: str, record: RecordFields) -> tuple[Span, ...]:
    # The published accuracy does not depend on it, so a bad one does not cost the question.
    if not fields.has("time_reference"):
        return ()
    written = fields.peek("time_reference")
    ends = _DASH.split(written) if isinstance(written, str) and ":" in written else []
    try:
        span = span_of(ends[0], ends[-1], "its ends") if len(ends) in (1, 2) else None
    except DefectError:
        span = None
    if span is None:
        record.source.warn(
            f"question {uid} has no evidence, as its `time_reference` is {shown(written)}. "
            'Write "MM:SS-MM:SS", the start first.'
        )
        return ()
    fields.take("time_reference")
    return (span,)


_LAYOUT = FolderLayout(
    ("video_info.meta.jsonl", "data/video_info.meta.jsonl", "data/train-*.parquet"), _recognises
)
_READER = Reader("answer", _recognises, reading(_items), owns=_LAYOUT.owns, sources=_LAYOUT.sources)


BENCHMARK = Benchmark(
    name="lvbench",
    title="LVBench",
    reader=_READER,
    tables=[
        Breakdown(
            "question_type",
            headings={
                "entity recognition": "ER",
                "event understanding": "EU",
                "key information retrieval": "KIR",
                "temporal grounding": "TG",
                "reasoning": "Rea",
                "summarization": "Sum",
            },
            note="Entity recognition, event understanding, key information retrieval, temporal "
            "grounding, reasoning and summarization. A question counts under each of its types, "
            f"and once overall. {NOT_RANKED}",
        )
    ],
    source=Source(hub="lmms-eval/LVBench", files=["data/train-*.parquet"]),
    about=About(
        "Hour-long videos",
        "Times",
        "1,549 questions",
        "CC BY-NC-SA 4.0",
        "One question quoted by others",
    ),
)
