"""Turn items and arms into tasks, each with a key for all that could change its reply."""

import random
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item, Line
from anchor_av.core.results import Arm, RunInfo, Setup
from anchor_av.core.views import View
from anchor_av.running.changes import MediaChange
from anchor_av.running.conditions import ConditionInput, condition_named
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.running.store import RowKey

_LETTER = r"\(?[A-H]\)?"
# "Both A and B" would name other options once those have moved.
_NAMES_LETTERS = re.compile(
    r"(?i:(?:both|either|neither|only|options?|choices?|answers?) )*"
    rf"{_LETTER}(?:,? (?:and|n?or|&) |, ){_LETTER}(?!\w)"
)
_NAMES_ITS_PLACE = re.compile(r"\b(?:all|none|both|neither|any) (?:of )?the above\b", re.IGNORECASE)


def offerings(item: Item, arm: Arm) -> list[Item]:
    """Return the item as it is put to the model: once, or in each rotation for a circular arm.

    The order depends on the seed and the item's id alone, so it is the same for every model and
    condition, and for anyone's copy of the media.
    """
    options = item.options
    if not options or not (arm.shuffled or arm.circular):
        return [item]
    places = _movable(options)
    order = deque(places)
    if arm.shuffled:
        order = deque(sorted(places, key=lambda place: seed_of(arm.seed, item.id, place)))
    offered = []
    for _ in range(len(options) if arm.circular else 1):
        moved = dict(zip(places, order, strict=True))
        texts = tuple(options[moved.get(place, place)] for place in range(len(options)))
        offered.append(item.model_copy(update={"options": texts}))
        order.rotate()
    return offered


def reorderings(
    options: tuple[str, ...], chosen: int, chance: random.Random
) -> Iterator[tuple[str, ...]]:
    """Yield orders without end, in which the `chosen` option takes each place in turn.

    It starts one place on from its own, and the other options are shuffled around it.
    """
    places = _movable(options)
    for turn in count(1):
        order = chance.sample(places, len(places))
        if chosen in places:
            order.remove(chosen)
            order.insert((places.index(chosen) + turn) % len(places), chosen)
        moved = dict(zip(places, order, strict=True))
        yield tuple(options[moved.get(place, place)] for place in range(len(options)))


def _movable(options: tuple[str, ...]) -> list[int]:
    """Return the places of the options that can move without changing what any option means."""
    if any(map(_NAMES_LETTERS.match, options)):
        return []
    return [place for place, text in enumerate(options) if not _NAMES_ITS_PLACE.search(text)]


@dataclass(frozen=True)
class Task:
    """One question, put to one model, once. The item's options are in the order offered."""

    item: Item
    model: str
    setup: Setup
    # The key of the protocol, its prompts and the setup.
    asking: str
    source: ItemMedia
    # Where the sound comes from: `source`, unless it is swapped.
    sound_source: ItemMedia
    view: View
    repeat: int = 0
    has_cue: bool = True
    # The solved item of `view.example`, as it is presented.
    example: "Task | None" = None
    # The function that `view.change` is the key of. Only a task that is to be asked needs it.
    change: MediaChange | None = None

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
        """Yield what sets this showing apart from a plain decode, whose stored replies
        do not hold.
        """
        if self.view.pictures and self.source.info.hdr:
            yield "tone-mapped"
        heard = self.view.sound and self.setup.sound in ("native", "transcript")
        if heard and self.sound_source.info.remixed:
            yield "remixed"

    @cached_property
    def response_key(self) -> str:
        """The key of the response. It needs no decoding, so resuming is quick."""
        question = None if self.item.question_in_media else self.item.question
        return digest(self.asking, self.showing, question, self.item.options, self.repeat)


@dataclass(frozen=True)
class Unplayable:
    """A row whose media cannot be shown."""

    reason: str
    has_cue: bool = True

    @property
    def response_key(self) -> str:
        return digest("unplayable", self.reason)


def plan(
    info: RunInfo, arms: Sequence[Arm], items: Iterable[Item], library: Library
) -> Iterator[tuple[RowKey, Task | Unplayable]]:
    """Yield every row, item by item."""
    askings = [digest(info.protocol, info.prompts, arm.setup) for arm in arms]
    for item in items:
        for arm, asking in zip(arms, askings, strict=True):
            for number, row in enumerate(plan_arm(item, arm, asking, library)):
                yield RowKey(item.id, arm.model, arm.condition, number), row


def plan_arm(item: Item, arm: Arm, asking: str, library: Library) -> Iterator[Task | Unplayable]:
    """Yield one item's rows in one arm: each repeat, in each order of its options."""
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
    scene = ConditionInput(item, source, library, arm.seed, subtitled)
    view, has_cue = condition_named(arm.condition).apply(scene)
    view = view.model_copy(update={"change": arm.change}) if arm.change else view
    example = None
    if scene.example:
        solved, its = scene.example
        example = Task(solved, arm.model, arm.setup, asking, its, its, its.view)
    sound = scene.donor or source
    return Task(item, arm.model, arm.setup, asking, source, sound, view, 0, has_cue, example)
