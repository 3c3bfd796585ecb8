"""JointAVBench's protocol (Chao et al., ICLR 2026): the letter of one option, from one segment."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from anchor_av.benchmarks.jointavbench.tasks import (
    DETECTED_SCENES_TAG,
    SCENES_TAG,
    TASK_TAG,
    find_task,
)
from anchor_av.core.items import Item, TagValue
from anchor_av.core.spans import Span
from anchor_av.running.protocols import ANSWER


def _scene_count(item: Item, digest: str, window: Span) -> Mapping[str, TagValue]:
    """Only where a table uses it, since every frame of the file has to be decoded."""
    task = find_task(item.tags.get(TASK_TAG))
    if task is None or task.span != "multi" or SCENES_TAG in item.tags:
        return {}
    from anchor_av.media.scenes import count_scenes, scene_cuts  # Loads the decoder.

    return {DETECTED_SCENES_TAG: count_scenes(scene_cuts(Path(item.media), digest), window)}


JOINTAVBENCH = replace(
    ANSWER,
    name="jointavbench",
    prompt="jointavbench",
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
