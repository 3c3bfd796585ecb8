"""ReXTime (Chen et al., NeurIPS 2024): questions whose answers lie at another time of the video."""

from __future__ import annotations

from collections.abc import Iterator
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source
from anchor_av.benchmarks.common import (
    Figures,
    Official,
    best_iou,
    evidence,
    gives_answer,
    is_right,
    predicted_windows,
    protocol,
    question,
    recalls,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import DefectError, Fields, RecordFields, has_all, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.reader import Reader
from anchor_av.formats.values import shown

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = (
    "qid",
    "vid",
    "query",
    "question",
    "options",
    "ans",
    "relevant_windows",
    "span",
    "duration",
)


def _recognises(fields: dict[str, Any]) -> bool:
    asked = has_all(fields, "query", "relevant_windows") or has_all(fields, "options", "span")
    return asked and has_all(fields, "qid", "vid", "ans")


def _items(record: RecordFields) -> Iterator[Item]:
    """Yield an item of the Hub's table, or of the scorer's file, which has no options."""
    fields = Fields(record.source.fields, (*_KEYS, "category"))
    windows = [fields.members("span")] if fields.has("span") else fields.members("relevant_windows")
    asked: dict[str, Any] = {}
    if fields.has("options"):
        options = fields.texts("options")
        asked = {"options": options, "answer": fields.lettered_answer("ans", options)}
    yield question(
        "ReXTime",
        f"rextime-{fields.text('qid')}",
        fields.text("vid"),
        fields.text("question" if fields.has("question") else "query"),
        tags=fields.tags("category"),
        **evidence(windows, fields.take("duration"), choice=_index(fields.text("ans"))),
        **asked,
    )


def _index(letter: str) -> int:
    if len(letter) != 1 or letter not in ascii_uppercase:
        raise DefectError(f"`ans` is {shown(letter)}. Write a capital letter.")
    return ascii_uppercase.index(letter)


def _figures(item: Item, reply: Answer) -> Figures:
    answered = (item.options or reply.prediction) and gives_answer(reply)
    right = {"VQA": is_right(item, reply)} if answered else {}
    if (windows := predicted_windows(reply)) is None:
        return right
    overlap = best_iou(item, windows)
    both = {"VQA@IoU0.5": right["VQA"] and overlap >= 0.5} if right else {}
    return recalls(overlap, (0.3, 0.5)) | right | both


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if isinstance(value, dict) and "qid" in value and value.keys() & {"ans", _WINDOWS}:
        windows = {"windows": value[_WINDOWS]} if _WINDOWS in value else {}
        yield value["qid"], windows | ({"choice": _index(value["ans"])} if "ans" in value else {})


_WINDOWS = "pred_relevant_windows"
_HEADINGS = ("mIoU", "R1@0.3", "R1@0.5", "VQA", "VQA@IoU0.5")
_OFFICIAL = Official("rextime", _figures, _HEADINGS, answers=["VQA"])
_LAYOUT = FolderLayout(
    ("data/validation-*.parquet", "*val*.parquet", "*val*.json*", "data/*val*"), _recognises
)
BENCHMARK = Benchmark(
    name="rextime",
    title="ReXTime",
    reader=Reader("", _recognises, reading(_items), owns=_LAYOUT.owns, sources=_LAYOUT.sources),
    protocols=[
        protocol(
            "rextime",
            "The 32 frames are our choice, and no sound is sent.",
            "cite-answer",
            frames=32,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table(note="VQA needs the options, which only the Hub's copy has.")],
    headline=("rextime", "VQA@IoU0.5"),
    predictions=_predictions,
    source=Source(
        hub="ReXTime/ReXTime",
        files=["*val*.parquet", "*val*.json*"],
        media=(),
        advice="The videos are ActivityNet's (activity-net.org) and QVHighlights' "
        "(github.com/jayleicn/moment_detr).",
    ),
    about=About(
        "Answers that lie at another time",
        "Times",
        "921 questions (validation)",
        "CC BY-NC-SA 4.0",
        "The scorer's whole file; the official scorer. The Hub's copy with options: never",
    ),
)
