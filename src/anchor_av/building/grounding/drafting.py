"""Ask a model for the evidence behind a known answer, and rank drafts for review."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

from anchor_av.building.pipeline import FailedError, Pipeline, cut_off_hint, source_of
from anchor_av.core.digests import digest
from anchor_av.core.items import Box, Item, Line, Record, Step
from anchor_av.core.requests import Reply, Request
from anchor_av.core.results import Response
from anchor_av.core.settings import Settings
from anchor_av.models.base import Model
from anchor_av.parsing.prose import apologises
from anchor_av.running.audio import Listener
from anchor_av.running.conversation import Conversation, RequestContext
from anchor_av.running.planning import Task
from anchor_av.running.presenting import Presenter, chunk_windows, is_chunked
from anchor_av.running.prompts import BUILT_IN, Prompts
from anchor_av.running.protocols import GROUNDED, cue_form
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.audit.outcomes import declines

# No check reads the picture as a person would, so no draft is free of need.
_LEAST_NEED = 0.1
_EVIDENCE = {"reference", "boxes", "pixel_boxes", "trace", "labelled_by"}


class Fault(Enum):
    """Why a person should look, and how much it counts. The weights are our own judgement."""

    SILENCE = "A sound was claimed in silence", 0.6
    UNHEARD = "A quote was not heard", 0.6
    NO_ANSWER = "The answer is not known", 0.5
    OTHER_WORDS = "The draft's answer is not the known one word for word", 0.4
    UNSEEN = "Something was claimed without a picture", 0.6
    OUTSIDE = "A time lay outside the clip", 0.4
    UNTIMED = "A cue without a readable time was left out", 0.3
    DEAF = "A sound is described that the model could not hear", 0.5
    UNCHECKED = "A quote could not be checked", 0.3
    MOVED = "A quote was moved to where it is said", 0.2
    BROAD = "Nearly the whole clip is cited", 0.2
    GUIDED = "A small model filled in a form", 0.4
    NO_BOX = "A visual cue has no box", 0.4
    UNRELATED = "An object is in neither the question nor its cue", 0.3
    NOT_FOUND = "The detector did not find an object", 0.5
    OWN_BOX = "No detector confirms the model's box", 0.3
    ELSEWHERE = "The detector and the model put an object in different places", 0.3
    SEVERAL = "The surest of several such objects was taken", 0.3
    LOST = "The tracker lost an object in part of its span", 0.25


class Doubt(Record):
    fault: str
    weight: float
    detail: str = ""


def doubt(fault: Fault, detail: str = "") -> Doubt:
    return Doubt(fault=fault.value[0], weight=fault.value[1], detail=detail)


class ObjectSighting(Record):
    """An object that a step names, with the drafting model's own boxes for it."""

    step: int
    name: str
    boxes: tuple[Box, ...] = ()


class EvidenceDraft(Record):
    """`place` is the item's in its data set. Each stage fills in more; times are the file's."""

    item: Item
    place: int
    sounds: tuple[Line, ...] = ()
    response: Response | None = None
    answer: str | None = None
    steps: tuple[Step, ...] = ()
    sightings: tuple[ObjectSighting, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @property
    def id(self) -> str:
        return self.item.id


def has_evidence(item: Item) -> bool:
    return bool(item.reference or item.boxes or item.pixel_boxes or item.trace)


def keeps_evidence(item: Item) -> bool:
    # Only evidence that is known to be a model's throughout is drafted again.
    makers = {item.labelled_by, *(step.labelled_by or item.labelled_by for step in item.reference)}
    return has_evidence(item) and makers != {"model"}


def need_of(doubts: Iterable[Doubt]) -> float:
    # As if each kind of fault spoilt the draft by a chance of its own.
    weights = {each.fault: each.weight for each in doubts}.values()
    return round(1 - (1 - _LEAST_NEED) * math.prod(1 - weight for weight in weights), 3)


def as_item(draft: EvidenceDraft, makers: dict[str, str]) -> Item:
    # `makers` names the models. Evidence that the draft replaces stays in `extra`.
    item, doubts = draft.item, sorted(dict.fromkeys(draft.doubts), key=lambda d: -d.weight)
    made: dict[str, Any] = {
        "version": 1,
        **makers,
        "answer": draft.answer,
        "objects": [
            [each.name for each in draft.sightings if each.step == number and each.name]
            for number in range(len(draft.steps))
        ],
    }
    if has_evidence(item):
        made["replaced"] = item.model_dump(mode="json", include=_EVIDENCE, exclude_defaults=True)
    earlier = item.extra.get("review", {})
    review = {
        **(earlier if isinstance(earlier, dict) else {"earlier": earlier}),
        "need": need_of(doubts),
        "reasons": [f"{d.fault}: {d.detail}" if d.detail else d.fault for d in doubts],
    }
    return item.model_copy(
        update={
            "reference": draft.steps,
            "boxes": (),
            "pixel_boxes": (),
            "trace": None,
            "labelled_by": "model",
            "extra": {**item.extra, "draft": made, "review": review},
        }
    )


_PROTOCOL = replace(GROUNDED, name="ground", prompt=BUILT_IN / "ground-draft.txt")


class Briefing:
    """What the drafting model is asked. Working that out takes no call."""

    def __init__(
        self, prompts: Prompts, model: Model, transcriber: Model | None, settings: Settings
    ) -> None:
        self._prompts = prompts
        self._model = model.name
        naming = prompts.render("ground-object")
        self.protocol = replace(_PROTOCOL, form=partial(cue_form, quotes=True, naming=naming))
        setup = make_arm(model, "full", settings, _PROTOCOL, transcriber).setup
        assert setup is not None
        self._setup = setup
        self._asking = digest(_PROTOCOL.name, prompts.asking_key(_PROTOCOL), naming, setup)

    def task(self, item: Item, source: ItemMedia) -> Task:
        return Task(item, self._model, self._setup, self._asking, source, source, source.view)

    def briefed(self, item: Item, source: ItemMedia, sounds: Iterable[Line] = ()) -> Task:
        # The known answer goes with the question, so that notes on a long clip have it too.
        task = self.task(item, source)
        question = self._prompts.render(
            "ground-question",
            question=item.question,
            answer=item.answer,
            spoken=item.question_in_media,
            sounds=[(s.start - task.origin, s.end - task.origin, s.text) for s in sounds],
        )
        update = {"question": question, "question_in_media": False}
        return replace(task, item=item.model_copy(update=update))


class Drafter:
    """`items` are all that will be drafted. The `transcriber` also serves to check quotes."""

    def __init__(
        self,
        pipeline: Pipeline,
        library: Library,
        items: Iterable[Item],
        model: Model,
        transcriber: Model | None,
        briefing: Briefing,
    ) -> None:
        self._pipeline = pipeline
        self._library = library
        self._model = model
        self._transcriber = transcriber
        self._briefing = briefing
        transcribers = {model.name: transcriber} if transcriber else {}
        self._listener = Listener(pipeline.caller, transcribers, pipeline.media_reader)
        self._presenter = Presenter(self._listener, pipeline.caller.store.scratch)
        self._askers = Counter((item.media, item.segment) for item in items)

    def draft(self, draft: EvidenceDraft) -> EvidenceDraft:
        store = self._pipeline.caller.store
        source = source_of(self._library, draft.item)
        task = self._briefing.briefed(draft.item, source, draft.sounds)
        # By recipe, so that resuming does not decode the clip again.
        response = store.response(task.response_key)
        if response.reply.status == "failed":
            response = self._ask(task)
            store.add_responses({task.response_key: response})
        return draft.model_copy(update={"response": response})

    def transcript(self, draft: EvidenceDraft) -> tuple[Line, ...] | None:
        """Return what is said, for a model that was given the sound itself.

        None if nobody can tell.
        """
        if self._transcriber is None:
            return None
        task = self._briefing.task(draft.item, source_of(self._library, draft.item))
        task = replace(task, setup=task.setup.model_copy(update={"sound": "transcript"}))
        return self._listener.hear(task, task.view.window).transcript

    def _ask(self, task: Task) -> Response:
        caller, window = self._pipeline.caller, task.view.window
        if reason := caller.given_up(self._model):
            raise FailedError(reason)
        notes_left = len(chunk_windows(window, task.setup)) if is_chunked(window, task.setup) else 0
        shared = self._askers[task.item.media, task.item.segment] > 1

        def send(request: Request) -> Reply:
            nonlocal notes_left
            request = request if shared else replace(request, shared=0)
            if notes_left:
                notes_left -= 1
                return caller.call(self._model, request)
            return caller.call(self._model, request, usable=partial(_is_readable, task.item))

        means = RequestContext(
            self._briefing.protocol, self._pipeline.prompts, self._presenter, send
        )
        response = Conversation(task, means).run()
        reply = response.reply
        if reply.status == "failed":
            raise FailedError(reply.reason)
        if not _is_readable(task.item, reply):
            hint = cut_off_hint(reply)
            raise FailedError(f"{self._model.name} gave no readable reply ({reply.status}).{hint}")
        return response


def is_refusal(item: Item, reply: Reply) -> bool:
    # An answer such as "Cannot be determined" is none if it is an option, or the known one.
    if reply.status == "blocked":
        return True
    reading = read_reply(item, reply)
    if (final := reading.trace.final_answer) is not None:
        expected = reading.choice is not None if item.options else declines(item.answer or "")
        return declines(final) and not expected
    apology = declines(reply.text) or apologises(reply.text)
    return apology and not any(step.spans for step in reading.trace.steps)


def _is_readable(item: Item, reply: Reply) -> bool:
    # A refusal is a finding. A reply that breaks off, or names no option, is not.
    reading = read_reply(item, reply)
    concludes = reading.trace.final_answer is not None and reading.answer is not None
    return is_refusal(item, reply) or (concludes and not reading.trace.unreadable)
