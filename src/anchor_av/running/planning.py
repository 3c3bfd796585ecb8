"""From items and arms to tasks, each with a key for all that could change its reply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from anchor_av.core.digests import digest
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item
from anchor_av.core.results import Arm, RunInfo, Setup
from anchor_av.core.views import View
from anchor_av.running.conditions import CONDITIONS, Scene
from anchor_av.running.sources import Library, Source
from anchor_av.running.store import RowKey


@dataclass(frozen=True)
class Task:
    """One question, put to one model, once."""

    item: Item
    model: str
    setup: Setup
    # The key of the protocol, its prompts and the setup.
    asking: str
    source: Source
    # Where the sound comes from: `source`, unless it is swapped.
    sound_source: Source
    view: View
    repeat: int = 0
    has_cue: bool = True

    @cached_property
    def recipe(self) -> str:
        """The key of the response. It needs no decoding, so resuming is quick."""
        question = None if self.item.question_in_media else self.item.question
        subtitles = self.sound_source.subtitles if self.setup.sound == "subtitles" else ()
        content = (self.source.digest, self.view, subtitles, question, self.item.options)
        return digest(self.asking, content, self.repeat)


@dataclass(frozen=True)
class Unplayable:
    """A row whose media cannot be shown."""

    reason: str
    has_cue: bool = True

    @property
    def recipe(self) -> str:
        return digest("unplayable", self.reason)


def plan(
    info: RunInfo, arms: Sequence[Arm], items: Iterable[Item], library: Library
) -> Iterator[tuple[RowKey, Task | Unplayable]]:
    """Every row, one item's rows together so that they share its decoded frames."""
    askings = [digest(info.protocol, info.prompts, arm.setup) for arm in arms]
    for item in items:
        for arm, asking in zip(arms, askings, strict=True):
            first = _row(item, arm, asking, library)
            for repeat in range(arm.repeats):
                row = replace(first, repeat=repeat) if isinstance(first, Task) else first
                yield RowKey(item.id, arm.model, arm.condition, repeat), row


def _row(item: Item, arm: Arm, asking: str, library: Library) -> Task | Unplayable:
    source = library.sources[item.id]
    if isinstance(source, MediaError):
        return Unplayable(str(source))
    assert arm.setup is not None
    subtitled = arm.setup.sound == "subtitles" and bool(source.subtitles)
    scene = Scene(item, source, library, arm.seed, subtitled)
    view, has_cue = CONDITIONS[arm.condition].apply(scene)
    swapped = view.soundtrack and view.soundtrack.digest != source.digest
    sound = library.source_of(view.soundtrack) if view.soundtrack and swapped else source
    return Task(item, arm.model, arm.setup, asking, source, sound, view, has_cue=has_cue)
