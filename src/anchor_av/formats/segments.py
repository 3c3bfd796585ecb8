"""Writing questions from labelled segments: one for each label that a video has."""

import random
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item, Step
from anchor_av.core.spans import Span, covers, merge
from anchor_av.formats.reader import derive_id

_DISTRACTORS = 3
# How many labels of a large vocabulary are tried for one question.
_DRAWS = 60
_WHICH = "Which of these {noun}s can be seen in the video?"
_WHEN = 'When can this {noun} be seen in the video: "{label}"?'
_STOP_WORDS = frozenset(
    ("a", "an", "and", "at", "e", "for", "from", "g", "in", "into", "of", "on", "or", "the", "to")
)


@dataclass(frozen=True)
class LabelledSegment:
    """One video or clip, and what its questions have in common."""

    media: str
    group: str
    # What a label is of, such as "action".
    noun: str
    # Every label that holds anywhere in it, whether or not it is asked about.
    true: Collection[str]
    # Sorted labels to draw wrong options from, the best source first.
    pools: Sequence[Sequence[str]]
    tags: dict[str, Any]
    segment: Span | None = None
    extra: dict[str, Any] = field(default_factory=dict)


def label_question(video: LabelledSegment, label: str, instances: Iterable[Span]) -> Item:
    """Return an item that asks which label is seen, with all its instances as evidence.

    If there are too few wrong options, it asks when the label is seen.
    """
    rng = random.Random(seed_of(video.media, label))
    wrong = _distractors(video, rng)
    asked: dict[str, Any] = {"question": _WHEN.format(noun=video.noun, label=label)}
    if wrong:
        options = rng.sample([label, *wrong], len(wrong) + 1)
        asked = {"question": _WHICH.format(noun=video.noun), "options": options, "answer": label}
    return Item(
        id=derive_id(video.media, [video.media, label]),
        media=video.media,
        segment=video.segment,
        reference=(Step(cue="visual", spans=joined(instances), description=label),),
        group=video.group,
        tags=video.tags | {"worded_by": "template", "form": "which" if wrong else "when"},
        labelled_by="source",
        extra=video.extra,
        **asked,
    )


def joined(instances: Iterable[Span]) -> tuple[Span, ...]:
    """Sort spans and merge overlaps. Unlike `merge`, this keeps an instant that stands alone."""
    given = set(instances)
    lasting = merge(given)
    instants = [span for span in given if span[0] == span[1] and not covers(lasting, span[0])]
    return tuple(sorted(lasting + instants))


def _distractors(video: LabelledSegment, rng: random.Random) -> list[str]:
    """Draw wrong options that are unlike every true label, or none if there are too few.

    They are also unlike each other, or a similar pair could be ruled out without the video.
    """
    chosen: list[str] = []
    for pool in video.pools:
        for label in rng.sample(pool, min(len(pool), _DRAWS)):
            if not any(_alike(label, other) for other in (*video.true, *chosen)):
                chosen.append(label)
            if len(chosen) == _DISTRACTORS:
                return chosen
    return []


def _alike(first: str, second: str) -> bool:
    """Return whether half the words of one label are in the other: "Diving", "Cliff diving"."""
    ours, theirs = _words(first), _words(second)
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


@lru_cache(maxsize=4096)
def _words(label: str) -> frozenset[str]:
    words = set(re.findall(r"\w+", label.casefold())) - _STOP_WORDS
    return frozenset(word.removesuffix("s") for word in words)
