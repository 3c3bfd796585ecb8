"""Video-MME: the Parquet file, and VLMEvalKit's TSV of it."""

from collections.abc import Iterator
from typing import Any

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, options_on_lines, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.keys import has_any
from anchor_av.formats.options import Choice, without_letters
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Reader, derive_id

_TAGS = ("domain", "sub_category", "task_type")
# Not `videoID`, which is the YouTube id: respelling would take `video_id`, a serial number, for it.
_KEYS = ("video", "question_id", "question", "options", "candidates", "answer", "duration", *_TAGS)
_DURATIONS = ("short", "medium", "long")


def _recognises(fields: dict[str, Any]) -> bool:
    named = has_any(fields, ("videoID", "video"))
    return named and has_all(fields, "question", "duration", *_TAGS)


def _choice(fields: Fields) -> Choice:
    key = next((key for key in ("options", "candidates") if fields.has(key)), None)
    if key is None:
        return options_on_lines(fields.text("question"))
    options = fields.texts(key)
    return Choice(fields.text("question"), tuple(without_letters(options) or options))


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    key = next((key for key in record.source.fields if key.strip().lower() == "videoid"), "video")
    video, choice = fields.text(key), _choice(fields)
    if (duration := fields.text("duration").lower()) not in _DURATIONS:
        raise fields.fault("duration", f"Write one of {', '.join(_DURATIONS)}.")
    name = fields.optional_text("question_id")
    yield Item(
        id=f"video-mme-{name or derive_id(video, [video, choice.question, choice.options])}",
        media=video,
        question=choice.question,
        options=choice.options,
        answer=fields.lettered_answer("answer", choice.options),
        group=video,
        tags={"benchmark": "Video-MME", "duration": duration, **fields.tags(*_TAGS)},
        labelled_by="source",
        extra=Pending(subtitles=video).added_to(fields.unused()),
    )


_LAYOUT = FolderLayout(("videomme/*.parquet", "test-*.parquet", "Video-MME.tsv"), _recognises)
_READER = Reader("answer", _recognises, reading(_items), owns=_LAYOUT.owns, sources=_LAYOUT.sources)


BENCHMARK = Benchmark(
    name="video-mme",
    title="Video-MME",
    reader=_READER,
    tables=[
        Breakdown(
            "duration",
            headings=_DURATIONS,
            note="The paper's two settings are Sound `none` (without subtitles) and `subtitles`. "
            + NOT_RANKED,
        )
    ],
    source=Source(hub="lmms-lab/Video-MME", files=["videomme/*.parquet"]),
    about=About(
        "Videos of every length",
        "None",
        "2,700 questions",
        "Its own terms",
        "Never checked against a real record",
    ),
)
