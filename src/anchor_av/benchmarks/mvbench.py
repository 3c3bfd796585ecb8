"""MVBench (Li et al., CVPR 2024): twenty tasks that no single frame can solve."""

from collections.abc import Iterator
from pathlib import Path

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    UNCHECKED,
    accuracy_table,
    has_keys,
    protocol,
    question,
)
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, reading
from anchor_av.formats.files.folders import each_file, listed
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable
from anchor_av.formats.reader import Reader, derive_id

_KEYS = ("video", "question", "candidates", "answer", "start", "end")
_STAR, _CLEVRER, _PERCEPTION = (
    "star/Charades_v1_480",
    "clevrer/video_validation",
    "perception/videos",
)
# Each task's file, with its heading and the folder of its videos.
_TASKS = {
    "action_sequence": ("AS", _STAR),
    "action_prediction": ("AP", _STAR),
    "action_antonym": ("AA", "ssv2_video"),
    "fine_grained_action": ("FA", "Moments_in_Time_Raw/videos"),
    "unexpected_action": ("UA", "FunQA_test/test"),
    "object_existence": ("OE", _CLEVRER),
    "object_interaction": ("OI", _STAR),
    "object_shuffle": ("OS", _PERCEPTION),
    "moving_direction": ("MD", _CLEVRER),
    "action_localization": ("AL", "sta/sta_video"),
    "scene_transition": ("ST", "scene_qa/video"),
    "action_count": ("AC", _PERCEPTION),
    "moving_count": ("MC", _CLEVRER),
    "moving_attribute": ("MA", _CLEVRER),
    "state_change": ("SC", _PERCEPTION),
    "fine_grained_pose": ("FP", "nturgbd"),
    "character_order": ("CO", _PERCEPTION),
    "egocentric_navigation": ("EN", "vlnqa"),
    "episodic_reasoning": ("ER", "tvqa/frames_fps3_hq"),
    "counterfactual_inference": ("CI", _CLEVRER),
}


def _files(path: Path) -> list[Path]:
    files = [*listed(path, "*.json"), *listed(path, "json/*.json")] if path.is_dir() else [path]
    return [file for file in files if file.stem in _TASKS]


def _owns(path: Path) -> bool:
    # Animal-Bench has five of these file names, and the same keys.
    shared = {
        "action_count",
        "action_localization",
        "action_prediction",
        "action_sequence",
        "object_existence",
    }
    folder = path if path.is_dir() else path.parent
    telling = [file for file in _files(folder) if file.stem not in shared] if _files(path) else []
    return any(has_keys(file, ".json", *_KEYS[:4]) for file in telling)


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    if not _files(path):
        raise unusable(path, "a task is known by its file's name, such as action_count.json.")
    return each_file(_files(path), problems, read_records)


def _items(record: RecordFields) -> Iterator[Item]:
    fields, task = Fields(record.source.fields, _KEYS), Path(record.source.file).stem
    (heading, folder), segment = _TASKS[task], fields.optional_span("start", "end")
    video, asked, options = (
        fields.text("video"),
        fields.text("question"),
        fields.texts("candidates"),
    )
    yield question(
        "MVBench",
        f"mvbench-{derive_id(video, [task, video, asked, options, segment])}",
        f"{folder}/{video}",
        asked,
        options=options,
        answer=fields.text("answer"),
        segment=segment,
        tags={"task": heading},
    )


_HEADINGS = [heading for heading, _ in _TASKS.values()]
_NOTE = "Avg is the mean of the tasks that are in the run."
BENCHMARK = Benchmark(
    name="mvbench",
    title="MVBench",
    reader=Reader(
        "", lambda _: False, reading(_items), overshoots=True, owns=_owns, sources=_sources
    ),
    protocols=[
        protocol(
            "mvbench",
            "16 frames and no sound, as in the authors' script.",
            frames=16,
            audio="none",
            strata="task",
        )
    ],
    tables=[accuracy_table("task", headings=_HEADINGS, overall="", column_mean="Avg", note=_NOTE)],
    headline=("mvbench", "Avg"),
    source=Source(
        hub="OpenGVLab/MVBench",
        files=["json/*.json"],
        media=["video/*"],
        advice="Its authors cannot host the videos of FP, which are NTU RGB+D's, and "
        "those of ER are folders of frames, to be joined into FOLDER.mp4 at 3 a second.",
    ),
    about=About("Change over time", "None", "4,000 questions", "Not established; gated", UNCHECKED),
)
