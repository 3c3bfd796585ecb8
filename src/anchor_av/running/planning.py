"""From items and arms to tasks, each with a key for all that could change its reply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from anchor_av.core.digests import digest
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item, Line
from anchor_av.core.results import Arm, RunInfo, Setup
from anchor_av.core.views import View
from anchor_av.running.conditions import CONDITIONS, Scene
from anchor_av.running.ordering import offerings
from anchor_av.running.sources import Library, Source
from anchor_av.running.store import RowKey


@dataclass(frozen=True)
class Task:
    """One question, put to one model, once. The item's options are in the order offered."""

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
    # The solved item of `view.example`, as it is presented.
    example: "Task | None" = None

    @property
    def origin(self) -> float:
        """The media time that the model knows as zero."""
        return self.view.window[0] if "segment" in (self.setup.clock, self.item.clock) else 0.0

    @property
    def subtitles(self) -> tuple[Line, ...]:
        """Those that stand for the sound."""
        return self.sound_source.subtitles if self.setup.sound == "subtitles" else ()

    @cached_property
    def showing(self) -> str:
        """The key of the media as it is altered, and as it is labelled."""
        example = self.example.showing if self.example else None
        parts = (self.source.digest, self.view, self.subtitles, self.origin, example)
        return digest(*parts, *self._corrections())

    def _corrections(self) -> Iterator[str]:
        """What sets this showing apart from a plain decode, whose stored replies do not hold."""
        if self.view.pictures and self.source.info.hdr:
            yield "tone-mapped"
        heard = self.view.sound and self.setup.sound in ("native", "transcript")
        if heard and self.sound_source.info.remixed:
            yield "remixed"

    @cached_property
    def recipe(self) -> str:
        """The key of the response. It needs no decoding, so resuming is quick."""
        question = None if self.item.question_in_media else self.item.question
        return digest(self.asking, self.showing, question, self.item.options, self.repeat)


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
    """Every row, item by item."""
    askings = [digest(info.protocol, info.prompts, arm.setup) for arm in arms]
    for item in items:
        for arm, asking in zip(arms, askings, strict=True):
            for number, row in enumerate(plan_arm(item, arm, asking, library)):
                yield RowKey(item.id, arm.model, arm.condition, number), row


def plan_arm(item: Item, arm: Arm, asking: str, library: Library) -> Iterator[Task | Unplayable]:
    """One item's rows in one arm: each repeat, in each order of its options."""
    row, offered = _row(item, arm, asking, library), offerings(item, arm)
    for repeat in range(arm.repeats):
        for one in offered:
            yield replace(row, item=one, repeat=repeat) if isinstance(row, Task) else row


def _row(item: Item, arm: Arm, asking: str, library: Library) -> Task | Unplayable:
    source = library.source(item)
    if isinstance(source, MediaError):
        return Unplayable(str(source))
    assert arm.setup is not None
    subtitled = arm.setup.sound == "subtitles" and bool(source.subtitles)
    scene = Scene(item, source, library, arm.seed, subtitled)
    view, has_cue = CONDITIONS[arm.condition].apply(scene)
    example = None
    if scene.example:
        solved, its = scene.example
        example = Task(solved, arm.model, arm.setup, asking, its, its, its.view)
    sound = scene.donor or source
    return Task(item, arm.model, arm.setup, asking, source, sound, view, 0, has_cue, example)
