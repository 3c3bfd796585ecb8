"""Which of a detector's fixed classes a phrase names. No class is better than a wrong one."""

import re
from collections.abc import Iterable

_ARTICLE = re.compile(r"^(?:the|an?)\s+", re.IGNORECASE)
# The thing itself is named before any of these: a "man on a horse" is no horse.
_AFTER_THE_HEAD = re.compile(
    r"\s(?:of|on|in|at|by|to|with|without|from|near|next|beside|behind|under|above|over|against"
    r"|inside|that|which|who|is|are|was|has|have|\w+ing (?:an?|the|his|her|its|their))\b|[,(]"
)
# Each word names a kind of the class, never the other way round: not every bird is a parrot.
_KINDS = {
    "person": "man men woman women boy girl child children kid baby people lady cyclist pedestrian",
    "bicycle": "bike",
    "motorcycle": "motorbike",
    "airplane": "aeroplane plane",
    "car": "taxi",
    "truck": "lorry",
    "dog": "puppy",
    "cat": "kitten",
    "bird": "parrot cockatoo pigeon duck seagull owl eagle",
    "couch": "sofa",
    "tv": "television",
    "cell phone": "smartphone",
}
_CLASS_OF = {word: label for label, words in _KINDS.items() for word in words.split()}


def plain_name(phrase: str) -> str:
    """A name as a prompt and a label: on one line, without an article."""
    return _ARTICLE.sub("", " ".join(phrase.split())).strip(" .")


def match_label(phrase: str, labels: Iterable[str]) -> str | None:
    """The longest label that the phrase's head ends in.

    >>> [match_label(p, ["dog", "hot dog"]) for p in ("white dogs", "a hot dog", "dog collar")]
    ['dog', 'hot dog', None]
    """
    words = _words(_AFTER_THE_HEAD.split(phrase.casefold())[0])
    if not words:
        return None
    known = {tuple(_words(label)): label for label in labels}
    *before, last = words
    singulars = [last, last.removesuffix("s"), re.sub(r"(?<=[sxh])es$", "", last)]
    for first in range(len(words)):
        for noun in singulars:
            if label := known.get((*before[first:], noun)):
                return label
    kinds = (known.get(tuple(_CLASS_OF[noun].split())) for noun in singulars if noun in _CLASS_OF)
    return next(filter(None, kinds), None)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['’]s)?", text.casefold())
