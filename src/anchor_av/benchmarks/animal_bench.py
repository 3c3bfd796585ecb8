"""Animal-Bench: 21 files of questions, whose names give the task and the source of the videos."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.base import NOT_RANKED, About, Benchmark, Breakdown, Source
from anchor_av.core.items import Item, Step
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.files.folders import FolderLayout
from anchor_av.formats.options import options_named
from anchor_av.formats.reader import Reader, derive_id
from anchor_av.formats.values import shown

_KEYS = (
    *("video", "question", "candidates", "answer"),
    *("start", "end", "accurate_start", "accurate_end"),
)
_VIDEO_SOURCES = {"ak": "Animal Kingdom", "lote": "LoTE-Animal", "mmnet": "MammalNet"}
TASKS = {
    "object_existence": "object existence",
    "object_recognition": "object recognition",
    "action_recognition": "action recognition",
    "action_sequence": "action sequence",
    "action_prediction": "action prediction",
    "action_localization": "action localization",
    "action_count": "action count",
    "object_count": "object count",
    "reasoning": "reasoning",
    "pm": "PM",
    "bm": "BM",
    "sa": "SA",
    "pd": "PD",
}
# MVBench has the same fields and five of the same file names, but only it has this file.
_MVBENCH_FILE = "moving_direction.json"


def _fits(fields: dict[str, Any]) -> bool:
    return has_all(fields, "video", "question", "candidates")


def _named(file: Path) -> tuple[str | None, str]:
    """Return the source of the videos, where the file's name gives one, and the rest of
    the name.
    """
    name = file.stem.casefold()
    prefix, _, rest = name.partition("_")
    return (_VIDEO_SOURCES[prefix], rest) if prefix in _VIDEO_SOURCES else (None, name)


def _owns(path: Path) -> bool:
    # By the name as well as the fields, which many other data sets share.
    files = _LAYOUT.files(path) if path.is_dir() else [path]
    ours = next((file for file in files if _named(file)[1] in TASKS), None)
    return bool(ours and _LAYOUT.holds(ours) and not ours.with_name(_MVBENCH_FILE).exists())


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    video, question = fields.text("video"), fields.text("question")
    options = fields.texts("candidates")
    if len(answers := options_named(fields.text("answer"), options)) != 1:
        listed = ", ".join(map(shown, options))
        raise fields.fault("answer", f"That is not one of the candidates ({listed}). Write one.")
    segment = fields.optional_span("start", "end")
    action = fields.optional_span("accurate_start", "accurate_end")
    video_source, name = _named(Path(record.source.file))
    tags: dict[str, Any] = {"benchmark": "Animal-Bench", "task": TASKS.get(name, name)}
    yield Item(
        id=derive_id(video, [video_source, name, video, segment, question, options]),
        media=video,
        segment=segment,
        # "At the beginning of the video" means of the part that is shown.
        clock="segment" if segment else "media",
        question=question,
        options=tuple(options),
        answer=answers[0],
        reference=(Step(cue="visual", spans=(action,)),) if action else (),
        group=video,
        tags=tags | ({"video_source": video_source} if video_source else {}),
        labelled_by="source",
        extra=fields.unused(),
    )


_LAYOUT = FolderLayout(("*.json", "data/*.json"), _fits)
_FILES = (
    "AK_action_recognition AK_bm AK_object_recognition AK_pd AK_pm AK_sa LoTE_bm LoTE_sa "
    "action_count action_localization action_prediction action_sequence mmnet_action_recognition "
    "mmnet_bm mmnet_object_recognition mmnet_pd mmnet_pm mmnet_sa object_count object_existence "
    "reasoning"
)
_READER = Reader(
    "answer", lambda _: False, reading(_items), overshoots=True, owns=_owns, sources=_LAYOUT.sources
)


BENCHMARK = Benchmark(
    name="animal-bench",
    title="Animal-Bench",
    reader=_READER,
    tables=[
        Breakdown(
            "task",
            headings=list(TASKS.values()),
            column_mean="Task mean",
            note="Overall counts each question alike, and Task mean each task that is in the run. "
            + NOT_RANKED,
        )
    ],
    source=Source(
        github="PRIS-CV/Animal-Bench@7fdd91dadcc81f4916d67c78aeb8948e9f3bd926",
        files=[f"data/{name}.json" for name in _FILES.split()],
        advice="github.com/PRIS-CV/Animal-Bench says which data sets the videos are from.",
    ),
    about=About(
        "Animals and their behaviour", "None", "13 tasks", "Not established", "Five real records"
    ),
)
