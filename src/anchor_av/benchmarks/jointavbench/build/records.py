"""The records that pass from stage to stage, and how each task is written and checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from anchor_av.benchmarks.jointavbench.tasks import AudioType, JointTask
from anchor_av.core.items import Item, Line, Record, Step
from anchor_av.core.spans import Span
from anchor_av.media.scenes import SHORTEST_SCENE_SECONDS
from anchor_av.parsing.options import normalise
from anchor_av.scoring.grounding import quote_match

# The numbers of the first and the last of some consecutive scenes, from 0, both included.
Run = tuple[int, int]
Sense = Literal["picture", "sound"]
# A transcriber's times are about this far off.
_EDGE_SECONDS = 0.3


class QuestionOptions(Record):
    """The settings of a build, besides its models."""

    min_scene_seconds: float = Field(SHORTEST_SCENE_SECONDS, ge=0.1)
    max_scene_seconds: float = Field(60.0, ge=2)
    merge_similarity: float = Field(0.7, ge=0, le=1)
    per_task: int | None = Field(None, ge=1)
    max_prompt_tokens: int = Field(30_000, ge=1)
    seed: int = 0


class Utterance(Line):
    """A line of the transcript, and how it is said."""

    emotion: str
    speaker: str


class Scene(Record):
    """A line of `captions.jsonl`. A caption is None if nothing listened, and empty if absent."""

    version: Literal[1] = 1
    video: str
    media: str
    number: int
    scenes_in_video: int
    start: float
    end: float
    # The cuts within it, between shots that were merged.
    cuts: tuple[float, ...] = ()
    visual: str = ""
    speech: tuple[Line, ...] = ()
    vocal_traits: tuple[Utterance, ...] | None = None
    # The one description that the next two were separated from.
    sounds: str | None = None
    sound_event: str | None = None
    music: str | None = None
    # The senses of which the provider blocked a caption.
    blocked: tuple[Sense, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.video}_scene{self.number}"

    def has(self, kind: AudioType, clip: Span) -> bool:
        # Speech that the clip cuts does not count.
        if kind in ("speech", "vocal traits"):
            lines = self.speech if kind == "speech" else self.vocal_traits or ()
            return not all(is_cut(line, clip) for line in lines)
        return bool(self.music if kind == "music" else self.sound_event)


class Film(Record):
    id: str
    media: str
    scenes: tuple[Scene, ...] = ()

    @property
    def whole(self) -> Run:
        return 0, self.scenes[0].scenes_in_video - 1

    def within(self, run: Run) -> list[Scene]:
        return [scene for scene in self.scenes if run[0] <= scene.number <= run[1]]

    def span(self, run: Run) -> Span:
        scenes = self.within(run)
        return scenes[0].start, scenes[-1].end


class Brief(Record):
    """One task on one run of scenes: what the writer is asked for in one request."""

    id: str
    film: Film = Field(exclude=True)
    task: JointTask = Field(exclude=True)
    run: Run

    @property
    def scenes(self) -> list[Scene]:
        return self.film.within(self.run)

    @property
    def lines(self) -> list[Line]:
        return [line for scene in self.scenes for line in scene.speech]


class QuestionDraft(Brief):
    """A question on its way. `run` is what will be shown, once its interval is known."""

    question: str
    answer: str
    explanation: str
    synopsis: str = ""
    # What an ordering question lists, in the order in which it happens.
    events: tuple[str, ...] = ()
    # The scenes that are the answer, or in which a prediction comes true.
    target: Run | None = None
    distractors: tuple[str, ...] = ()
    evidence: tuple[Step, ...] = ()


class Candidate(Record):
    """A finished item, with the draft that has its captions."""

    item: Item
    draft: QuestionDraft = Field(exclude=True)

    @property
    def id(self) -> str:
        return self.item.id


def is_cut(line: Line, clip: Span) -> bool:
    return line.start < clip[0] - _EDGE_SECONDS or line.end > clip[1] + _EDGE_SECONDS


def count(run: Run) -> int:
    return run[1] - run[0] + 1


# How each of the fifteen tasks is written and checked. What a task is given is in `tasks.py`, and
# its wording in the prompt `questions-tasks`.

GENERAL_CHECKS = ("Modality", "Format", "Content", "Speculation")
# The paper's numbers: pairs from one request on a whole film, and lines for a story to have.
PAIRS_PER_FILM = 4
_STORY_LINES = 9


@dataclass(frozen=True)
class TaskRules:
    # What the answer is: words, an order of three events, a range of scenes, or what comes next.
    answer: Literal["text", "order", "range", "next"] = "text"
    # Each is a block of the prompt `questions-fields`.
    checks: tuple[str, ...] = ()
    fewest_lines: int = 0
    fewest_sentences: int = 0
    rewording: Literal["", "no tone", "rest of the clip"] = ""


RULES = {
    "STL": TaskRules(),
    "SPL": TaskRules(checks=("Position", "Voice"), rewording="no tone"),
    "SOOG": TaskRules(checks=("Ambiguity", "Source")),
    "SOER": TaskRules(checks=("Ambiguity", "Source")),
    "SPER": TaskRules(checks=("Voice",)),
    "MPTI": TaskRules(checks=("Mood",)),
    "VSSR": TaskRules("order", checks=("Sequence",), fewest_sentences=4),
    "CSA": TaskRules(fewest_lines=_STORY_LINES, rewording="rest of the clip"),
    "MPO": TaskRules("order", fewest_lines=_STORY_LINES),
    "PTG": TaskRules("range", fewest_lines=_STORY_LINES),
    "AFA": TaskRules(),
    "PDP": TaskRules("next", fewest_lines=_STORY_LINES),
    "AVDM": TaskRules(),
    "MESI": TaskRules(checks=("Mood",)),
    "CRI": TaskRules(),
}


QUOTED = re.compile(r"[\"“]([^\"“”]+)[\"”]")
_SAME_LINE = 0.7


def plain(text: str) -> str:
    """Return what is left to compare without letter case and punctuation."""
    return " ".join(re.findall(r"\w+", normalise(text).casefold()))


def line_with(words: str, lines: Sequence[Line]) -> Line | None:
    """Return the line that has the most of these words, the earliest among equals, if it has
    enough.
    """
    best = max(lines, key=lambda line: quote_match(words, line.text), default=None)
    return best if best and quote_match(words, best.text) >= _SAME_LINE else None


def quoted_lines(text: str, lines: Sequence[Line]) -> list[Line]:
    found = (line_with(words, lines) for words in QUOTED.findall(text))
    return list(dict.fromkeys(line for line in found if line))


def heard(line: Line, segment: Span) -> Step:
    span = max(line.start, segment[0]), min(line.end, segment[1])
    return Step(cue="audio", spans=(span,), quote=line.text)
