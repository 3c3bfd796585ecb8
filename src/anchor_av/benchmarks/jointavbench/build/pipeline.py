"""Run the stages in their order, and propose a state in which to review each question."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from anchor_av.benchmarks.jointavbench.build import checks, writing
from anchor_av.benchmarks.jointavbench.build.captions import (
    Captioner,
    Copies,
    find_scenes,
    or_gap,
    separate,
)
from anchor_av.benchmarks.jointavbench.build.checks import find_interval
from anchor_av.benchmarks.jointavbench.build.finishing import add_distractors, finish
from anchor_av.benchmarks.jointavbench.build.records import (
    Candidate,
    Film,
    QuestionDraft,
    QuestionOptions,
    Scene,
)
from anchor_av.benchmarks.jointavbench.build.roles import RoleClient
from anchor_av.benchmarks.jointavbench.tasks import TASK_TAG, JointTask
from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import FailedError, In, Out, Pipeline, RejectedError
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item
from anchor_av.core.modality import NEEDS_TAG
from anchor_av.core.settings import Settings
from anchor_av.core.verification import ACCEPTED, DISCARDED, PENDING, in_state
from anchor_av.models.base import Model

# The state that a question is proposed for review in. No person has seen it yet.

_BY_NEEDS = {
    "joint": (ACCEPTED, "The screening model solves it with picture and sound, and with no less"),
    "unsolved": (PENDING, "The screening model does not solve it: it may be hard, or wrong"),
    "visual": (DISCARDED, "The picture alone solves it"),
    "audio": (DISCARDED, "The sound alone solves it"),
    "either": (DISCARDED, "Either the picture or the sound solves it"),
    "guessable": (DISCARDED, "It is solved with no media"),
}


def state_by_needs(item: Item) -> tuple[str, str]:
    """Return the state of an item that has had the modality test, and the reason."""
    return _BY_NEEDS[str(item.tags[NEEDS_TAG])]


@dataclass(frozen=True)
class Roles:
    visual: Model
    transcriber: Model
    # None if no model hears.
    audio: Model | None
    writer: Model
    checker: Model
    screener: Screener


class QuestionStages:
    """`tally` counts by task: requests `asked`, questions `written`, and those in each state."""

    def __init__(self, pipeline: Pipeline, roles: Roles, options: QuestionOptions) -> None:
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)
        # How many scenes have a blocked caption.
        self.gaps = 0
        self._pipeline = pipeline
        self._roles = roles
        self._options = options
        self._discards: dict[str, Item] = {}

    def captions(self, films: Iterable[Film], settings: Settings) -> Iterator[Scene]:
        pipeline, roles, copies = self._pipeline, self._roles, Copies()
        captioner = Captioner(pipeline, roles.transcriber, settings)

        def cut(film: Film) -> Film:
            return find_scenes(copies(film), self._options, pipeline.media_reader)

        films = pipeline.stage("Find scenes (videos)", None, films, cut)
        films = pipeline.stage(
            "Transcribe (videos)", roles.transcriber, films, captioner.transcribe
        )
        scenes: Iterator[Scene] = (scene for film in films for scene in film.scenes)
        watch = partial(or_gap, "picture", captioner.watch)
        scenes = self._by(roles.visual, "Caption the picture (scenes)", scenes, watch)
        if roles.audio:
            listen, divide = (partial(or_gap, "sound", w) for w in (captioner.listen, separate))
            scenes = self._by(roles.audio, "Caption the sound (scenes)", scenes, listen)
            scenes = self._by(roles.writer, "Separate music (scenes)", scenes, divide)
        return map(self._noting_gap, scenes)

    def rehearse(self, films: Iterable[Film], settings: Settings) -> int:
        """Make a dry run's requests for transcripts and captions, and count the scenes."""
        pipeline, roles, copies, count = self._pipeline, self._roles, Copies(), 0
        captioner = Captioner(pipeline, roles.transcriber, settings)

        def cut(film: Film) -> Film:
            return find_scenes(copies(film), self._options, pipeline.media_reader)

        for film in pipeline.stage("Find scenes (videos)", None, films, cut):
            scenes = film.scenes
            with suppress(FailedError):
                scenes = captioner.transcribe(film).scenes
            count += len(scenes)
            for model, work in ((roles.visual, captioner.watch), (roles.audio, captioner.listen)):
                for scene in scenes:
                    with suppress(FailedError, RejectedError, MediaError):
                        if model:
                            work(RoleClient(pipeline, model, self._options), scene)
        return count

    def drafts(
        self, scenes: Iterable[Scene], tasks: Sequence[JointTask], synopses: Path | None
    ) -> Iterator[QuestionDraft]:
        options = self._options
        films = (
            Film(id=video, media=media, scenes=tuple(own))
            for (video, media), own in groupby(scenes, lambda scene: (scene.video, scene.media))
        )
        briefs = (brief for film in films for brief in writing.briefs(film, tasks, options))
        require = partial(writing.require_captions, options=options)
        usable = self._pipeline.stage("Match tasks to captions (requests)", None, briefs, require)
        write = partial(writing.write, synopses=synopses)
        asked = (self._counted(brief.task.code, "asked", brief) for brief in usable)
        written = self._by(self._roles.writer, "Write (requests)", asked, write)
        return (self._counted(d.task.code, "written", d) for drafts in written for d in drafts)

    def items(
        self, drafts: Iterable[QuestionDraft], discard: Callable[[Item], None]
    ) -> Iterator[Item]:
        """Return those that are accepted or pending.

        A finished item that is not goes to `discard`.
        """
        pipeline, writer, checker = self._pipeline, self._roles.writer, self._roles.checker
        drafts = pipeline.stage("Remove repeats (questions)", None, drafts, writing.Repeats())
        drafts = self._by(checker, "General checks (questions)", drafts, checks.check_generally)
        drafts = self._by(checker, "Find intervals (questions)", drafts, find_interval)
        drafts = self._by(checker, "Task checks (questions)", drafts, checks.check_for_task)
        drafts = self._by(writer, "Distractors (questions)", drafts, add_distractors)
        rewrite = partial(finish, seed=self._options.seed, writer=writer.name)
        candidates = pipeline.stage("Rewrite times (questions)", None, drafts, rewrite)
        sound = self._by(checker, "Check options (questions)", candidates, self._check_options)
        screened = self._roles.screener.screen(pipeline, self._flushing(sound, discard))
        return self._flushing(
            pipeline.stage("Propose states (questions)", None, screened, self._propose), discard
        )

    def _by(
        self, model: Model, name: str, drafts: Iterable[In], work: Callable[[RoleClient, In], Out]
    ) -> Iterator[Out]:
        client = RoleClient(self._pipeline, model, self._options)
        return self._pipeline.stage(name, model, drafts, partial(work, client))

    def _noting_gap(self, scene: Scene) -> Scene:
        self.gaps += bool(scene.blocked)
        return scene

    def _check_options(self, client: RoleClient, candidate: Candidate) -> Item:
        item = candidate.item
        item = item.model_copy(update={"extra": item.extra | {"checker": client.model.name}})
        if fault := checks.fault_in_options(client, candidate):
            self._discard(item, fault)
        return item

    def _propose(self, item: Item) -> Item:
        state, reason = state_by_needs(item)
        if state == DISCARDED:
            self._discard(item, reason)
        return self._counted(
            str(item.tags[TASK_TAG]), state, in_state(item, state, "model", reason)
        )

    def _discard(self, item: Item, reason: str) -> NoReturn:
        self._discards[item.id] = in_state(item, DISCARDED, "model", reason)
        raise RejectedError(reason)

    def _flushing(self, items: Iterable[Item], discard: Callable[[Item], None]) -> Iterator[Item]:
        # Discards are handed over in order of id, whichever thread came upon them first.

        def flush() -> None:
            for name in sorted(self._discards):
                item = self._discards.pop(name)
                discard(self._counted(str(item.tags[TASK_TAG]), DISCARDED, item))

        for item in items:
            flush()
            yield item
        flush()

    def _counted(self, task: str, what: str, value: Out) -> Out:
        self.tally[task][what] += 1
        return value
