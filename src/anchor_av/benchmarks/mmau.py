"""MMAU (Sakshi et al., ICLR 2025): understanding and reasoning about sounds, music and speech."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Figures,
    Official,
    protocol,
    question,
)
from anchor_av.core.items import Item
from anchor_av.formats.embedded import embedded_bytes, keep_audio
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("id", "audio_id", "audio", "question", "choices", "answer", "task", "difficulty")
_HEADINGS = ("sound", "music", "speech", "easy", "medium", "hard")


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "id", "choices", "task", "difficulty", "sub-category", "dataset")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, (*_KEYS, "sub-category"))
    name, embedded = fields.text("id"), embedded_bytes(fields.peek("audio"))
    yield question(
        "MMAU",
        f"mmau-{name}",
        str(keep_audio(embedded)) if embedded else fields.optional_text("audio_id") or name,
        fields.text("question"),
        options=fields.texts("choices"),
        answer=fields.text("answer"),
        tags={
            "subset": [fields.text("task"), fields.text("difficulty")],
            **fields.tags("sub-category"),
        },
    )


def _figures(item: Item, reply: Answer) -> Figures:
    """Apply the authors' rule: all the words of the answer, and none that only a wrong
    option has.
    """
    # lmms-eval asks for a letter, and hands the rule that option's text.
    lettered = reply.prediction is not None and "text" not in reply.prediction
    said, true = _words((reply.answer or "") if lettered else reply.text), _words(item.answer or "")
    wrong = set().union(*map(_words, item.options)) - true
    return {"Acc": bool(said) and true <= said and not said & wrong}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if isinstance(value, dict) and value.keys() >= {"id", "model_output"}:
        yield value["id"], {"text": value["model_output"]}


_OFFICIAL = Official("mmau", _figures, ["Acc"], answers=["Acc"])
_NOTE = "By the authors' matching of words. The leaderboard's Correct reads a reply by our rules."
BENCHMARK = Benchmark(
    name="mmau",
    title="MMAU",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[protocol("mmau", "The whole recording.", "option-text")],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table("subset", headings=_HEADINGS, overall="Avg", note=_NOTE)],
    headline=("mmau", "Avg"),
    predictions=_predictions,
    source=Source(
        github="Sakshi113/MMAU@110127f54c0dfba3faa5ec9feee4a7e4148679c5",
        files=["mmau-test-mini.json"],
        path="mmau-test-mini.json",
        hub="gamma-lab-umd/MMAU-test-mini",
        advice="Get the recordings of test-mini by way of github.com/Sakshi113/MMAU.",
    ),
    about=About(
        "Sounds, music and speech",
        "None",
        "1,000 questions (test-mini)",
        "Apache-2.0",
        f"{WHOLE_FILE}; the official scorer",
    ),
)
