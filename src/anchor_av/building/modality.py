"""The modality test: ask each question with both senses, with each alone, and with neither."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil

from anchor_av.building.pipeline import (
    AT_ONCE,
    FailedError,
    Pipeline,
    RejectedError,
    cut_off_hint,
    refuses,
)
from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.modality import (
    NEEDS_TAG,
    SCREENING_KEY,
    Given,
    Screening,
    class_of,
    enough_right,
)
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm, Case
from anchor_av.core.settings import Settings
from anchor_av.models.base import Model
from anchor_av.running.asking import Asker, refuse_unanswerable
from anchor_av.running.planning import Task, Unplayable, offerings, plan_arm
from anchor_av.running.protocols import ANSWER
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library
from anchor_av.running.store import Store
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.audit.outcomes import declines
from anchor_av.scoring.judges.cases import cases_for
from anchor_av.scoring.judges.panel import decide_cases, verdicts_on

STAGE = "Modality test"
_CONDITIONS: dict[Given, str] = {
    "both": "full",
    "picture": "no-audio",
    "sound": "audio-only",
    "neither": "blind",
}
_MIN_TRIALS = 4
# Added to a trial's repeat number to ask it anew. No planned repeat comes near it.
_RETRY_OFFSET = 1_000_000

_Trials = Mapping[Given, list[Task]]


@dataclass(frozen=True)
class _ItemTrials:
    """An item and its trials, or why it has none."""

    item: Item
    trials: _Trials | RejectedError | FailedError

    @property
    def id(self) -> str:
        return self.item.id

    @property
    def tasks(self) -> list[Task]:
        if isinstance(self.trials, Exception):
            return []
        return [task for tasks in self.trials.values() for task in tasks]

    def model_dump_json(self, *, exclude_defaults: bool) -> str:
        return self.item.model_dump_json(exclude_defaults=exclude_defaults)


class Screener:
    """One model's modality test. `open_screener` makes one from the names of models."""

    def __init__(
        self, model: Model, transcriber: Model | None, judge: Model | None, settings: Settings
    ) -> None:
        self.model = model
        self.transcribers = {model.name: transcriber} if transcriber else {}
        self.judge = judge
        self._repeats = settings.repeats
        self._as_words = self._one_sense = 0
        rotating = settings.model_copy(update={"shuffle_options": True, "circular": True})
        self._arms = {
            given: make_arm(model, condition, rotating, ANSWER, transcriber)
            for given, condition in _CONDITIONS.items()
        }

    def screen(self, pipeline: Pipeline, items: Iterable[Item]) -> Iterator[Item]:
        """Yield each item with its class in `tags.needs` and the results in `extra.screening`.

        Items of every class are yielded. An item that cannot be tested is rejected, and one with a
        failed call fails. Ids must differ, and `media` must open from the working folder.
        """
        store = pipeline.caller.store
        tested = self._ask_trials(pipeline, iter(items))
        return pipeline.stage(STAGE, None, tested, lambda one: self._classify(one, store))

    def planned(self, item: Item, prompt_key: str, library: Library, store: Store) -> list[Task]:
        """Return the trials that `screen` would ask. `prompt_key` is of the `answer` prompts."""
        return _ItemTrials(item, self._trials(item, prompt_key, library, store)).tasks

    def caveats(self) -> Iterator[str]:
        """Yield what the reader of a report must know about the items screened so far."""
        if self._as_words:
            yield (
                f"Items whose sound reached {self.model.name} only as words: {self._as_words}. "
                "That can show a need for speech, but a question about a noise, music or a voice "
                "comes out unsolved. Screen with a model that hears to keep those."
            )
        if self._one_sense:
            yield (
                f"Items with no picture or nothing to hear: {self._one_sense}. They were asked "
                "with the sense that they have, and with none."
            )

    def _ask_trials(self, pipeline: Pipeline, items: Iterator[Item]) -> Iterator[_ItemTrials]:
        """Ask the trials of many items at once, so that each does not wait for its own batch."""
        caller, prompts = pipeline.caller, pipeline.prompts
        models = {self.model.name: self.model}
        asker = Asker(models, self.transcribers, ANSWER, prompts, caller, pipeline.media_reader)
        prompt_key = prompts.asking_key(ANSWER)
        while chunk := list(islice(items, AT_ONCE)):
            library = Library(chunk, {}, pipeline.media_reader)
            tested = [
                _ItemTrials(item, self._trials(item, prompt_key, library, caller.store))
                for item in chunk
            ]
            tasks = [task for one in tested for task in one.tasks]
            asker.ask_all(tasks)
            if self.judge:
                cases = (_judge_case(task, caller.store) for task in tasks if not task.item.options)
                decide_cases([self.judge], filter(None, cases), prompts, caller)
            yield from tested

    def _trials(
        self, item: Item, prompt_key: str, library: Library, store: Store
    ) -> _Trials | RejectedError | FailedError:
        if item.answer is None:
            return RejectedError("It has no answer to test against.")
        if item.question_in_media:
            return RejectedError("The question is spoken, so the sound cannot be withheld.")
        if not item.options and not self.judge:
            return FailedError("An open answer needs a judge: name one with --judge.")
        trials: dict[Given, list[Task]] = {}
        for given, arm in self._arms.items():
            asking = digest(ANSWER.name, prompt_key, arm.setup)
            tasks: dict[str, Task] = {}
            for row in plan_arm(item, self._with_repeats(arm, item), asking, library):
                if isinstance(row, Unplayable):
                    return FailedError(f"The media cannot be shown: {row.reason}")
                # Options that must stay in place give the same request in every rotation.
                tasks[row.response_key] = row
            trials[given] = [self._current_attempt(task, store) for task in tasks.values()]
        refuse_unanswerable(trials["both"], {self.model.name: self.model})
        return _for_senses_present(trials)

    def _with_repeats(self, arm: Arm, item: Item) -> Arm:
        """Set the repeats that give enough trials. A deterministic model is asked only once."""
        orders = len({offered.options for offered in offerings(item, arm)})
        repeats = self._repeats or ceil(_MIN_TRIALS / orders)
        return arm.model_copy(
            update={"repeats": 1 if self.model.profile.deterministic else repeats}
        )

    def _current_attempt(self, task: Task, store: Store) -> Task:
        """Skip past uninformative replies, so that each command pays for one more at most."""
        while not self.model.profile.deterministic:
            reply = store.response(task.response_key).reply
            if reply.status in ("failed", "blocked") or _is_informative(task.item, reply):
                break
            task = replace(task, repeat=task.repeat + _RETRY_OFFSET)
        return task

    def _classify(self, tested: _ItemTrials, store: Store) -> Item:
        item, trials = tested.item, tested.trials
        if isinstance(trials, Exception):
            raise trials
        right = {
            given: tuple(self._is_right(task, store) for task in tasks)
            for given, tasks in trials.items()
        }
        asked, arm = trials["neither"], self._arms["both"]
        chance = item.options.count(item.answer or "") / len(item.options) if item.options else 0
        hears = "sound" in trials
        evidence = Screening(
            model=self.model.name,
            identity=dict(self.model.profile.identity),
            judge=self.judge.name if self.judge and not item.options else None,
            sound=asked[0].setup.sound if hears else "none",
            transcriber=arm.transcriber if hears else None,
            lacks=None if "both" in trials else "picture" if hears else "sound",
            seed=arm.seed,
            orders=tuple(
                tuple(map(item.options.index, task.item.options)) for task in asked if item.options
            ),
            right=right,
            enough=enough_right(len(asked), chance),
            luck=chance ** len(asked) or None,
        )
        self._as_words += evidence.sound in ("transcript", "subtitles")
        self._one_sense += evidence.lacks is not None
        tags = item.tags | {NEEDS_TAG: class_of(right, evidence.enough)}
        extra = item.extra | {SCREENING_KEY: evidence.model_dump(mode="json", exclude_none=True)}
        return item.model_copy(update={"tags": tags, "extra": extra})

    def _is_right(self, task: Task, store: Store) -> bool:
        """Return whether a trial was answered correctly.

        A failed, blocked or cut-off reply does not show that the model could not answer, so it
        raises `FailedError`.
        """
        reply = store.response(task.response_key).reply
        reading = read_reply(task.item, reply)
        if reply.status == "failed":
            raise FailedError(f"A call failed: {reply.reason}")
        if not _is_informative(task.item, reply):
            if reply.status == "answered":
                raise FailedError(f"A reply names no option: {reply.text[:200]}")
            raise FailedError(f"A reply was {reply.status}: {reply.reason}{cut_off_hint(reply)}")
        if reading.choice is not None:
            return task.item.options[reading.choice] == task.item.answer
        if not (self.judge and (case := _judge_case(task, store))):
            return False
        (verdict,) = verdicts_on(case, [self.judge.name], store)
        if verdict.value is None:
            raise FailedError(f"The judge gave no verdict: {verdict.reason}")
        return verdict.value > 0.5


def _is_informative(item: Item, reply: Reply) -> bool:
    """Return whether a reply gives an answer, or says that the model has none."""
    reading = read_reply(item, reply)
    if reading.answer is not None:
        return True
    said = reading.trace.final_answer or reply.text
    return reply.status == "answered" and (declines(said) or refuses(said))


def _for_senses_present(trials: _Trials) -> _Trials | RejectedError:
    """Keep the trials that apply, since only a sense that the media has can be withheld."""
    sees, hears = trials["both"][0].view.pictures, trials["picture"][0].has_cue
    if sees and hears:
        return trials
    if not (sees or hears):
        return RejectedError("The media has no picture and nothing to hear.")
    return {"picture" if sees else "sound": trials["both"], "neither": trials["neither"]}


def _judge_case(task: Task, store: Store) -> Case | None:
    """Return the judge's case for the reply to an open question, if it gives an answer."""
    reply = store.response(task.response_key).reply
    cases = cases_for(task.item, reply.text, read_reply(task.item, reply), 0.0, reasoned=False)
    return next((case for case in cases if case.facet == "correct"), None)
