"""MLVU (Zhou et al., CVPR 2025): nine tasks on long videos, seven of them multiple choice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Figures,
    Official,
    is_right,
    protocol,
    question,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.reader import Reader, derive_id

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("video", "question", "candidates", "answer", "question_type", "duration")
# Each task's file and the folder of its videos have one name.
_TASKS = {
    "topic_reasoning": ("7_topic_reasoning", "TR"),
    "anomaly_reco": ("6_anomaly_reco", "AR"),
    "findNeedle": ("2_needle", "NQA"),
    "ego": ("3_ego", "ER"),
    "plotQA": ("1_plotQA", "PQA"),
    "order": ("5_order", "AO"),
    "count": ("4_count", "AC"),
    "subPlot": ("8_sub_scene", "SSC"),
    "summary": ("9_summary", "VS"),
}


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "video", "duration") and str(fields.get("question_type")) in _TASKS


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    if (task := fields.text("question_type")) not in _TASKS:
        raise fields.fault("question_type", f"Write one of {', '.join(_TASKS)}.")
    video, options = fields.text("video"), list(map(_filled, fields.optional_members("candidates")))
    asked, answer = _filled(fields.take("question")), _filled(fields.take("answer"))
    if len(set(options)) == 1:
        options = [f"{option} {number}" for number, option in enumerate(options, 1)]
        answer = options[0]
    if unanswerable := bool(options) and answer not in options:
        record.source.warn(
            "its answer is no option. As in the official figure, every reply is wrong."
        )
    yield question(
        "MLVU",
        f"mlvu-{derive_id(video, [task, video, asked, options])}",
        f"{_TASKS[task][0]}/{video}",
        asked,
        options=options,
        answer=None if unanswerable else answer,
        tags={"task": _TASKS[task][1]},
    )


def _filled(value: object) -> str:
    # Four of the authors' records have blank texts, and their figure counts those too.
    return str("" if value is None else value).strip() or "(blank)"


def _figures(item: Item, reply: Answer) -> Figures:
    return {"Acc": is_right(item, reply)} if item.options else {}


_OFFICIAL = Official("mlvu", _figures, ["Acc"], answers=["Acc"])
_HEADINGS = [heading for _, heading in _TASKS.values()]
_NOTE = (
    "M-Avg is the mean of the multiple-choice tasks in the run. The two open tasks are not rated."
)
_LAYOUT = FolderLayout(("[1-9]_*.json", "data/[1-9]_*.json", "MLVU/json/*.json"), _recognises)
BENCHMARK = Benchmark(
    name="mlvu",
    title="MLVU",
    reader=Reader("", _recognises, reading(_items), owns=_LAYOUT.owns, sources=_LAYOUT.sources),
    protocols=[
        protocol(
            "mlvu",
            "The 64 frames are our choice, and no sound is sent.",
            frames=64,
            audio="none",
            strata="task",
        )
    ],
    metrics=_OFFICIAL,
    tables=[
        _OFFICIAL.table("task", headings=_HEADINGS, overall="", column_mean="M-Avg", note=_NOTE)
    ],
    headline=("mlvu", "M-Avg"),
    source=Source(
        github="JUNJIE99/MLVU@fd060c10a43ea48a35100a22688a927b8e531199",
        files=[f"data/{file}.json" for file, _ in list(_TASKS.values())[:7]],
        hub="MLVU/MVLU",
    ),
    about=About(
        "Long videos",
        "None",
        "2,175 questions (dev, multiple choice)",
        "CC BY-NC-SA 4.0; gated",
        WHOLE_FILE,
    ),
)
