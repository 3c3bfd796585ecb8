"""The stages of `anchor build curate`: duplicates, the modality test, taxonomy and splits."""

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

# These are stripped only at a word's ends, so that 1.5 is not 15, nor C++ C.
_QUOTES = "\"'“”‘’«»¿¡"
_STOPS = ".,;:!?。"


CATEGORY_TAG = "category"
DOMAIN_TAG = "domain"

# The categories and domains are ANCHOR's (Julin, Kundu et al., 2026). Their descriptions are ours.
# A category says what a question is for.
CATEGORIES = {
    "Information Query": "a fact: what, who, where, how many, which sound",
    "Sports": "athletic or outdoor action",
    "Gaming": "play in a video game or in esports",
    "Shopping": "a product, a price or a purchase",
    "Sentiment": "a feeling, an opinion or a tone",
    "Egocentric Agent": "a task seen through the doer's eyes, or its next step",
    "Social Interaction": "what passes between people",
}
# A domain says what a video is about.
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


_FORM: Form = (
    Fixed("Category:"),
    Pick(tuple(f" {name}" for name in CATEGORIES)),
    Fixed("\nDomain:"),
    Pick(tuple(f" {name}" for name in DOMAINS)),
)
_MAX_DESCRIPTIONS = 8


SPLIT_TAG = "split"
SPLITS = ("train", "validation", "test")
_DRAW_STEPS = 10**9


_RECORD_KEY = "curation"


class Duplicates:
    """A filter for questions that are asked twice about the same part of the same media."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[Span, str]]] = {}

    def admit(self, item: Item, source: ItemMedia) -> Item:
        """Return the item, or reject it if it repeats an earlier one. Wrong options are ignored."""
        texts = [_normalise(item.question), _normalise(item.answer or "")]
        if item.answer is None or texts[1].endswith("above"):
            # "None of the above" says nothing by itself.
            texts += sorted(map(_normalise, item.options))
        # "At 3s" is another moment in a segment that starts elsewhere.
        timed = item.clock == "segment" and any(map(str.isdigit, "".join(texts)))
        key = digest(source.digest, texts, source.window[0] if timed else 0.0)
        earlier = self._seen.setdefault(key, [])
        for window, name in earlier:
            if _mostly_overlap(window, source.window):
                raise RejectedError(f"Duplicate: of {name}.")
        earlier.append((source.window, item.id))
        return item


def label_request(item: Item, model: Model, prompts: Prompts) -> Request:
    descriptions = [step.description for step in item.reference if step.description]
    prompt = prompts.render(
        "curate-labels",
        categories=CATEGORIES,
        domains=DOMAINS,
        question=item.question,
        answer=item.answer or "",
        descriptions=descriptions[:_MAX_DESCRIPTIONS],
    )
    return Request((prompt,), _FORM if model.profile.fills_forms else ())


def read_labels(reply: Reply) -> dict[str, str] | None:
    fields = last_values(reply.text) if reply.status == "answered" else {}
    category = _match_name(fields.get(CATEGORY_TAG, ""), CATEGORIES)
    domain = _match_name(fields.get(DOMAIN_TAG, ""), DOMAINS)
    return {CATEGORY_TAG: category, DOMAIN_TAG: domain} if category and domain else None


def require_shares(shares: Sequence[float]) -> None:
    if len(shares) != len(SPLITS) or min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise SetupError(
            "The splits need three shares, for train, validation and test, such as 80 10 10. "
            "None may be negative, and one must be above 0."
        )


def assign_splits(
    members: Iterable[tuple[str, str | None]], shares: Sequence[float], seed: int
) -> dict[str, str]:
    """Return the split of each media digest, given the digest and the group of each item.

    Splits share no media file and no group. Items linked by either get one seeded draw, which
    depends only on a name, so other items cannot move them. A group's name is preferred to a
    file's, so that a new file does not move its group.
    """
    linked = DisjointSet()
    for content, group in members:
        linked.add(("media", content))
        if group is not None:
            linked.add(("group", group))
            linked.merge(("media", content), ("group", group))
    found: dict[str, str] = {}
    for cluster in linked.subsets():
        draw = seed_of(seed, "split", min(cluster)) % _DRAW_STEPS / _DRAW_STEPS * sum(shares)
        split = next(
            name for name, end in zip(SPLITS, accumulate(shares), strict=True) if draw < end
        )
        found |= {name: split for kind, name in cluster if kind == "media"}
    return found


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

    def curate(self, pipeline: Pipeline, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the curated items. The free stage goes first, and only kept items are labelled."""
        # Splits are drawn over all the items, so that none depends on what a model said.
        members = ((source.digest, item.group) for item, source in self.library.playable(items))
        splits, duplicates = assign_splits(members, self.shares, self.seed), Duplicates()

        def distinct(item: Item) -> Item:
            return duplicates.admit(item, source_of(self.library, item))

        def labelled(item: Item) -> Item:
            tags = _ask_labels(item, self.labeller, pipeline)
            return self._tagged(
                item, tags | {SPLIT_TAG: splits[source_of(self.library, item).digest]}
            )

        stream = pipeline.stage("Duplicates", None, items, distinct)
        stream = self.screener.screen(pipeline, stream)
        stream = pipeline.stage("Keep", None, stream, self._kept)
        return pipeline.stage("Taxonomy", self.labeller, stream, labelled)

    def _kept(self, item: Item) -> Item:
        needs = str(item.tags[NEEDS_TAG])
        self.classes[needs] += 1
        if needs not in self.keep:
            raise RejectedError(f"Classed as {needs}.")
        return item

    def _tagged(self, item: Item, tags: dict[str, str]) -> Item:
        """Add the tags. A source's own tag of the same name is kept as `source_NAME`.

        Tags from an earlier curation are replaced.
        """
        theirs = () if _RECORD_KEY in item.extra else [name for name in tags if name in item.tags]
        moved = {f"source_{name}": item.tags[name] for name in theirs}
        record = {"version": 1, "labeller": self.labeller.name, "seed": self.seed}
        return item.model_copy(
            update={"tags": item.tags | moved | tags, "extra": item.extra | {_RECORD_KEY: record}}
        )


def _normalise(text: str) -> str:
    words = normalize("NFKC", text).casefold().replace("’", "'").split()
    return " ".join(filter(None, (w.lstrip(_QUOTES).rstrip(_QUOTES + _STOPS) for w in words)))


def _mostly_overlap(one: Span, other: Span) -> bool:
    """Return whether spans share half of the shorter. Neighbours often share a sliver."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= min(one[1] - one[0], other[1] - other[0]) / 2


def _ask_labels(item: Item, model: Model, pipeline: Pipeline) -> dict[str, str]:
    """Have a model choose the item's category and domain from its text, and return the tags."""
    return pipeline.ask(model, label_request(item, model, pipeline.prompts), read_labels)


def _match_name(value: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if _words(name) == _words(value)), None)


def _words(text: str) -> str:
    return " ".join(word for word in re.findall("[a-z]+", text.lower()) if word != "and")
