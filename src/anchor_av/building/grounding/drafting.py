"""Asking for the evidence behind a known answer, as a run asks a question."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from anchor_av.building.grounding.drafts import Draft
from anchor_av.building.workshop import FailedError, Workshop, cut_off_hint, source_of
from anchor_av.core.digests import digest
from anchor_av.core.items import Item, Line
from anchor_av.core.requests import Reply, Request
from anchor_av.core.results import Response
from anchor_av.core.settings import Settings
from anchor_av.formats.anchor.traces import apologises
from anchor_av.models.base import Model
from anchor_av.protocols.cues import cue_form
from anchor_av.protocols.grounded import GROUNDED
from anchor_av.running.exchange import Exchange, Means
from anchor_av.running.listening import Listener
from anchor_av.running.planning import Task
from anchor_av.running.presenting import Presenter
from anchor_av.running.prompts import Prompts
from anchor_av.running.sampling import chunk_windows, is_chunked
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library, Source
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.audit.outcomes import declines

_PROTOCOL = replace(GROUNDED, name="ground", prompt="ground-draft")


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

    def task(self, item: Item, source: Source) -> Task:
        return Task(item, self._model, self._setup, self._asking, source, source, source.view)

    def briefed(self, item: Item, source: Source, sounds: Iterable[Line] = ()) -> Task:
        """The known answer goes with the question, so that notes on a long clip have it too."""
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
        workshop: Workshop,
        library: Library,
        items: Iterable[Item],
        model: Model,
        transcriber: Model | None,
        briefing: Briefing,
    ) -> None:
        self._workshop = workshop
        self._library = library
        self._model = model
        self._transcriber = transcriber
        self._briefing = briefing
        transcribers = {model.name: transcriber} if transcriber else {}
        self._listener = Listener(workshop.caller, transcribers, workshop.footage)
        self._presenter = Presenter(self._listener, workshop.caller.store.scratch)
        self._askers = Counter((item.media, item.segment) for item in items)

    def draft(self, draft: Draft) -> Draft:
        store = self._workshop.caller.store
        source = source_of(self._library, draft.item)
        task = self._briefing.briefed(draft.item, source, draft.sounds)
        # By recipe, so that resuming does not decode the clip again.
        response = store.response(task.recipe)
        if response.reply.status == "failed":
            response = self._ask(task)
            store.add_responses({task.recipe: response})
        return draft.model_copy(update={"response": response})

    def transcript(self, draft: Draft) -> tuple[Line, ...] | None:
        """What is said, for a model that was given the sound itself. None if nobody can tell."""
        if self._transcriber is None:
            return None
        task = self._briefing.task(draft.item, source_of(self._library, draft.item))
        task = replace(task, setup=task.setup.model_copy(update={"sound": "transcript"}))
        return self._listener.hear(task, task.view.window).transcript

    def _ask(self, task: Task) -> Response:
        caller, window = self._workshop.caller, task.view.window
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

        means = Means(self._briefing.protocol, self._workshop.prompts, self._presenter, send)
        response = Exchange(task, means).hold()
        reply = response.reply
        if reply.status == "failed":
            raise FailedError(reply.reason)
        if not _is_readable(task.item, reply):
            hint = cut_off_hint(reply)
            raise FailedError(f"{self._model.name} gave no readable reply ({reply.status}).{hint}")
        return response


def is_refusal(item: Item, reply: Reply) -> bool:
    """An answer such as "Cannot be determined" is none if it is an option, or the known one."""
    if reply.status == "blocked":
        return True
    reading = read_reply(item, reply)
    if (final := reading.trace.final_answer) is not None:
        expected = reading.choice is not None if item.options else declines(item.answer or "")
        return declines(final) and not expected
    apology = declines(reply.text) or apologises(reply.text)
    return apology and not any(step.spans for step in reading.trace.steps)


def _is_readable(item: Item, reply: Reply) -> bool:
    """A refusal is a finding. A reply that breaks off, or names no option, is not."""
    reading = read_reply(item, reply)
    concludes = reading.trace.final_answer is not None and reading.answer is not None
    return is_refusal(item, reply) or (concludes and not reading.trace.unreadable)
