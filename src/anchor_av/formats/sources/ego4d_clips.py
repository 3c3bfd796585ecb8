"""The questions of one Ego4D clip: language queries, moments and transcribed speech.

An item is on the clip's clock. Its times on the full video's clock wait in case only that is found.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from anchor_av.core.items import Cue, Item, Step
from anchor_av.core.spans import Span
from anchor_av.formats.pending import Pending, Uncut
from anchor_av.formats.reader import derive_id
from anchor_av.formats.sources.fields import DefectError, Fields, Reading, span_of
from anchor_av.formats.sources.segments import Labelled, joined, label_question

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
class Video:
    uid: str
    tags: dict[str, Any]
    # The moment labels of this video, and of the whole file.
    true: set[str]
    pool: Sequence[str]


def moment_labels(video: Any) -> tuple[set[str], set[str]]:
    """All the labels of a video, and the primary ones. Defects are reported later."""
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


class Clip:
    def __init__(self, value: Any, video: Video, record: Reading) -> None:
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
        """As stated on each clock; one that is missing is worked out from the other."""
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
            clip = Labelled(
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
