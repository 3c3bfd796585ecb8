"""`jointavbench.json`, in both releases: times in whole films, or a clip cut for each question."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Item, Line, TagValue
from anchor_av.core.joint_tasks import DEPRECATED_TAG, SCENES_TAG, TASK_TAG, JointTask
from anchor_av.core.spans import Span
from anchor_av.formats.explain import explain
from anchor_av.formats.files.records import Source, read_records
from anchor_av.formats.files.shards import data_files
from anchor_av.formats.jointavbench import fields
from anchor_av.formats.jointavbench.captions import Captions
from anchor_av.formats.jointavbench.subtitles import Subtitles
from anchor_av.formats.keys import has_any, respell, spelling_of
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.sources.folders import first_records
from anchor_av.formats.values import as_text

_USED = (
    *("qid", "video_name", "task", "question", "options"),
    *("correct_answer", "answer_label", "clip_path"),
)
_KEYS = (*_USED, "segment_timestamp", "segment_id", "explanation", "video_url")
_TELLTALE = re.compile(rb"correct.?answer|answer.?label", re.IGNORECASE)
_BYTES_TO_DETECT = 1 << 16
# As one third-party loader lists them. The published figures include them.
_DEPRECATED = frozenset(
    {
        *("TKGeXyYiLBo_task1_0", "z9ncrJM4gd4_task1_0", "STU9x7OxUy4_task2_4"),
        *("T21p-RHFT3U_task2_1", "STU9x7OxUy4_task4_4", "TKGeXyYiLBo_task4_2"),
        *("StCB7h6PjFw_task5_1", "T21p-RHFT3U_task5_0", "Rfos56t9HB4_task9_2"),
    }
)


@dataclass(frozen=True, slots=True)
class _Question(Source):
    """A record, with the files that lie beside its own."""

    subtitles: Subtitles = field(kw_only=True)
    captions: Captions = field(kw_only=True)


def _file(path: Path) -> Path:
    """The folder as it is downloaded stands for its questions."""
    inside = path / "jointavbench.json"
    return inside if inside.is_file() else path


def _owns(path: Path) -> bool:
    try:
        file = data_files(_file(path))[0]
        # A pipe can be read only once.
        if not file.is_file() or _is_other_json(file):
            return False
        return any(map(_is_question, first_records(_file(path))))
    except (OSError, DataError):
        return False


def _is_other_json(path: Path) -> bool:
    """Its records can be huge, so none is parsed without a sign that it is worth it."""
    with path.open("rb") as file:
        head = file.read(_BYTES_TO_DETECT).replace(b"\0", b"")
    return "json" in path.suffix.lower() and not _TELLTALE.search(head)


def _is_question(record: dict[str, Any]) -> bool:
    """Other tables have a `qid` or a `video_name` too, but not these times or ids."""
    qid = record.get(spelling_of("qid", tuple(record)))
    timed = has_any(record, ("segment_timestamp",)) and has_any(record, ("video_name",))
    answered = has_any(record, ("correct_answer", "answer_label"))
    return answered and (timed or fields.is_qid(qid)) and not has_any(record, ("media",))


def _sources(path: Path, problems: list[Problem]) -> Iterator[Source]:
    folder = path if path.is_dir() else path.parent
    subtitles, captions = Subtitles(folder), Captions(folder)
    faults = [fault for fault in (subtitles.fault, captions.fault) if fault]
    for source in read_records(_file(path), problems):
        # Told once, and at a question, since a run tells only the warnings of what it asks.
        while faults:
            source.warn(faults.pop(0))
        record = respell(source.fields, _KEYS, source)
        place = source.file, source.line, source.problems, source.is_row
        yield _Question(record, *place, subtitles=subtitles, captions=captions)


def _stated_id(source: Source) -> str | None:
    qid = as_text(source.fields.get("qid"))
    return qid.strip() if isinstance(qid, str) else None


def _read(source: Source) -> Iterator[Entry]:
    assert isinstance(source, _Question)
    qid, clip, question = (fields.text_of(source, key) for key in ("qid", "clip_path", "question"))
    film, task = fields.film_of(source, qid), fields.task_of(source, qid)
    whole_film = task is not None and task.span == "full"
    segment = fields.segment_of(source, needed=not clip and not whole_film)
    choice = fields.choice_of(source)
    if not question and not source.refused:
        source.refuse("`question` is missing. Add it.")
    if source.refused or not (film and task and question and choice):
        return
    # What a clip was cut from is kept, though no longer used.
    used = _USED if clip else (*_USED, "segment_timestamp")
    stretch = segment or ((0.0, math.inf) if whole_film else None)
    try:
        item = Item(
            id=qid or derive_id(film, [film, segment, question, *choice]),
            media=clip or film,
            segment=None if clip else segment,
            question=question,
            options=choice[0],
            answer=choice[1],
            clock="segment",
            subtitles=_lines(source, film, task, stretch, cut=bool(clip)),
            group=film,
            tags=_tags(source, qid, film, task, segment),
            labelled_by="source",
            extra={key: value for key, value in source.fields.items() if key not in used},
        )
    except ValidationError as error:
        for message in explain(error):
            source.refuse(message)
        return
    yield Entry(item, source.line, derived=qid is None)


def _lines(
    source: _Question, film: str, task: JointTask, stretch: Span | None, *, cut: bool
) -> tuple[Line, ...]:
    """What is said in the stretch, and the captions of the sounds that the task is about."""
    script = source.subtitles.of(film)
    if script.fault:
        source.warn(script.fault)
    if stretch is None:
        if script.lines:
            source.warn("without `segment_timestamp`, the clip has no subtitles. Add it.")
        return ()
    lines = [*source.captions.lines(film, stretch, task.audio), *script.lines]
    placed = _placed(lines, stretch, origin=stretch[0] if cut else 0.0)
    return tuple(sorted(placed, key=lambda line: line.start))


def _placed(lines: Iterable[Line], stretch: Span, origin: float) -> Iterator[Line]:
    for line in lines:
        if line.start < stretch[1] and line.end > stretch[0]:
            start, end = max(line.start, stretch[0]), min(line.end, stretch[1])
            yield Line(start=round(start - origin, 6), end=round(end - origin, 6), text=line.text)


def _tags(
    source: _Question, qid: str | None, film: str, task: JointTask, segment: Span | None
) -> dict[str, TagValue | list[TagValue]]:
    tags: dict[str, TagValue | list[TagValue]] = {TASK_TAG: task.code}
    if task.span == "multi":
        given = fields.scenes_of(source)
        if scenes := given or (segment and source.captions.scene_count(film, segment)):
            tags[SCENES_TAG] = scenes
    if qid in _DEPRECATED:
        tags[DEPRECATED_TAG] = True
        source.warn(
            f"{qid} is reported to be deprecated. It is kept, as in the published figures, and "
            f"tagged `{DEPRECATED_TAG}`. Remove the record to leave it out."
        )
    return tags


# A record alone is not enough to read one, so the format is told by its file.
READER = Reader(
    protocol="jointavbench",
    recognises=lambda _: False,
    read=_read,
    stated_id=_stated_id,
    owns=_owns,
    sources=_sources,
)
