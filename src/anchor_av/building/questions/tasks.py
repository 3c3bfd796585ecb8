"""How each of the fifteen tasks is written and checked.

What a task is given is in `core.joint_tasks`, and its wording in the prompt `questions-tasks`.
"""

from dataclasses import dataclass
from typing import Literal

GENERAL_CHECKS = ("Modality", "Format", "Content", "Speculation")
# The paper's numbers: pairs from one request on a whole film, and lines for a story to have.
PAIRS_PER_FILM = 4
_STORY_LINES = 9


@dataclass(frozen=True)
class Rules:
    # What the answer is: words, an order of three events, a range of scenes, or what comes next.
    answer: Literal["text", "order", "range", "next"] = "text"
    # Each is a block of the prompt `questions-fields`.
    checks: tuple[str, ...] = ()
    fewest_lines: int = 0
    fewest_sentences: int = 0
    rewording: Literal["", "no tone", "rest of the clip"] = ""


RULES = {
    "STL": Rules(),
    "SPL": Rules(checks=("Position", "Voice"), rewording="no tone"),
    "SOOG": Rules(checks=("Ambiguity", "Source")),
    "SOER": Rules(checks=("Ambiguity", "Source")),
    "SPER": Rules(checks=("Voice",)),
    "MPTI": Rules(checks=("Mood",)),
    "VSSR": Rules("order", checks=("Sequence",), fewest_sentences=4),
    "CSA": Rules(fewest_lines=_STORY_LINES, rewording="rest of the clip"),
    "MPO": Rules("order", fewest_lines=_STORY_LINES),
    "PTG": Rules("range", fewest_lines=_STORY_LINES),
    "AFA": Rules(),
    "PDP": Rules("next", fewest_lines=_STORY_LINES),
    "AVDM": Rules(),
    "MESI": Rules(checks=("Mood",)),
    "CRI": Rules(),
}
