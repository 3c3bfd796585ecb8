"""A plausible answer that is certainly wrong, made without a model."""

import re
from random import Random

# In a longer answer the changed word may be a detail, and the answer still right.
_MOST_WORDS = 6
_WORD = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:['’-]\w+)*")
_COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COLOURS = ("black", "white", "red", "green", "blue", "yellow")
_OPPOSITES = (
    ("left", "right"),
    ("before", "after"),
    ("inside", "outside"),
    ("indoors", "outdoors"),
    ("above", "below"),
    ("first", "last"),
    ("louder", "quieter"),
    ("faster", "slower"),
    ("man", "woman"),
    ("boy", "girl"),
)
_VERDICTS = {"yes": "No", "no": "Yes", "true": "False", "false": "True"}
_VERDICT = re.compile(rf"({'|'.join(_VERDICTS)})(?:[.,!]|$)", re.IGNORECASE)
# "3" would change nothing that "at least 2" or "about 4" claims.
_HEDGES = {"about", "around", "approximately", "roughly", "least", "most", "than", "or", "not"}


def wrong_open_answer(answer: str, question: str, chance: Random) -> str | None:
    """The answer with the word that carries it exchanged; None if no such word is known."""
    if verdict := _VERDICT.match(answer):
        return _VERDICTS[verdict[1].lower()]
    found = list(_WORD.finditer(answer))
    words = {word[0].lower() for word in found}
    if len(found) > _MOST_WORDS or words & _HEDGES:
        return None
    # A word that the question gives is not what it asks for, unless it offers a choice.
    given = {word.lower() for word in _WORD.findall(question)}
    for match in found:
        word = match[0].lower()
        rivals = [rival for rival in _rivals(word) if rival not in words]
        if rivals and (word not in given or len(found) == 1):
            return answer[: match.start()] + chance.choice(rivals) + answer[match.end() :]
    return None


def _rivals(word: str) -> list[str]:
    if word.isdecimal() and len(word) < 10:
        return [str(int(word) + step) for step in (2, 3, 5)]
    kind = next((kind for kind in (_COUNTS, _COLOURS, *_OPPOSITES) if word in kind), ())
    return [rival for rival in kind if rival != word]
