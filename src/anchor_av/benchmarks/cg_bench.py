"""CG-Bench (Chen et al., ICLR 2025): questions on long videos, with the clues that answer them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Figures,
    Official,
    evidence,
    is_right,
    predicted_windows,
    protocol,
    question,
)
from anchor_av.core import spans
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("qid", "video_uid", "question", "choices", "right_answer", "clue_intervals", "duration")
_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5)


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "video_uid", "choices", "right_answer", "clue_intervals")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, (*_KEYS, "domain", "sub_category"))
    video, options = fields.text("video_uid"), fields.texts("choices")
    found = evidence(fields.members("clue_intervals"), fields.take("duration"))
    yield question(
        "CG-Bench",
        f"cg-bench-{fields.name('qid')}",
        video,
        fields.text("question"),
        options=options,
        answer=fields.lettered_answer("right_answer", options),
        tags=fields.tags("domain", "sub_category"),
        reference=found["reference"],
        extra=Pending(subtitles=video).added_to(found["extra"]),
    )


def _figures(item: Item, reply: Answer) -> Figures:
    """Score all the cited time against all the labelled time."""
    right = is_right(item, reply)
    cited = spans.merge(predicted_windows(reply) or ())
    true = spans.merge((start, end) for start, end in item.extra["windows"])
    shared = spans.length(spans.intersect(cited, true))
    either = spans.length(cited) + spans.length(true) - shared
    overlap = shared / either if either > 0 else 0.0
    recall = sum(overlap >= least for least in _THRESHOLDS) / len(_THRESHOLDS)
    return {"long-acc.": right, "mIoU": overlap, "rec.@IoU": recall, "acc.@IoU": right * recall}


_HEADINGS = ("long-acc.", "mIoU", "rec.@IoU", "acc.@IoU")
_OFFICIAL = Official("cg-bench", _figures, _HEADINGS, answers=["long-acc."])
_NOTE = (
    "The last two are means over IoU thresholds from 0.1 to 0.5. The authors ask for the answer "
    "and the clue in two requests, and we ask in one. Their clue-acc. is not measured."
)
BENCHMARK = Benchmark(
    name="cg-bench",
    title="CG-Bench",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "cg-bench",
            "128 timed frames with subtitles, as most of the authors' models have.",
            "cite-answer",
            frames=128,
            audio="subtitles",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table(note=_NOTE)],
    headline=("cg-bench", "acc.@IoU"),
    source=Source(
        github="CG-Bench/CG-Bench@f826608752443a13b21f214c2d9c4156c526f030",
        files=["cgbench_mini.json"],
        path="cgbench_mini.json",
        hub="CG-Bench/CG-Bench",
        media=["video_chunk_*", "subtitles.zip"],
    ),
    about=About(
        "Answers in long videos, and their clues",
        "Times",
        "3,000 questions (mini)",
        "CC BY-NC-SA 4.0; gated",
        f"{WHOLE_FILE}; the official IoU",
    ),
)
