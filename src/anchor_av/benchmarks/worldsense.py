"""WorldSense (Hong et al., 2025): questions that need both the sound and the picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import UNCHECKED, accuracy_table, protocol, question
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.files.json_members import head_keys, members
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.options import without_letters
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Reader, derive_id

_KEYS = ("question", "candidates", "answer", "task_type", "task_domain")
_FILE = "worldsense_qa.json"


def _recognises(fields: dict[str, Any]) -> bool:
    """Return whether this is a row of the flat copies that lmms-eval and VLMEvalKit make."""
    return has_all(fields, "video", "audio_class", *_KEYS)


def _owns(path: Path) -> bool:
    return {"audio_class", "task_domain", "task0"} <= head_keys(path)


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    """Yield a flat record for each question, which the authors' file keeps under its video."""
    if not _owns(path):
        yield from read_records(path, problems)
        return
    for record in members(path, problems, None):
        video = record.fields["value"] if isinstance(record.fields["value"], dict) else {}
        tasks = [v for key, v in video.items() if key.startswith("task") and isinstance(v, dict)]
        for task in tasks or [{}]:
            fields = {**video, **task, "video": record.fields["name"]}
            yield SourceRecord(fields, record.file, record.line, list(record.problems))


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, (*_KEYS, "video", "domain"))
    video, asked, lettered = (
        fields.text("video"),
        fields.text("question"),
        fields.texts("candidates"),
    )
    options = without_letters(lettered) or lettered
    yield question(
        "WorldSense",
        f"worldsense-{derive_id(video, [video, asked, options])}",
        video,
        asked,
        options=options,
        answer=fields.lettered_answer("answer", options),
        tags=fields.tags("domain", "task_domain", "task_type"),
        extra=Pending(subtitles=video).added_to({}),
    )


BENCHMARK = Benchmark(
    name="worldsense",
    title="WorldSense",
    reader=Reader("", _recognises, reading(_items), owns=_owns, sources=_sources),
    protocols=[
        protocol("worldsense", "32 frames with the sound, one of the authors' settings.", frames=32)
    ],
    tables=[accuracy_table("domain", overall="Avg")],
    headline=("worldsense", "Avg"),
    source=Source(
        hub="honglyhly/WorldSense", files=[_FILE], path=_FILE, media=["worldsense_*.zip"]
    ),
    about=About(
        "Sound and picture together", "None", "3,172 questions", "Not established", UNCHECKED
    ),
)
