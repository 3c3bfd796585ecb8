"""Read Ego4D's annotation files, a video at a time: NLQ, moments, speech and narrations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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
from anchor_av.core.items import Cue, Item, Step
from anchor_av.core.spans import Span
from anchor_av.formats.fields import DefectError, Fields, RecordFields, reading, span_of
from anchor_av.formats.files.folders import each_file
from anchor_av.formats.files.json_members import head_keys, members
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable
from anchor_av.formats.pending import Pending, Uncut
from anchor_av.formats.reader import Reader, derive_id
from anchor_av.formats.segments import LabelledSegment, joined, label_question

# The questions of one Ego4D clip: language queries, moments and transcribed speech. An item is on
# the clip's clock. Its times on the full video's clock wait in case only that is found.

_CLIP_CLOCK, _VIDEO_CLOCK = ("clip_start_sec", "clip_end_sec"), ("video_start_sec", "video_end_sec")
_MOMENT_CLOCK, _SPEECH_CLOCK = ("start_time", "end_time"), ("start_time_sec", "end_time_sec")
_VIDEO_TIMES = ("video_start_time", "video_end_time")
KEYS = (
    *("video_uid", "split", "clips", "clip_uid", "annotations", "annotation_uid"),
    *("language_queries", "query", "template", "answer", "labels", "label", "primary"),
    *("transcriptions", "transcription"),
    *(*_CLIP_CLOCK, *_VIDEO_CLOCK, *_MOMENT_CLOCK, *_SPEECH_CLOCK, *_VIDEO_TIMES),
)
_SAID = 'When does someone say "{}"?'
# Shorter lines, such as "yeah", are said too often to ask when.
_FEWEST_WORDS = 4


class _Times(NamedTuple):
    in_clip: Span
    in_video: Span


@dataclass(frozen=True)
class Ego4dVideo:
    uid: str
    tags: dict[str, Any]
    # The moment labels of this video, and of the whole file.
    true: set[str]
    pool: Sequence[str]


def moment_labels(video: Any) -> tuple[set[str], set[str]]:
    """Return all the labels of a video, and the primary ones. Defects are reported later."""
    found = [video]
    for key in ("clips", "annotations", "labels"):
        found = [member for value in found for member in _members(value, key)]
    every, primary = set(), set()
    for value in found:
        with suppress(DefectError):
            label, asked = _label(Fields(value, KEYS))
            every.add(label)
            primary |= {label} if asked else set()
    return every, primary


def _members(value: Any, key: str) -> list[Any]:
    try:
        return Fields(value, KEYS).optional_members(key)
    except DefectError:
        return []


def _label(moment: Fields) -> tuple[str, bool]:
    primary = str(moment.peek("primary")).lower() not in ("false", "0")
    return moment.text("label").replace("_", " "), primary


class Ego4dClip:
    def __init__(self, value: Any, video: Ego4dVideo, record: RecordFields) -> None:
        self._fields, self._video, self._record = Fields(value, KEYS), video, record
        self._uid = self._fields.text("clip_uid")
        self._in_video = self._fields.span(*_VIDEO_CLOCK)
        if self._in_video[0] == self._in_video[1]:
            raise self._fields.fault("video_end_sec", "Write a time after `video_start_sec`.")
        in_clip = self._fields.optional_span(*_CLIP_CLOCK)
        # A clip can be exported with time to spare before its labelled part.
        self._segment = in_clip if in_clip and in_clip[0] else None
        self._offset = self._in_video[0] - (in_clip[0] if in_clip else 0)

    def items(self) -> list[Item | None]:
        annotations = [
            Fields(value, KEYS) for value in self._fields.optional_members("annotations")
        ]
        queries = [
            (annotation.optional_text("annotation_uid"), index, query)
            for annotation in annotations
            for index, query in enumerate(annotation.optional_members("language_queries"))
        ]
        moments = [value for one in annotations for value in one.optional_members("labels")]
        return [
            *(self._attempt("query", n, self._query, *given) for n, given in enumerate(queries)),
            *self._moments(moments),
            *self._speech(self._fields.optional_members("transcriptions")),
        ]

    def _attempt(self, kind: str, index: int, make: Any, *given: Any) -> Any:
        return self._record.attempt(f"clip {self._uid}, {kind} {index + 1}", make, *given)

    def _times(
        self, fields: Fields, clip: tuple[str, str], video: tuple[str, str]
    ) -> _Times | None:
        # As stated on each clock; one that is missing is worked out from the other.
        in_clip, in_video = fields.optional_span(*clip), fields.optional_span(*video)
        if in_clip:
            return _Times(in_clip, in_video or _moved(in_clip, self._offset))
        return _Times(_moved(in_video, -self._offset), in_video) if in_video else None

    def _extra(self, times: Sequence[_Times], own: dict[str, Any]) -> dict[str, Any]:
        spans = joined(one.in_video for one in times)
        uncut = Uncut(media=self._video.uid, segment=self._in_video, spans=spans)
        return Pending(uncut=uncut).added_to({"clip_uid": self._uid} | own)

    def _span_item(self, cue: Cue, times: Sequence[_Times], **fields: Any) -> Item:
        spans = joined(one.in_clip for one in times)
        return Item(
            media=self._uid,
            segment=self._segment,
            clock="segment",
            reference=(Step(cue=cue, spans=spans),) if spans else (),
            group=self._video.uid,
            labelled_by="source",
            **fields,
        )

    def _query(self, annotation: str | None, index: int, value: Any) -> Item | None:
        fields = Fields(value, KEYS)
        if not fields.has("query"):
            self._record.source.warn(
                f"clip {self._uid} has a query without text, which was skipped."
            )
            return None
        query, answer = fields.text("query"), fields.optional_text("answer")
        # The test set has no times.
        times = [one] if (one := self._times(fields, _CLIP_CLOCK, _VIDEO_CLOCK)) else []
        name = f"{annotation}-{index}" if annotation else derive_id(self._uid, [self._uid, query])
        return self._span_item(
            "visual",
            times,
            id=f"ego4d-{name}",
            question=query,
            answer=answer,
            tags=self._video.tags | {"task": "NLQ"} | fields.tags("template"),
            extra=self._extra(times, fields.unused()),
        )

    def _timed(self, fields: Fields, clock: tuple[str, str]) -> _Times:
        if not (times := self._times(fields, clock, _VIDEO_TIMES)):
            raise fields.fault(clock[0], "Write seconds.")
        return times

    def _moment(self, value: Any) -> tuple[str, bool, _Times]:
        fields = Fields(value, KEYS)
        return *_label(fields), self._timed(fields, _MOMENT_CLOCK)

    def _moments(self, values: list[Any]) -> Iterator[Item]:
        found = [self._attempt("moment", n, self._moment, value) for n, value in enumerate(values)]
        video = self._video
        for label in dict.fromkeys(label for label, primary, _ in filter(None, found) if primary):
            times = [one for name, _, one in filter(None, found) if name == label]
            tags, extra = video.tags | {"task": "moments"}, self._extra(times, {})
            clip = LabelledSegment(
                self._uid, video.uid, "action", video.true, [video.pool], tags, self._segment, extra
            )
            yield label_question(clip, label, (one.in_clip for one in times))

    def _line(self, value: Any) -> tuple[str, _Times] | None:
        fields = Fields(value, KEYS)
        words = (fields.optional_text("transcription") or "").split()
        # Brackets hold the transcriber's notes, such as "[unintelligible]".
        if len(words) < _FEWEST_WORDS or any("[" in word for word in words):
            return None
        return " ".join(words), self._timed(fields, _SPEECH_CLOCK)

    def _speech(self, values: list[Any]) -> Iterator[Item]:
        same_words = defaultdict(list)
        for index, value in enumerate(values):
            if line := self._attempt("transcription", index, self._line, value):
                same_words[tuple(re.findall(r"\w+", line[0].casefold()))].append(line)
        for lines in same_words.values():
            words, times = lines[0][0], [one for _, one in lines]
            yield self._span_item(
                "audio",
                times,
                id=derive_id(self._uid, [self._uid, "speech", words]),
                question=_SAID.format(words),
                tags=self._video.tags | {"task": "speech", "worded_by": "template"},
                extra=self._extra(times, {}),
            )


def _moved(span: Span, seconds: float) -> Span:
    start, end = (round(time + seconds, 6) for time in span)
    return span_of(start, end, "its times on the clip's clock")


_PASSES = ("narration_pass_1", "narration_pass_2")
_KEYS = (
    *(*_PASSES, "narrations", "timestamp_sec", "narration_text"),
    *("summaries", "start_sec", "end_sec", "summary_text"),
)
_QUESTION = "What does the person who wears the camera do in this clip?"
_MARKS = re.compile(r"#(?:summary|unsure|[co])\b:?", re.IGNORECASE)
# The narrators' name for the wearer, which a judge would not know.
_WEARER = re.compile(r"\bC\b")


def narrated(uid: str, value: Any, record: RecordFields) -> Iterator[Item | None]:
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


# What a folder stands for: the two benchmarks whose answers are public and are not for training.
_VALIDATION = ("nlq_val.json", "moments_val.json")


def _files(folder: Path) -> list[Path]:
    for place in (folder, folder / "annotations", folder / "v2" / "annotations"):
        if files := [place / name for name in _VALIDATION if (place / name).is_file()]:
            return files
    return []


def _is_narration(file: Path) -> bool:
    return "narration_pass_1" in head_keys(file)


def _owns(path: Path) -> bool:
    if path.is_dir():
        return any(map(_owns, _files(path)))
    keys = head_keys(path)
    clipped = {"videos", "clips"} <= keys and keys & {"video_uid", "clip_uid", "annotation_uid"}
    return bool(clipped) or "narration_pass_1" in keys


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    if not path.is_dir():
        return _videos(path, problems)
    if not (files := _files(path)):
        raise unusable(path, f"there is no {' or '.join(_VALIDATION)} here. Name the file itself.")
    return each_file(files, problems, _videos)


def _videos(file: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    # A video of clips comes with `pool`, every primary moment label in the file.
    if _is_narration(file):
        yield from members(file, problems, None)
        return
    labels: set[str] = set()
    # The other files are the large ones, and are spared a second reading.
    if not head_keys(file) & {"language_queries", "transcriptions", "persons"}:
        for source in members(file, [], "videos"):
            labels |= moment_labels(source.fields["value"])[1]
    pool = sorted(labels)
    for source in members(file, problems, "videos"):
        source.fields["pool"] = pool
        yield source


def _items(record: RecordFields) -> Iterator[Item | None]:
    found = record.source.fields
    if "pool" not in found:
        yield from narrated(found["name"], found["value"], record)
        return
    fields = Fields(found["value"], KEYS)
    tags = {"benchmark": "Ego4D", **fields.tags("split")}
    video = Ego4dVideo(
        fields.text("video_uid"), tags, moment_labels(found["value"])[0], found["pool"]
    )
    for number, value in enumerate(fields.members("clips"), 1):
        place = f"video {video.uid}, clip {number}"
        yield from record.attempt(place, lambda v: Ego4dClip(v, video, record).items(), value) or ()


_READER = Reader("grounded", lambda _: False, reading(_items), owns=_owns, sources=_sources)


BENCHMARK = Benchmark(
    name="ego4d",
    title="Ego4D",
    reader=_READER,
    tables=[
        Breakdown(
            scores=LOCATING_SCORES,
            down=("split", "task", "form"),
            note=f"{LOCATING_NOTE} Only NLQ's questions are Ego4D's own; our template wrote the "
            f"others. {NOT_RANKED}",
        )
    ],
    source=Source(
        advice="Sign the licence at ego4d-data.org, and download its annotations and clips."
    ),
    about=About(
        "First-person video",
        "Times",
        "Several tasks",
        "A signed licence",
        "Never checked against a real record",
    ),
)
