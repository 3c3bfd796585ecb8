"""JointAVBench (Chao et al., ICLR 2026): the letter of one option, from one segment."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchor_av.benchmarks.base import About, Benchmark, Source, TableSpec
from anchor_av.benchmarks.jointavbench.reader import READER
from anchor_av.benchmarks.jointavbench.tasks import (
    DETECTED_SCENES_TAG,
    SCENES_TAG,
    TASK_TAG,
    find_task,
)
from anchor_av.core.items import Item, TagValue
from anchor_av.core.protocol import Protocol
from anchor_av.core.spans import Span
from anchor_av.running.protocols import ANSWER

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table

_HERE = Path(__file__).parent


def _scene_count(item: Item, digest: str, window: Span) -> Mapping[str, TagValue]:
    """Count scenes only where a table uses them, since every frame has to be decoded."""
    task = find_task(item.tags.get(TASK_TAG))
    if task is None or task.span != "multi" or SCENES_TAG in item.tags:
        return {}
    from anchor_av.media.scenes import count_scenes, scene_cuts  # Loads the decoder.

    return {DETECTED_SCENES_TAG: count_scenes(scene_cuts(Path(item.media), digest), window)}


PROTOCOL = replace(
    ANSWER,
    name="jointavbench",
    prompt=_HERE / "prompts" / "jointavbench.txt",
    note=(
        "JointAVBench's multiple choice, on one segment whose clock starts at zero. Unlike the "
        "published set-up, the prompt is our own wording, frames carry their times, every model "
        "has the same limit on frames and the same order of options, and the letter is read by "
        "our own rules. These figures cannot be ranked against published ones."
    ),
    shuffles_options=True,
    clock="segment",
    strata=TASK_TAG,
    tags_from_media=_scene_count,
)


class _Tables(TableSpec):
    def build(self, title: str, results: Results) -> Iterable[Table]:
        from anchor_av.benchmarks.jointavbench.tables import jointavbench_tables

        return jointavbench_tables(results)

    def covers(self, item: Item, protocol: Protocol) -> Collection[str]:
        known = protocol.name == PROTOCOL.name and find_task(item.tags.get(TASK_TAG))
        return (TASK_TAG, SCENES_TAG, DETECTED_SCENES_TAG) if known else ()


BENCHMARK = Benchmark(
    name="jointavbench",
    title="JointAVBench",
    reader=READER,
    protocols=[PROTOCOL],
    tables=[_Tables()],
    published=_HERE / "published.toml",
    source=Source(
        hub="JointAVBench/JointAVBench",
        files=["jointavbench.json", "video_annotations.json", "subtitle.zip"],
    ),
    about=About(
        "Films, by sound and picture together",
        "Segments",
        "2,853 questions",
        "CC BY-NC-SA 4.0",
        "A few real records",
    ),
)
