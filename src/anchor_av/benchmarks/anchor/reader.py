"""Read ANCHOR's files: one video a record, as a Vidat export or as a list of questions."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from anchor_av.benchmarks.anchor.texts import read_reference
from anchor_av.core.geometry import Size
from anchor_av.core.items import Item, PixelBox
from anchor_av.core.spans import Span
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import explain, has_any, respell
from anchor_av.formats.locate import file_name
from anchor_av.formats.options import options_named, split_question
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import as_seconds, as_text, finite, is_blank, shown

# Frame indices count tenths of a second from the start of the video, whatever its own rate.
DEFAULT_RATE = 10.0
INSTANCES_PER_QUESTION = 1000
_BOX_KEYS = ("x", "y", "width", "height", "labelId", "instance")


def read_boxes(
    frames: Any, fps: Any, config: Any, segments: Sequence[Span | None], source: SourceRecord
) -> list[list[PixelBox]]:
    """Return the boxes of each question in time order. A segment of None is the whole video."""
    owned: list[list[PixelBox]] = [[] for _ in segments]
    if not frames or not segments:
        return owned
    if not isinstance(frames, dict):
        source.refuse(
            f"`objectAnnotationListMap` is {shown(frames)}. "
            "Write an object that maps each frame index to a list of boxes."
        )
        return owned
    rate = max(finite(fps) or 0.0, 0.0)
    boxes = _boxes(frames, rate or DEFAULT_RATE, _labels(config), source)
    numbered = _numbered_by_question(boxes, segments[0], from_editor=bool(rate or config))
    ownerless = 0
    for box in boxes:
        position = _position(box) if numbered else -1
        owners = [position] if 0 <= position < len(owned) else _showing(box.seconds, segments)
        ownerless += not owners
        for owner in owners:
            owned[owner].append(box)
    if ownerless:
        source.warn(
            f"{ownerless} of {len(boxes)} boxes lie outside every question's segment and were "
            "left out. Check `video.fps` and the questions' times."
        )
    return owned


def _labels(config: Any) -> dict[int, str]:
    listed = config.get("objectLabelData") if isinstance(config, dict) else None
    return {
        label["id"]: label["name"]
        for label in (listed if isinstance(listed, list) else ())
        if isinstance(label, dict)
        and isinstance(label.get("id"), int)
        and isinstance(label.get("name"), str)
    }


def _boxes(
    frames: dict[str, Any], rate: float, labels: dict[int, str], source: SourceRecord
) -> list[PixelBox]:
    boxes = []
    faulty = []
    for key, written in _take_each(frames):
        index = finite(key)
        box = None
        if index is not None and isinstance(written, dict):
            box = _box(respell(written, _BOX_KEYS, source), round(index / rate, 6), labels)
        if box:
            boxes.append(box)
        else:
            faulty.append(key)
    if faulty:
        source.warn(
            f"{len(faulty)} of {len(faulty) + len(boxes)} boxes were left out, the first at frame "
            f"{shown(faulty[0])}. Give each a frame index, and numbers for `x`, `y`, and a "
            "`width` and `height` above 0."
        )
    return sorted(boxes, key=lambda box: box.seconds)


def _take_each(frames: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Empty the map as it goes, so that a long video's boxes are not held twice."""
    for key in list(frames):
        listed = frames.pop(key) or []
        for written in listed if isinstance(listed, list) else [listed]:
            yield key, written


def _box(written: dict[str, Any], seconds: float, labels: dict[int, str]) -> PixelBox | None:
    x, y, width, height = (finite(written.get(key)) for key in _BOX_KEYS[:4])
    if x is None or y is None or width is None or height is None:
        return None
    label = written.get("labelId")
    label = as_text(labels.get(label, label) if isinstance(label, int) else label)
    instance = finite(written.get("instance"))
    try:
        return PixelBox(
            seconds,
            (x, y, x + width, y + height),
            label.strip() if isinstance(label, str) else "",
            None if instance is None else int(instance),
        )
    except ValueError:
        return None


def _position(box: PixelBox) -> int:
    return box.track // INSTANCES_PER_QUESTION if isinstance(box.track, int) else -1


def _numbered_by_question(boxes: list[PixelBox], first: Span | None, *, from_editor: bool) -> bool:
    """Return whether the thousands of `instance` name the owning question, as they do in ANCHOR.

    Vidat itself numbers objects 0, 1, 2. So small numbers alone mean the first question only if the
    record has none of the editor's marks and all those boxes lie in that question's segment.
    """
    if any(_position(box) > 0 for box in boxes):
        return True
    return not from_editor and all(
        _showing(box.seconds, [first]) for box in boxes if _position(box) == 0
    )


def _showing(seconds: float, segments: Sequence[Span | None]) -> list[int]:
    """Return the questions that show a moment.

    A shared boundary goes to the one that starts there.
    """
    inside = [n for n, span in enumerate(segments) if not span or span[0] <= seconds < span[1]]
    return inside or [n for n, span in enumerate(segments) if span and span[1] == seconds]


_Warn = Callable[[str], None]

_RECORD_KEYS = ("annotation", "config", "version", "videoID", "QAs")
_ANNOTATION_KEYS = ("video", "actionAnnotationList", "objectAnnotationListMap")
_VIDEO_KEYS = ("src", "fps", "width", "height")
# `description` repeats the question and answer; the last three only drive Vidat's display.
# `clock` is ours, for what we write.
QUESTION_KEYS = (
    *("question", "answer", "start", "end", "gemini_analysis", "clock"),
    *("description", "action", "object", "color"),
)
_SPAN_PREFIX = re.compile(r"\[(\d+(?:\.\d+)?) ?[-–] ?(\d+(?:\.\d+)?)\]\s*(?=\S)")


@dataclass(frozen=True)
class _Video:
    """What the two shapes have in common. The plain shape has no boxes."""

    path: str
    questions: list[Any]
    extra: dict[str, Any]
    frames: Any = None
    fps: Any = None
    config: Any = None
    size: Size | None = None


def _recognises(fields: dict[str, Any]) -> bool:
    # Many data sets have a `video_id`, so that alone says nothing.
    plain = has_any(fields, ("videoID",)) and has_any(fields, ("QAs",))
    return (plain or has_any(fields, ("annotation",))) and not has_any(
        fields, ("media", "question")
    )


def _read(source: SourceRecord) -> Iterator[Entry]:
    video = _video(source)
    if video is None:
        return
    if not video.questions:
        source.warn(f"{file_name(video.path)} has no questions. Add some, or remove the record.")
    # Each question reports on its own, so that a bad one does not cost the others.
    asked = [SourceRecord(_object(qa, QUESTION_KEYS, source), "", 0) for qa in video.questions]
    segments = [_segment(question) for question in asked]
    boxes = read_boxes(video.frames, video.fps, video.config, segments, source)
    record_refused = source.refused
    for index, question in enumerate(asked):
        item = None
        if isinstance(video.questions[index], dict):
            item = _item(question, video, segments[index], boxes[index])
        else:
            question.refuse(f"it is {shown(video.questions[index])}. Write an object: {{...}}.")
        for problem in question.problems:
            report = source.refuse if problem.severity == "error" else source.warn
            report(f"question {index + 1}: {problem.message}")
        if item and not record_refused:
            yield Entry(item, source.line, derived=True, size=video.size)


def _object(value: Any, known: tuple[str, ...], source: SourceRecord) -> dict[str, Any]:
    return respell(value, known, source) if isinstance(value, dict) else {}


def _video(source: SourceRecord) -> _Video | None:
    record = respell(source.fields, _RECORD_KEYS, source)
    annotation = _object(record.get("annotation"), _ANNOTATION_KEYS, source)
    video = _object(annotation.get("video"), _VIDEO_KEYS, source)
    if record.get("annotation") is not None:
        path, questions = video.get("src"), annotation.get("actionAnnotationList")
        path_key, questions_key = "annotation.video.src", "annotation.actionAnnotationList"
    elif "videoID" in record:
        path, questions = record["videoID"], record.get("QAs")
        path_key, questions_key = "videoID", "QAs"
    else:
        source.refuse(
            "the record has neither `annotation` nor `videoID`, so it is not ANCHOR's. "
            "Keep other formats in a file of their own."
        )
        return None
    if not isinstance(questions, list):
        found = "missing" if questions is None else shown(questions)
        source.refuse(f"`{questions_key}` is {found}. Write a list of questions.")
    if not isinstance(path, str) or is_blank(path):
        found = "missing" if path is None else shown(path)
        source.refuse(f"`{path_key}` is {found}. Write the video's path.")
    if not isinstance(questions, list) or not isinstance(path, str) or is_blank(path):
        return None
    width, height = (round(finite(video.get(side)) or 0) for side in ("width", "height"))
    return _Video(
        path.strip(),
        questions,
        extra={key: value for key, value in record.items() if key not in _RECORD_KEYS},
        frames=annotation.get("objectAnnotationListMap"),
        fps=video.get("fps"),
        config=record.get("config"),
        size=(width, height) if width > 0 and height > 0 else None,
    )


def _segment(question: SourceRecord) -> Span | None:
    written = question.fields.get("start"), question.fields.get("end")
    start, end = (finite(as_seconds(value)) for value in written)
    if start is not None and end is not None and 0 <= start < end:
        return start, end
    if not all(is_blank(value) for value in written):
        question.warn(
            f"`start` {shown(written[0])} and `end` {shown(written[1])} make no segment, so the "
            "whole video is shown. Give both in seconds, the end after the start."
        )
    return None


def _item(
    question: SourceRecord, video: _Video, segment: Span | None, boxes: list[PixelBox]
) -> Item | None:
    if is_blank(question.fields.get("question")):
        question.warn("it has no `question` and was skipped. Add one, or remove the entry.")
        return None
    texts = [_text(question, key) for key in ("question", "answer", "gemini_analysis")]
    wording, answer, trace = texts
    if wording is None or question.refused:
        return None
    own = {key: value for key, value in question.fields.items() if key not in QUESTION_KEYS}
    extra = video.extra | own
    fields = _question_and_answer(wording, answer, segment, question.warn)
    if fields["question"] != wording:
        extra["question"] = wording
    if fields["answer"] != answer:
        extra["answer"] = answer
    try:
        if trace and (steps := read_reference(trace, segment, question.warn)) is not None:
            fields |= {"reference": steps, "trace": question.fields["gemini_analysis"]}
        elif trace:
            extra["gemini_analysis"] = trace
        return Item(
            # From the source's own words, so that neither the media nor our reading changes it.
            id=derive_id(video.path, [file_name(video.path), segment, *texts]),
            media=video.path,
            segment=segment,
            clock="segment" if question.fields.get("clock") == "segment" else "media",
            pixel_boxes=tuple(boxes),
            labelled_by="model",
            extra=extra,
            **fields,
        )
    except ValidationError as error:
        for message in explain(error):
            question.refuse(message)
        return None


def _text(question: SourceRecord, key: str) -> str | None:
    value = question.fields.get(key)
    value = as_text(value) if key == "answer" else value
    if isinstance(value, str):
        return value.strip() or None
    if value is not None:
        question.refuse(f"`{key}` is {shown(value)}. Write text in double quotes.")
    return None


def _question_and_answer(
    wording: str, answer: str | None, segment: Span | None, warn: _Warn
) -> dict[str, Any]:
    answer = answer and _without_span(answer, segment)
    if choice := split_question(wording):
        named = options_named(answer, choice.options) if answer else []
        if len(named) == 1:
            return {"question": choice.question, "options": choice.options, "answer": named[0]}
        warn(
            "it seems to list options, but its answer names no single one, so it is asked as an "
            "open question. Give the answer as an option's letter or text."
        )
    elif answer and re.fullmatch(r"\(?[A-E]\)?\.?", answer):
        warn(
            f"its answer is {shown(answer)}, but no options could be read from it, so it is asked "
            'as an open question. If it has options, put each on a line: "A. ...", "B. ...".'
        )
    return {"question": wording, "answer": answer}


def _without_span(answer: str, segment: Span | None) -> str:
    """Drop a leading `[3.2-5.2]`, but not the range in an answer such as `[3-5] people`."""
    prefix = _SPAN_PREFIX.match(answer)
    if not prefix:
        return answer
    is_time = "." in prefix[1] and "." in prefix[2]
    if is_time or (float(prefix[1]), float(prefix[2])) == segment:
        return answer[prefix.end() :]
    return answer


READER = Reader(
    protocol="anchor", recognises=_recognises, read=_read, overshoots=True, reads_rows=False
)
