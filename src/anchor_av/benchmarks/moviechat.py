"""MovieChat-1K: a file a video, or the flat copies of lmms-eval and VLMEvalKit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.keys import has_any
from anchor_av.formats.locate import file_name
from anchor_av.formats.pending import LeadUp, Pending
from anchor_av.formats.reader import Reader, derive_id
from anchor_av.formats.values import finite

_MODES = ("global", "breakpoint")
_KEYS = (
    *("info", "video_path", "fps", *_MODES),
    *("video_name", "video", "mode", "time", "question", "answer"),
)
# Frames are spread evenly, so in a longer stretch none would fall near the moment that is asked
# about. This one fills the `answer` protocol's 32 frames at its 2 a second.
_LEAD_UP_SECONDS = 16
_AT_THE_END = "About the moment at which this clip ends: {}"
_FLAT_KEYS = {"video_name", "question", "answer", "time"}
# In the file's own name, or as in the names of its repositories.
_NAMED = re.compile(r"moviechat(?:[-_]?1k|_test|[^/]*$)", re.IGNORECASE)
_VIDEO_NAME = re.compile(r"[A-Z]{3}-\d+\.mp4")


@dataclass(frozen=True)
class _Video:
    path: str
    fps: float | None
    extra: dict[str, Any]


def _recognises(fields: dict[str, Any]) -> bool:
    if has_all(fields, "info") and has_any(fields, _MODES):
        return True
    if has_all(fields, "video", "question") and fields.get("mode") in _MODES:
        return True
    # Anyone's table could have these columns, with `time` in seconds.
    named = _VIDEO_NAME.fullmatch(str(fields.get("video_name")))
    return bool(named) and "question" in fields and fields.keys() <= _FLAT_KEYS


def _owns(path: Path) -> bool:
    if path.is_dir():
        return _LAYOUT.owns(path)
    return bool(_NAMED.search(path.absolute().as_posix())) and _FLAT.holds(path)


def _items(record: RecordFields) -> Iterator[Item | None]:
    fields = Fields(record.source.fields, _KEYS)
    if not fields.has("info"):
        yield _row(fields, record)
        return
    info = Fields(fields.take("info"), _KEYS)
    fps = finite(info.peek("fps"))
    if info.has("fps") and not (fps and fps > 0):
        raise info.fault("fps", "Write the video's frames a second, or leave it out.")
    asked = {mode: fields.optional_members(mode) for mode in _MODES}
    video = _Video(info.text("video_path"), fps, fields.unused() | info.unused())
    for mode, questions in asked.items():
        for number, question in enumerate(questions, 1):
            yield record.attempt(f"{mode} question {number}", _nested, question, video, mode)


def _nested(question: Any, video: _Video, mode: str) -> Item:
    return _item(Fields(question, _KEYS), video, mode, timed=mode == "breakpoint")


def _row(fields: Fields, record: RecordFields) -> Item:
    video = _Video(fields.text("video" if fields.has("video") else "video_name"), None, {})
    timed = fields.has("time")
    mode = fields.optional_text("mode") or ("breakpoint" if timed else "global")
    if mode not in _MODES:
        raise fields.fault("mode", "Write global or breakpoint.")
    if mode == "breakpoint" and not timed:
        record.source.warn(
            f"the breakpoint has no `time`, so all of {video.path} is shown. "
            "Unless that file is cut to the moment, use the authors' own annotations."
        )
    return _item(fields, video, mode, timed=timed and mode == "breakpoint")


def _item(fields: Fields, video: _Video, mode: str, *, timed: bool) -> Item:
    question, answer = fields.text("question"), fields.optional_text("answer")
    frame = fields.whole_number("time", "Write the number of a frame.") if timed else None
    extra, segment = video.extra | fields.unused(), None
    if frame is not None:
        lead_up = LeadUp(frame=frame, seconds=_LEAD_UP_SECONDS)
        segment = lead_up.segment(video.fps) if video.fps else None
        extra |= {"time": frame, "question": question}
        extra = extra if segment else Pending(lead_up=lead_up).added_to(extra)
    name = file_name(video.path)
    return Item(
        # Without the answer, which the first release of the test set lacks.
        id=derive_id(name, [name, frame, question]),
        media=video.path,
        segment=segment,
        question=question if frame is None else _AT_THE_END.format(question),
        answer=answer,
        group=name,
        tags={"benchmark": "MovieChat-1K", "mode": mode},
        labelled_by="source",
        extra=extra,
    )


# The test set's `annotations` are its `gt` without the answers.
_LAYOUT = FolderLayout(
    ("gt/gt/*.json", "gt/*.json", "jsons/*.json", "annotations/*.json", "*.json"), _recognises
)
_FLAT = FolderLayout((), lambda fields: has_all(fields, "video_name", "question"))
_READER = Reader("answer", _recognises, reading(_items), owns=_owns, sources=_LAYOUT.sources)


BENCHMARK = Benchmark(
    name="moviechat",
    title="MovieChat-1K",
    reader=_READER,
    tables=[
        Breakdown(
            "mode",
            headings=("global", "breakpoint"),
            scores={"accuracy": "correct", "score": "answer"},
            note="Both figures need --judge. The score runs from 1 to 5, and the paper's from 0 "
            f"to 5. {NOT_RANKED}",
        )
    ],
    source=Source(hub="Enxin/MovieChat-1K-test", files=["gt/*.json"]),
    about=About(
        "Films, as a whole and at a moment",
        "None",
        "1,000 videos in all splits",
        "Not established",
        "Five real records",
    ),
)
