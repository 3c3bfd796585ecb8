"""JointAVBench's fifteen tasks (Chao et al., ICLR 2026), and how its paper classes them."""

import re
from dataclasses import dataclass
from typing import Literal

Dimension = Literal["temporal", "spatial", "emotion", "plot", "long-form"]
AudioType = Literal["speech", "vocal traits", "sound event", "music"]
SceneSpan = Literal["single", "multi", "full"]

# The tags of an item: its task's code, the scenes in its segment as the data gives them or as they
# were detected, and whether the question is one of those reported as withdrawn.
TASK_TAG = "task"
SCENES_TAG = "scenes"
DETECTED_SCENES_TAG = "detected_scenes"
DEPRECATED_TAG = "deprecated"


@dataclass(frozen=True)
class JointTask:
    code: str
    # As in the authors' question ids. They abandoned 3 and 14.
    number: int
    name: str
    dimension: Dimension
    span: SceneSpan
    audio: tuple[AudioType, ...]


_SPE: tuple[AudioType, ...] = ("speech",)
_VOT: tuple[AudioType, ...] = ("vocal traits",)
_SEV: tuple[AudioType, ...] = ("sound event",)
_MUS: tuple[AudioType, ...] = ("music",)
_ALL = _SPE + _VOT + _SEV + _MUS
JOINT_TASKS = (
    JointTask("STL", 1, "Speech-based Timepoint Localization", "temporal", "single", _SPE),
    JointTask("SPL", 2, "Speaker Spatial Localization", "spatial", "single", _VOT),
    JointTask("SOOG", 4, "Sounding Object Grounding", "spatial", "single", _SEV),
    JointTask("SOER", 5, "Sound Event Recognition", "spatial", "single", _SEV),
    JointTask("SPER", 6, "Speaker Emotion Recognition", "emotion", "single", _VOT),
    JointTask("MPTI", 7, "Musical Tone Inference", "emotion", "single", _MUS),
    JointTask("VSSR", 8, "Vision-Speech Sequence Recognition", "temporal", "single", _SPE),
    JointTask("CSA", 9, "Cross-scene Association", "long-form", "multi", _SPE),
    # Plot in the paper; the authors' scoring code has it as temporal.
    JointTask("MPO", 10, "Multi-plot Ordering", "plot", "multi", _SPE + _VOT),
    JointTask("PTG", 11, "Plot Temporal Grounding", "temporal", "multi", _SPE),
    JointTask("AFA", 12, "Audio Function Analysis", "plot", "multi", _SEV + _MUS),
    JointTask("PDP", 13, "Plot Development Prediction", "plot", "multi", _SPE),
    JointTask("AVDM", 15, "Audio-Visual Detail Memory", "long-form", "full", _ALL),
    JointTask("MESI", 16, "Musical Emotion Shift Inference", "emotion", "full", _MUS),
    JointTask("CRI", 17, "Character Relationship Inference", "plot", "full", _SPE),
)

_NOT_SPELLING = re.compile(r"[\s_-]+")


def _plain(name: object) -> str:
    return _NOT_SPELLING.sub("", str(name)).casefold().removesuffix(".0")


_BY_NAME = {
    _plain(name): task
    for task in JOINT_TASKS
    for name in (task.code, task.name, task.number, f"task{task.number}")
}


def find_task(name: object) -> JointTask | None:
    """Return the task for `STL`, `task1`, `1` or its full name, in any letter case."""
    return _BY_NAME.get(_plain(name))
