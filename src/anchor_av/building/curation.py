"""The stages of `anchor build curate`."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from unicodedata import normalize

from scipy.cluster.hierarchy import DisjointSet

from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import Pipeline, RejectedError, last_values, source_of
from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.modality import NEEDS_TAG
from anchor_av.core.requests import Fixed, Form, Pick, Reply, Request
from anchor_av.core.spans import Span
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import ItemMedia, Library

# MERGED Questions that are asked twice about the same stretch of the same media.

# Marks within a word stay, so that 1.5 is not 15, nor C++ C.
_QUOTES = "\"'“”‘’«»¿¡"
_STOPS = ".,;:!?。"


class Duplicates:
    """Remembers the items that it has let through."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[Span, str]]] = {}

    def admit(self, item: Item, source: ItemMedia) -> Item:
        """The item, unless an earlier one is the same. Its wrong options do not matter."""
        texts = [_plain(item.question), _plain(item.answer or "")]
        if item.answer is None or texts[1].endswith("above"):
            # "None of the above" says nothing by itself.
            texts += sorted(map(_plain, item.options))
        # "At 3s" is another moment in a segment that starts elsewhere.
        timed = item.clock == "segment" and any(map(str.isdigit, "".join(texts)))
        key = digest(source.digest, texts, source.window[0] if timed else 0.0)
        earlier = self._seen.setdefault(key, [])
        for window, name in earlier:
            if _mostly_overlap(window, source.window):
                raise RejectedError(f"Duplicate: of {name}.")
        earlier.append((source.window, item.id))
        return item


def _plain(text: str) -> str:
    words = normalize("NFKC", text).casefold().replace("’", "'").split()
    return " ".join(filter(None, (w.lstrip(_QUOTES).rstrip(_QUOTES + _STOPS) for w in words)))


def _mostly_overlap(one: Span, other: Span) -> bool:
    """By half of the shorter. Neighbouring segments often share a sliver."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= min(one[1] - one[0], other[1] - other[0]) / 2


# MERGED ANCHOR's categories and domains (Julin, Kundu et al., 2026). The glosses are ours.

CATEGORY_TAG = "category"
DOMAIN_TAG = "domain"

# What a question is for.
CATEGORIES = {
    "Information Query": "a fact: what, who, where, how many, which sound",
    "Sports": "athletic or outdoor action",
    "Gaming": "play in a video game or in esports",
    "Shopping": "a product, a price or a purchase",
    "Sentiment": "a feeling, an opinion or a tone",
    "Egocentric Agent": "a task seen through the doer's eyes, or its next step",
    "Social Interaction": "what passes between people",
}
# What its video is about.
DOMAINS = {
    "Movies, TV & Animation": "films, series, shows and cartoons",
    "Pets & Animals": "animals, tame or wild",
    "Science & Knowledge": "lessons, experiments and explanations",
    "Life & Practical Skills": "daily life, cooking, crafts and repairs",
    "Humanities & Society": "history, the arts, culture and news",
    "Sports & Adventure": "sport, exercise and the outdoors",
    "Social Trends & Reactions": "vlogs, challenges and reactions",
    "Technology & Gaming": "devices, software and games",
    "Business & Commerce": "products, advertising, trade and money",
}


# MERGED Having a model place each item in ANCHOR's taxonomy, from its text.

_FORM: Form = (
    Fixed("Category:"),
    Pick(tuple(f" {name}" for name in CATEGORIES)),
    Fixed("\nDomain:"),
    Pick(tuple(f" {name}" for name in DOMAINS)),
)
_MOST_DESCRIPTIONS = 8


def labels_of(item: Item, model: Model, workshop: Pipeline) -> dict[str, str]:
    """The item's category and domain, as tags."""
    return workshop.ask(model, label_request(item, model, workshop.prompts), read_labels)


def label_request(item: Item, model: Model, prompts: Prompts) -> Request:
    descriptions = [step.description for step in item.reference if step.description]
    prompt = prompts.render(
        "curate-labels",
        categories=CATEGORIES,
        domains=DOMAINS,
        question=item.question,
        answer=item.answer or "",
        descriptions=descriptions[:_MOST_DESCRIPTIONS],
    )
    return Request((prompt,), _FORM if model.profile.fills_forms else ())


def read_labels(reply: Reply) -> dict[str, str] | None:
    fields = last_values(reply.text) if reply.status == "answered" else {}
    category = _named(fields.get(CATEGORY_TAG, ""), CATEGORIES)
    domain = _named(fields.get(DOMAIN_TAG, ""), DOMAINS)
    return {CATEGORY_TAG: category, DOMAIN_TAG: domain} if category and domain else None


def _named(value: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if _words(name) == _words(value)), None)


def _words(text: str) -> str:
    return " ".join(word for word in re.findall("[a-z]+", text.lower()) if word != "and")


# MERGED Seeded splits that share no media file and no group.

SPLIT_TAG = "split"
SPLITS = ("train", "validation", "test")
_STEPS = 10**9


def require_shares(shares: Sequence[float]) -> None:
    if len(shares) != len(SPLITS) or min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise SetupError(
            "The splits need three shares, for train, validation and test, such as 80 10 10. "
            "None may be negative, and one must be above 0."
        )


def assign_splits(
    members: Iterable[tuple[str, str | None]], shares: Sequence[float], seed: int
) -> dict[str, str]:
    """The split of each media digest, given the digest and the group of each item.

    All that is tied by files or groups draws one lot, by its name alone, so other items cannot
    move it. A group's name comes before a file's, so that a new file does not move its group.
    """
    ties = DisjointSet()
    for content, group in members:
        ties.add(("media", content))
        if group is not None:
            ties.add(("group", group))
            ties.merge(("media", content), ("group", group))
    found: dict[str, str] = {}
    for tied in ties.subsets():
        lot = seed_of(seed, "split", min(tied)) % _STEPS / _STEPS * sum(shares)
        split = next(
            name for name, end in zip(SPLITS, accumulate(shares), strict=True) if lot < end
        )
        found |= {name: split for kind, name in tied if kind == "media"}
    return found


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

    def curate(self, workshop: Pipeline, items: Sequence[Item]) -> Iterator[Item]:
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
