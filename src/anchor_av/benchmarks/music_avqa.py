"""MUSIC-AVQA (Li et al., CVPR 2022): who plays what, where and when, in musical performances."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Figures,
    Official,
    protocol,
    question,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("video_id", "question_id", "type", "question_content", "templ_values", "anser")
_SLOT = re.compile(r"<\w+>")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_TYPES = {
    "Audio": ("Counting", "Comparative"),
    "Visual": ("Counting", "Location"),
    "Audio-Visual": ("Existential", "Location", "Counting", "Comparative", "Temporal"),
}
_HEADINGS = [f"{sense} {kind}" for sense, kinds in _TYPES.items() for kind in (*kinds, "Avg")]


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "question_content", "templ_values", "anser")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    template, kind = fields.text("question_content"), fields.texts("type")
    values = [str(value).replace("_", " ") for value in fields.optional_members("templ_values")]
    if len(values) != len(_SLOT.findall(template)):
        raise fields.fault("templ_values", "Give one value for each <slot> of the question.")
    slots = iter(values)
    yield question(
        "MUSIC-AVQA",
        f"music-avqa-{fields.name('question_id')}",
        fields.text("video_id"),
        _SLOT.sub(lambda _: next(slots), template),
        answer=fields.text("anser").replace("_", " "),
        tags={"type": [" ".join(kind), f"{kind[0]} Avg"]},
    )


def _figures(item: Item, reply: Answer) -> Figures:
    """Compare the answer with the label as one of the authors' 42 classes, without a judge."""
    words = re.findall(r"[^\W_]+", (reply.answer or "").lower())
    words = [word for word in words if word not in ("a", "an", "the")]
    if len(words) == 1 and words[0].isdecimal() and len(words[0]) < 4:
        words = [_NUMBERS[count] if (count := int(words[0])) <= 10 else "more than ten"]
    return {"Acc": " ".join(words) == item.answer}


_OFFICIAL = Official("music-avqa", _figures, ["Acc"], answers=["Acc"])
_FILE = "data/json_update/avqa-test.json"
BENCHMARK = Benchmark(
    name="music-avqa",
    title="MUSIC-AVQA",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "music-avqa",
            "A frame a second with the sound, as the authors' model has.",
            "music-avqa",
            fps=1,
            max_frames=60,
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table("type", headings=_HEADINGS, overall="Avg")],
    headline=("music-avqa", "Avg"),
    source=Source(
        github="GeWu-Lab/MUSIC-AVQA@cc8809514a2ee3d7ae81a3021c15e7c0679170d7",
        files=[_FILE],
        path=_FILE,
        advice="Get the real and the synthetic videos from gewu-lab.github.io/MUSIC-AVQA.",
    ),
    about=About(
        "Instruments heard and seen",
        "None",
        "9,129 questions (test)",
        "MIT or GPL-3.0: its repository says both",
        WHOLE_FILE,
    ),
)
