"""NExT-QA (Xiao et al., CVPR 2021): causal, temporal and descriptive questions."""

from collections.abc import Iterator
from typing import Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    NEXT_OPTIONS,
    WHOLE_FILE,
    Official,
    choice_by_index,
    is_right,
    next_choice,
    protocol,
    question,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.reader import Reader

_KEYS = ("video", "video_id", "qid", "question", "answer", "type", *NEXT_OPTIONS)
# The authors' scorer counts questions on what came before with those on what came next.
_TYPES = {"CW": "Why", "CH": "How", "TN": "Bef&Aft", "TP": "Bef&Aft", "TC": "When"}
_TYPES |= {"DC": "Cnt", "DL": "Loc", "DO": "Other"}
_HEADINGS = [*dict.fromkeys(_TYPES.values()), "Acc_C", "Acc_T", "Acc_D"]


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "qid", "type", "frame_count", "question", *NEXT_OPTIONS)


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    options, kind = [fields.text(key) for key in NEXT_OPTIONS], fields.text("type")
    if kind not in _TYPES:
        raise fields.fault("type", f"Write one of {', '.join(_TYPES)}.")
    if fields.has("video"):
        video, choice = fields.name("video"), choice_by_index(fields, "answer", options)
        extra = {"choice": fields.whole_number("answer", "")}
    else:
        # NExT-GQA's copy, which writes the answer out.
        video, choice = (
            fields.name("video_id"),
            {"options": options, "answer": fields.text("answer")},
        )
        extra = {}
    name = f"next-qa-{video}_{fields.name('qid')}"
    tags = {"type": [_TYPES[kind], f"Acc_{kind[0]}"]}
    yield question(
        "NExT-QA", name, video, fields.text("question"), tags=tags, extra=extra, **choice
    )


_OFFICIAL = Official("next-qa", lambda *both: {"Acc": is_right(*both)}, ["Acc"], answers=["Acc"])
BENCHMARK = Benchmark(
    name="next-qa",
    title="NExT-QA",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "next-qa",
            "The 32 frames are our choice, and no sound is sent.",
            frames=32,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table("type", headings=_HEADINGS, overall="Acc")],
    headline=("next-qa", "Acc"),
    predictions=next_choice,
    source=Source(
        github="doc-doc/NExT-QA@6b92588ab4496268fa1caab9414a8b998ee063c5",
        files=["dataset/nextqa/test.csv"],
        path="dataset/nextqa/test.csv",
        hub="lmms-eval/NExTQA",
        advice="The videos are NExT-QA's, by way of github.com/doc-doc/NExT-QA.",
    ),
    about=About(
        "Why and when things happen",
        "None",
        "8,564 questions (test)",
        "MIT",
        f"{WHOLE_FILE}; the published 49.74 of HGA",
    ),
)
