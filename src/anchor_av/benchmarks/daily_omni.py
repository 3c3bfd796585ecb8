"""Daily-Omni (Zhou et al., 2025): everyday scenes whose sound and picture must be lined up."""

from collections.abc import Iterator
from typing import Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import WHOLE_FILE, accuracy_table, protocol, question
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.options import without_letters
from anchor_av.formats.reader import Reader, derive_id

_KEYS = ("Question", "Choice", "Answer", "video_id", "Type", "video_duration")
_HEADINGS = {
    "AV Event Alignment": "AV Event Alignment",
    "Comparative": "Comparative",
    "Context understanding": "Context Understanding",
    "Event Sequence": "Event Sequence",
    "Inference": "Inference",
    "Reasoning": "Reasoning",
    "30s": "30s Subset",
    "60s": "60s Subset",
}


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, *_KEYS)


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    video, asked, lettered = (
        fields.text("video_id"),
        fields.text("Question"),
        fields.texts("Choice"),
    )
    options = without_letters(lettered) or lettered
    yield question(
        "Daily-Omni",
        f"daily-omni-{derive_id(video, [video, asked, options])}",
        f"Videos/{video}/{video}_video.mp4",
        asked,
        options=options,
        answer=fields.lettered_answer("Answer", options),
        tags={"subset": [fields.text("Type"), fields.text("video_duration")]},
    )


BENCHMARK = Benchmark(
    name="daily-omni",
    title="Daily-Omni",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "daily-omni",
            "A frame every two seconds, as in the authors' script, with the sound.",
            fps=0.5,
        )
    ],
    tables=[accuracy_table("subset", headings=_HEADINGS, overall="Avg")],
    headline=("daily-omni", "Avg"),
    source=Source(
        github="Lliar-liar/Daily-Omni@fccb83806fb5c7a4b791beafb8771b22bd55c557",
        files=["qa.json"],
        path="qa.json",
        hub="liarliar/Daily-Omni",
        media=["Videos*"],
    ),
    about=About("Sound and picture in time", "None", "1,197 questions", "GPL-3.0", WHOLE_FILE),
)
