"""Finding sound events in the signal, and naming them with a classifier or a model that hears."""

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
# Each event costs a call.
_MAX_EVENTS = 40
_BLOCK_SECONDS = 120
# A block starts this much early, or a sound that crosses its edge would be taken for an onset.
_OVERLAP_SECONDS = 0.5
_UNSURE = ("", "unknown", "silence")
_MAX_NAME_CHARACTERS = 80


def events_in(reader: MediaReader, source: ItemMedia, window: Span) -> Iterator[Event]:
    """Yield a window's sound events, in file time. One already under way begins at its start."""
    start, end = window
    while start < end:
        first, last = max(window[0], start - _OVERLAP_SECONDS), min(end, start + _BLOCK_SECONDS)
        for event in sound_events(reader.sound(source.path, source.digest, first, last)):
            if first + event.start >= start:
                yield Event(
                    round(first + event.start, 3), round(first + event.end, 3), event.rise_db
                )
        start = last


class SoundNamer:
    """The stage that names sounds. Without `chat`, the model is a classifier and gets no prompt."""

    def __init__(self, pipeline: Pipeline, library: Library, model: Model, *, chat: bool) -> None:
        self._pipeline = pipeline
        self._library = library
        self._model = model
        self._chat = chat
        self._events = lru_cache(AT_ONCE)(self._strongest)
        pipeline.funnel.setdefault(_STAGE, Counter())

    def named(self, drafts: Iterable[EvidenceDraft]) -> Iterator[EvidenceDraft]:
        waiting = iter(drafts)
        while chunk := list(islice(waiting, AT_ONCE)):
            yield from self._name_all(chunk)

    def _name_all(self, drafts: list[EvidenceDraft]) -> Iterator[EvidenceDraft]:
        """Name the drafts' events, each as its own job, so that one batch can hold them all."""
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
        self._pipeline.caller.run("Naming sounds with", [(self._model, job) for job in jobs], name)
        return self._pipeline.stage(_STAGE, None, drafts, fill)

    def _strongest(self, source: ItemMedia) -> list[Span]:
        if not source.info.has_sound:
            return []
        events = events_in(self._pipeline.media_reader, source, source.window)
        strongest = heapq.nlargest(_MAX_EVENTS, events, key=lambda event: event.rise_db)
        return sorted((event.start, event.end) for event in strongest)

    def _name(self, source: ItemMedia, span: Span) -> str:
        sound = Sound(
            encode_wav(self._pipeline.media_reader.sound(source.path, source.digest, *span))
        )
        if not self._chat:
            return self._pipeline.ask(self._model, Request((sound,)), lambda reply: reply.text)
        form = (Label("Sound: "), Prose(8, stop=".")) if self._model.profile.guided else ()
        request = Request((sound, self._pipeline.prompts.render("ground-sound")), form)
        return self._pipeline.ask(self._model, request, _read_name)


def _read_name(reply: Reply) -> str | None:
    name = last_values(reply.text).get("sound", "") if reply.status == "answered" else ""
    return " ".join(name.strip(" .*_").split())[:_MAX_NAME_CHARACTERS] or None
