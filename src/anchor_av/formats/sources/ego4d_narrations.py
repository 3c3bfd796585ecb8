"""Ego4D's narrations: a summary answers an open question, and its narrations are the trace."""

import re
from collections.abc import Iterator
from typing import Any

from anchor_av.core.items import Item
from anchor_av.formats.reader import derive_id
from anchor_av.formats.sources.fields import Fields, Reading

_PASSES = ("narration_pass_1", "narration_pass_2")
_KEYS = (
    *(*_PASSES, "narrations", "timestamp_sec", "narration_text"),
    *("summaries", "start_sec", "end_sec", "summary_text"),
)
_QUESTION = "What does the person who wears the camera do in this clip?"
_MARKS = re.compile(r"#(?:summary|unsure|[co])\b:?", re.IGNORECASE)
# The narrators' name for the wearer, which a judge would not know.
_WEARER = re.compile(r"\bC\b")


def narrated(uid: str, value: Any, record: Reading) -> Iterator[Item | None]:
    video = Fields(value, _KEYS)
    for name in filter(video.has, _PASSES):
        narration, place = Fields(video.take(name), _KEYS), f"video {uid}, {name}"
        found = (
            record.attempt(f"{place}, narration {number}", _narration, one)
            for number, one in enumerate(narration.optional_members("narrations"), 1)
        )
        lines = sorted(filter(None, found))
        for number, one in enumerate(narration.optional_members("summaries"), 1):
            yield record.attempt(f"{place}, summary {number}", _item, uid, name, one, lines)


def _plain(text: str) -> str:
    return " ".join(_WEARER.sub("The camera wearer", _MARKS.sub("", text)).split())


def _narration(value: Any) -> tuple[float, str]:
    fields = Fields(value, _KEYS)
    return fields.span("timestamp_sec", "timestamp_sec")[0], _plain(fields.text("narration_text"))


def _item(uid: str, name: str, value: Any, lines: list[tuple[float, str]]) -> Item:
    fields = Fields(value, _KEYS)
    start, end = fields.span("start_sec", "end_sec")
    summary = _plain(fields.text("summary_text"))
    within = [f"{seconds:.1f}s: {text}" for seconds, text in lines if start <= seconds <= end]
    return Item(
        id=derive_id(uid, [uid, name, start, end]),
        media=uid,
        segment=(start, end),
        question=_QUESTION,
        answer=summary,
        trace="\n".join([*within, f"Final Answer: {summary}"]) if within else None,
        group=uid,
        tags={"benchmark": "Ego4D", "task": "summaries", "worded_by": "template"},
        labelled_by="source",
        extra=fields.unused(),
    )
