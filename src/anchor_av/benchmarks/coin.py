"""COIN: one object of instructional videos, each with the labelled steps of its task."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import (
    LOCATING_NOTE,
    LOCATING_SCORES,
    NOT_RANKED,
    About,
    Benchmark,
    Breakdown,
    Source,
)
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.core.spans import Span
from anchor_av.formats.fields import DefectError, Fields, RecordFields, reading, span_of
from anchor_av.formats.files.json_members import head_keys, members
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.reader import Reader
from anchor_av.formats.segments import LabelledSegment, label_question

_KEYS = ("class", "subset", "start", "end", "annotation", "segment", "label")


def _file(path: Path) -> Path:
    return path / "COIN.json" if path.is_dir() else path


def _owns(path: Path) -> bool:
    return {"database", "recipe_type", "annotation"} <= head_keys(_file(path))


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    """Yield each video, with `pools`: the steps of its own task, then those of every task."""
    videos = list(members(_file(path), problems, "database"))
    found = [_labels(source.fields["value"]) for source in videos]
    by_task: dict[str, set[str]] = defaultdict(set)
    for task, labels in found:
        by_task[task] |= labels
    pools = {task: sorted(labels) for task, labels in by_task.items()}
    every = sorted(set().union(*by_task.values()))
    for source, (task, labels) in zip(videos, found, strict=True):
        source.fields.update(true=labels, pools=(pools[task], every))
        yield source


def _labels(value: Any) -> tuple[str, set[str]]:
    """Return the task and its steps here, even those whose times are bad.

    Defects are reported later.
    """
    task, labels = "", set()
    with suppress(DefectError):
        video = Fields(value, _KEYS)
        task = video.optional_text("class") or ""
        for step in video.members("annotation"):
            with suppress(DefectError):
                labels.add(Fields(step, _KEYS).text("label"))
    return task, labels


def _items(record: RecordFields) -> Iterator[Item]:
    name = record.source.fields["name"]
    yield from record.attempt(f"video {name}", _questions, name, record) or ()


def _questions(name: str, record: RecordFields) -> list[Item]:
    found = record.source.fields
    fields = Fields(found["value"], _KEYS)
    instances = defaultdict(list)
    for number, value in enumerate(fields.members("annotation"), 1):
        if step := record.attempt(f"video {name}, step {number}", _step, value):
            instances[step[0]].append(step[1])
    # Only this part was labelled, so a step that is absent from the labels may occur outside it.
    if part := fields.optional_span("start", "end"):
        times = [*part, *(time for spans in instances.values() for span in spans for time in span)]
        part = min(times), max(times)
    tags = {"benchmark": "COIN", **fields.tags("class")}
    if subset := fields.optional_text("subset"):
        tags["split"] = subset
    video = LabelledSegment(
        name, name, "step", found["true"], found["pools"], tags, part, fields.unused()
    )
    return [label_question(video, label, spans) for label, spans in instances.items()]


def _step(value: Any) -> tuple[str, Span]:
    step = Fields(value, _KEYS)
    if len(ends := step.members("segment")) != 2:
        raise step.fault("segment", "Write [start, end] in seconds.")
    return step.text("label"), span_of(ends[0], ends[1], "the ends of `segment`")


_READER = Reader("grounded", lambda _: False, reading(_items), owns=_owns, sources=_sources)


BENCHMARK = Benchmark(
    name="coin",
    title="COIN",
    reader=_READER,
    tables=[
        Breakdown(
            scores=LOCATING_SCORES,
            down=("split", "form"),
            note=f"{LOCATING_NOTE} The questions are written from the labels by our template: "
            f"this is not COIN's step localization. {NOT_RANKED}",
        )
    ],
    source=Source(
        github="coin-dataset/annotations@67e31260e9c25951e27cda8d4336a23eacf62a80",
        files=["COIN.json"],
        advice="Its authors list the videos as YouTube ids.",
    ),
    about=About("Steps of tasks", "Times", "11,827 videos", "Its own terms", "One real record"),
)
