"""Ending text that a model would not end by itself."""

import re

_LOOP_WORDS = 4
# A full stop after a digit may be a decimal point that was cut off.
_SENTENCE_END = re.compile(r"(?<!\d)[.!?](?=\s|$)|[.!?](?=\s)|[。！？]")


def before_loop(text: str) -> str | None:
    """The text up to where it starts to repeat a run of words, or None if it never does.

    >>> before_loop("A dog runs by. A dog runs by. A dog")
    'A dog runs by.'
    """
    words = list(re.finditer(r"\S+", text))
    seen = set()
    for index in range(len(words) - _LOOP_WORDS + 1):
        run = tuple(word[0].casefold() for word in words[index : index + _LOOP_WORDS])
        if run in seen:
            return text[: words[index].start()].rstrip()
        seen.add(run)
    return None


def tidy(text: str) -> str:
    """Text that was cut off, ended at its last sentence, or else at its last whole word.

    >>> tidy("A dog runs by. It has a bro"), tidy("A dog, bro")
    ('A dog runs by.', 'A dog')
    """
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    # A very early stop is more likely an abbreviation or a list number than a sentence.
    if ends and 4 * ends[-1] >= len(text) and has_words(text[: ends[-1]]):
        return text[: ends[-1]]
    shorter = re.sub(r"\S+$", "", text)
    return (shorter if has_words(shorter) else text).rstrip(" ,;:-(\ufffd")


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
