"""Sound events: the signal says when, and a classifier or a model that hears says what."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from anchor_av.building.grounding.drafting import EvidenceDraft
from anchor_av.building.pipeline import AT_ONCE, FailedError, Pipeline, last_values, source_of
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Line
from anchor_av.core.requests import Label, Prose, Reply, Request, Sound
from anchor_av.core.spans import Span
from anchor_av.media.onsets import Event, sound_events
from anchor_av.media.reader import MediaReader
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import Model
from anchor_av.running.sources import ItemMedia, Library

_STAGE = "Name sounds"
# Each costs a call.
_MOST_EVENTS = 40
_BLOCK_SECONDS = 120
# A block is heard from this much earlier, or whatever sounds at its edge would be an onset.
_RUN_UP_SECONDS = 0.5
_UNSURE = ("", "unknown", "silence")
_LONGEST_NAME = 80


def events_in(footage: MediaReader, source: ItemMedia, window: Span) -> Iterator[Event]:
    """On the file's clock. A sound that is under way at the window's start begins there."""
    start, end = window
    while start < end:
        first, last = max(window[0], start - _RUN_UP_SECONDS), min(end, start + _BLOCK_SECONDS)
        for event in sound_events(footage.sound(source.path, source.digest, first, last)):
            if first + event.start >= start:
                yield Event(
                    round(first + event.start, 3), round(first + event.end, 3), event.rise_db
                )
        start = last


class SoundNamer:
    """A model that does not `chat` is a classifier, and gets the sound alone."""

    def __init__(self, workshop: Pipeline, library: Library, model: Model, *, chat: bool) -> None:
        self._workshop = workshop
        self._library = library
        self._model = model
        self._chat = chat
        self._events = lru_cache(AT_ONCE)(self._strongest)
        workshop.funnel.setdefault(_STAGE, Counter())

    def named(self, drafts: Iterable[EvidenceDraft]) -> Iterator[EvidenceDraft]:
        waiting = iter(drafts)
        while some := list(islice(waiting, AT_ONCE)):
            yield from self._name_all(some)

    def _name_all(self, drafts: list[EvidenceDraft]) -> Iterator[EvidenceDraft]:
        """Each event is a job of its own, so that one batch can hold all of a clip's."""
        names: dict[tuple[ItemMedia, Span], str | FailedError] = {}

        def name(job: tuple[ItemMedia, Span]) -> None:
            try:
                names[job] = self._name(*job)
            except (FailedError, MediaError) as error:
                names[job] = FailedError(str(error))

        def fill(draft: EvidenceDraft) -> EvidenceDraft:
            source, sounds = source_of(self._library, draft.item), []
            for start, end in self._events(source):
                if isinstance(text := names[source, (start, end)], FailedError):
                    raise text
                if text.casefold() not in _UNSURE:
                    sounds.append(Line(start=start, end=end, text=text))
            return draft.model_copy(update={"sounds": tuple(sounds)})

        jobs: dict[tuple[ItemMedia, Span], None] = {}
        for _, source in self._library.playable(draft.item for draft in drafts):
            # It is raised again for the draft, in `fill`.
            with suppress(MediaError):
                jobs |= dict.fromkeys((source, span) for span in self._events(source))
        self._workshop.caller.run("Naming sounds with", [(self._model, job) for job in jobs], name)
        return self._workshop.stage(_STAGE, None, drafts, fill)

    def _strongest(self, source: ItemMedia) -> list[Span]:
        if not source.info.has_sound:
            return []
        events = events_in(self._workshop.footage, source, source.window)
        strongest = heapq.nlargest(_MOST_EVENTS, events, key=lambda event: event.rise_db)
        return sorted((event.start, event.end) for event in strongest)

    def _name(self, source: ItemMedia, span: Span) -> str:
        sound = Sound(encode_wav(self._workshop.footage.sound(source.path, source.digest, *span)))
        if not self._chat:
            return self._workshop.ask(self._model, Request((sound,)), lambda reply: reply.text)
        form = (Label("Sound: "), Prose(8, stop=".")) if self._model.profile.guided else ()
        request = Request((sound, self._workshop.prompts.render("ground-sound")), form)
        return self._workshop.ask(self._model, request, _read_name)


def _read_name(reply: Reply) -> str | None:
    name = last_values(reply.text).get("sound", "") if reply.status == "answered" else ""
    return " ".join(name.strip(" .*_").split())[:_LONGEST_NAME] or None
