"""What passes from stage to stage: films, scenes, briefs for the writer, and drafts."""

from typing import Literal

from pydantic import Field

from anchor_av.core.items import Item, Line, Record, Step
from anchor_av.core.joint_tasks import AudioType, JointTask
from anchor_av.core.spans import Span
from anchor_av.media.scenes import SHORTEST_SCENE_SECONDS

# The numbers of the first and the last of some consecutive scenes, from 0, both included.
Run = tuple[int, int]
Sense = Literal["picture", "sound"]
# A transcriber's times are about this far off.
_EDGE_SECONDS = 0.3


class Recipe(Record):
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
        """Speech that the clip cuts does not count."""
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


class Draft(Brief):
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
    draft: Draft = Field(exclude=True)

    @property
    def id(self) -> str:
        return self.item.id


def is_cut(line: Line, clip: Span) -> bool:
    return line.start < clip[0] - _EDGE_SECONDS or line.end > clip[1] + _EDGE_SECONDS


def count(run: Run) -> int:
    return run[1] - run[0] + 1
