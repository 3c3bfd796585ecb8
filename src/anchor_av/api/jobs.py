"""What a `run` command comes to: its items, its models and how each is asked."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain, zip_longest
from typing import Self

from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import DataError, MediaError, Problem, SetupError
from anchor_av.core.items import Item, TagValue
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import SCORING_VERSION, RunInfo
from anchor_av.core.settings import Settings
from anchor_av.formats.dataset import Dataset, check_media
from anchor_av.models.base import Model
from anchor_av.running.asking import refuse_unanswerable
from anchor_av.running.models import ModelPool, refuse_written_questions
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.progress import log, progress
from anchor_av.running.prompts import Prompts
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.running.store import RowKey
from anchor_av.scoring.witness.asking import witness_of


@dataclass(frozen=True)
class Job:
    info: RunInfo
    # Those to ask, and all of the data set: swapped sound and examples can come from any.
    items: Sequence[Item]
    all_items: Sequence[Item]
    library: Library
    models: dict[str, Model]
    transcribers: dict[str, Model]
    judges: Sequence[Model]
    witness: Model | None
    protocol: Protocol
    prompts: Prompts

    @classmethod
    def of(
        cls,
        cast: ModelPool,
        *,
        data: str,
        whole: Dataset,
        scope: Sequence[Item],
        shard: tuple[int, int] | None = None,
        asked: Dataset,
        models: dict[str, Model],
        judges: Sequence[Model],
        witness: Model | None = None,
        conditions: Sequence[str],
        protocol: Protocol,
        settings: Settings,
        prompts: Prompts,
    ) -> Self:
        """Of the `whole` data set, `scope` is for all shards, and `asked` for this one."""
        if not models:
            raise SetupError("Name at least one model.")
        # Before any answer is bought, so that a witness that cannot serve is refused in time.
        record = witness and witness_of(witness, protocol, prompts)
        library = Library(whole.items, asked.unavailable, cast.footage)
        sounding = any(source.info.has_sound for _, source in library.playable(scope))
        transcribers = cast.transcribers(models.values(), conditions if sounding else (), settings)
        info = RunInfo(
            toolkit_version=version("anchor-av"),
            data=data,
            protocol=protocol.name,
            prompts=prompts.asking_key(protocol),
            replaced_prompts=prompts.replaced,
            arms=tuple(
                make_arm(model, condition, settings, protocol, transcribers.get(name))
                for name, model in models.items()
                for condition in conditions
            ),
            families={name: model.family for name, model in models.items()},
            set_aside=tuple(str(p) for p in asked.problems if p.severity == "error"),
            shard=shard,
            scope=digest([(one.id, one.question, one.options) for one in scope]) if shard else "",
            witness=record,
        )
        everyone = (models, transcribers, judges, witness)
        return cls(info, asked.items, whole.items, library, *everyone, protocol, prompts)

    def rows(self) -> dict[RowKey, Task | Unplayable]:
        rows = dict(plan(self.info, self.info.arms, self.items, self.library))
        tasks = [row for row in rows.values() if isinstance(row, Task)]
        refuse_unanswerable(tasks, self.models)
        if self.protocol.marking != "outline":
            refuse_written_questions(tasks)
        return rows

    def key(self, *others: object) -> str:
        """Of all that the run's report depends on, short of the replies."""
        sources = (self.library.source(item) for item in self.items)
        everyone = (*self.models.values(), *self.transcribers.values(), *self.judges)
        return digest(
            SCORING_VERSION,
            self.info,
            [item.model_dump_json() for item in self.all_items],
            [(s.digest, s.info) if isinstance(s, ItemMedia) else str(s) for s in sources],
            [(m.name, m.family, m.profile.identity, m.config.prices) for m in everyone],
            self.prompts.judging_key(),
            [judge.config.trial for judge in self.judges],
            others,
        )


# MERGED Which items a command asks, and what has to be known of them before any money is spent.

_PROBLEMS_SHOWN = 10
_VALUES_SHOWN = 20

Tags = Mapping[str, TagValue | Iterable[TagValue]]


def tagged(items: Sequence[Item], tags: Tags | None) -> Sequence[Item]:
    """The items that have, for every key, one of its values. Letter case does not matter."""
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
    """A table's column "Question type" became the tag `question_type`."""
    return name.strip().casefold().replace(" ", "_")


def _spellings(value: TagValue | Iterable[TagValue]) -> set[str]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return {str(one).strip().casefold() for one in values}


def sampled(items: Sequence[Item], count: int, strata: str | None, seed: int) -> list[Item]:
    """`count` items for each value of the tag `strata`. Two answers, as Yes and No, stay even."""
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
    """Media files are dealt out in turn, so that each is decoded by one shard only."""
    number, count = shard
    places = {media: place for place, media in enumerate(dict.fromkeys(i.media for i in items))}
    if len(places) < count:
        raise SetupError(f"There are {len(places)} media files for {count} shards. Use fewer.")
    return [item for item in items if places[item.media] % count == number - 1]


def checked(dataset: Dataset, items: Sequence[Item]) -> Dataset:
    """The items to ask, with their problems told."""
    lines = {None, *(dataset.lines[item.id] for item in items)}
    problems = tuple(p for p in dataset.problems if p.severity == "error" or p.line in lines)
    dataset = check_media(replace(dataset, items=tuple(items), problems=problems))
    faults = [problem for problem in dataset.problems if problem.severity != "warning"]
    if all(item.id in dataset.unavailable for item in dataset.items):
        raise DataError(faults)
    tell(faults, "problems: see `anchor check`")
    warnings = [problem for problem in dataset.problems if problem.severity == "warning"]
    tell(warnings, "warnings: see `anchor check`")
    return dataset


def tell(problems: Sequence[Problem | str], kind: str) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(problems) > _PROBLEMS_SHOWN:
        log.warning("... and %d more %s.", len(problems) - _PROBLEMS_SHOWN, kind)


def with_media_tags(
    items: Sequence[Item], protocol: Protocol, library: Library
) -> tuple[list[Item], bool]:
    """The items with the tags that the protocol takes from media, and whether all got them."""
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
    tell(list(troubles), "files that could not be measured")
    return [found.get(item.id, item) for item in items], not troubles
