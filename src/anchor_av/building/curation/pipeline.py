"""The stages of `anchor build curate`."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from anchor_av.building.curation.duplicates import Duplicates
from anchor_av.building.curation.labels import labels_of
from anchor_av.building.curation.splits import SPLIT_TAG, assign_splits
from anchor_av.building.modality import Screener
from anchor_av.building.workshop import RejectedError, Workshop, source_of
from anchor_av.core.items import Item
from anchor_av.core.screening import NEEDS_TAG
from anchor_av.models.base import Model
from anchor_av.running.sources import Library

_RECORD_KEY = "curation"


@dataclass
class Curator:
    library: Library
    screener: Screener
    labeller: Model
    keep: Collection[str]
    shares: Sequence[float]
    seed: int
    # How many items fell in each class, kept or not.
    classes: Counter[str] = field(default_factory=Counter)

    def curate(self, workshop: Workshop, items: Sequence[Item]) -> Iterator[Item]:
        """The free stage goes first, and only what is kept is labelled."""
        # Of all the items, so that no split depends on what a model said.
        members = ((source.digest, item.group) for item, source in self.library.playable(items))
        splits, duplicates = assign_splits(members, self.shares, self.seed), Duplicates()

        def distinct(item: Item) -> Item:
            return duplicates.admit(item, source_of(self.library, item))

        def labelled(item: Item) -> Item:
            tags = labels_of(item, self.labeller, workshop)
            return self._tagged(
                item, tags | {SPLIT_TAG: splits[source_of(self.library, item).digest]}
            )

        stream = workshop.stage("Duplicates", None, items, distinct)
        stream = self.screener.screen(workshop, stream)
        stream = workshop.stage("Keep", None, stream, self._kept)
        return workshop.stage("Taxonomy", self.labeller, stream, labelled)

    def _kept(self, item: Item) -> Item:
        needs = str(item.tags[NEEDS_TAG])
        self.classes[needs] += 1
        if needs not in self.keep:
            raise RejectedError(f"Classed as {needs}.")
        return item

    def _tagged(self, item: Item, tags: dict[str, str]) -> Item:
        """A source's own tag of the same name moves aside. Ours from an earlier time does not."""
        theirs = () if _RECORD_KEY in item.extra else [name for name in tags if name in item.tags]
        moved = {f"source_{name}": item.tags[name] for name in theirs}
        record = {"version": 1, "labeller": self.labeller.name, "seed": self.seed}
        return item.model_copy(
            update={"tags": item.tags | moved | tags, "extra": item.extra | {_RECORD_KEY: record}}
        )
