"""Choose the items that a command asks, and find their problems before any money is spent."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import DataError, MediaError, Problem, SetupError
from anchor_av.core.items import Item, TagValue
from anchor_av.core.protocol import Protocol
from anchor_av.core.settings import require_positive
from anchor_av.formats.dataset import Dataset, check_media
from anchor_av.running.progress import log, progress
from anchor_av.running.sources import ItemMedia, Library

_PROBLEMS_SHOWN = 10
_VALUES_SHOWN = 20

Tags = Mapping[str, TagValue | Iterable[TagValue]]


@dataclass(frozen=True)
class ItemChoice:
    """Which items a command takes, as the arguments of `run` say."""

    tags: Tags | None = None
    limit: int | None = None
    sample: int | None = None
    shard: tuple[int, int] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(limit=self.limit, sample=self.sample)
        if (shard := self.shard) and not 1 <= shard[0] <= shard[1]:
            raise SetupError(f"There is no shard {shard[0]}/{shard[1]}. Count from 1, as in 1/4.")

    def of(self, whole: Dataset, strata: str | None) -> tuple[Sequence[Item], Sequence[Item]]:
        """Return the items of all shards before the limit, and those that this command asks."""
        scope = tagged(whole.items, self.tags)
        scope = sampled(scope, self.sample, strata, self.seed) if self.sample else scope
        first = scope[: self.limit]
        return scope, in_shard(first, self.shard) if self.shard else first


def tagged(items: Sequence[Item], tags: Tags | None) -> Sequence[Item]:
    """Return the items that have, for every key, one of its values. Letter case does not matter."""
    if not tags:
        return items
    chosen = items
    for key, given in tags.items():
        wanted = _spellings(given)
        found = {item.id: _tag_values(item, key) for item in items}
        present = sorted(set().union(*found.values()))
        if not present:
            keys = ", ".join(sorted({name for item in items for name in item.tags}))
            raise SetupError(f"No item has the tag {key!r}. The tags are: {keys or 'none'}.")
        # A misspelt value beside a right one would silently leave part of the subset out.
        if unknown := wanted.difference(present):
            listing = ", ".join(present[:_VALUES_SHOWN]) + ", ..." * (len(present) > _VALUES_SHOWN)
            raise SetupError(f"No item has {key}={min(unknown)}. Its values are: {listing}.")
        chosen = [item for item in chosen if found[item.id] & wanted]
    if not chosen:
        raise SetupError(f"No item has all of the tags {', '.join(tags)} at once. Give fewer.")
    log.info("Items with those tags: %d of %d.", len(chosen), len(items))
    return chosen


def _tag_values(item: Item, key: str) -> set[str]:
    own = (value for name, value in item.tags.items() if _key(name) == _key(key))
    return set().union(*map(_spellings, own))


def _key(name: str) -> str:
    # A table's column "Question type" became the tag `question_type`.
    return name.strip().casefold().replace(" ", "_")


def _spellings(value: TagValue | Iterable[TagValue]) -> set[str]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return {str(one).strip().casefold() for one in values}


def sampled(items: Sequence[Item], count: int, strata: str | None, seed: int) -> list[Item]:
    """Pick `count` items at random for each value of the tag `strata`.

    With only two possible answers, such as Yes and No, the sample is balanced between them.
    """
    pools: dict[str, list[Item]] = {}
    for item in sorted(items, key=lambda item: seed_of(seed, "sample", item.id)):
        pools.setdefault(repr(item.tags.get(strata or "")), []).append(item)
    chosen = {item.id for pool in pools.values() for item in _alternating(pool)[:count]}
    return [item for item in items if item.id in chosen]


def _alternating(items: list[Item]) -> list[Item]:
    answers = dict.fromkeys(item.answer for item in items)
    if len(answers) != 2:
        return items
    sides = ([item for item in items if item.answer == answer] for answer in answers)
    return [item for item in chain.from_iterable(zip_longest(*sides)) if item]


def in_shard(items: Sequence[Item], shard: tuple[int, int]) -> list[Item]:
    """Return a shard's items. Media files are dealt out in turn, so each is decoded only once."""
    number, count = shard
    places = {media: place for place, media in enumerate(dict.fromkeys(i.media for i in items))}
    if len(places) < count:
        raise SetupError(f"There are {len(places)} media files for {count} shards. Use fewer.")
    return [item for item in items if places[item.media] % count == number - 1]


def check_selected(dataset: Dataset, items: Sequence[Item]) -> Dataset:
    """Return the data set with only these items, and log their problems."""
    lines = {None, *(dataset.lines[item.id] for item in items)}
    problems = tuple(p for p in dataset.problems if p.severity == "error" or p.line in lines)
    dataset = check_media(replace(dataset, items=tuple(items), problems=problems))
    faults = [problem for problem in dataset.problems if problem.severity != "warning"]
    if all(item.id in dataset.unavailable for item in dataset.items):
        raise DataError(faults)
    log_problems(faults, "problems: see `anchor check`")
    warnings = [problem for problem in dataset.problems if problem.severity == "warning"]
    log_problems(warnings, "warnings: see `anchor check`")
    return dataset


def log_problems(problems: Sequence[Problem | str], kind: str) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(problems) > _PROBLEMS_SHOWN:
        log.warning("... and %d more %s.", len(problems) - _PROBLEMS_SHOWN, kind)


def with_media_tags(
    items: Sequence[Item], protocol: Protocol, library: Library
) -> tuple[list[Item], bool]:
    """Return the items with the protocol's tags from their media, and whether all got them."""
    if (find := protocol.tags_from_media) is None:
        return list(items), True
    playable, troubles = list(library.playable(items)), dict[str, None]()

    def measured(pair: tuple[Item, ItemMedia]) -> Item:
        item, source = pair
        try:
            tags = find(item, source.digest, source.window)
        except (MediaError, SetupError) as error:
            troubles[str(error)], tags = None, {}
        advance()
        return item.model_copy(update={"tags": {**item.tags, **tags}})

    with (
        progress("Measuring the media", len(playable)) as advance,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        found = {item.id: item for item in pool.map(measured, playable)}
    log_problems(list(troubles), "files that could not be measured")
    return [found.get(item.id, item) for item in items], not troubles
