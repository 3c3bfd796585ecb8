"""Reading a reply as Yes or No, and sorting by plain rules the replies that are neither."""

import re
import unicodedata

from anchor_av.core.results import Irrelevance

# Enough for any answer and its first sentences; it keeps a runaway reply cheap to read.
_READ_CHARACTERS = 2000
_MARKUP = re.compile(r"[*_`#\"“”()\[\]]|(?<!\w)['\u2018\u2019]|['\u2018\u2019](?!\w)")
_OPENING = re.compile(
    r"(?:(?:the |my )?(?:final )?answer(?: is\s*:?|\s*:)\s*)?(yes|no)"
    r"(?:\Z|[ \t]*(?:[,;:!\n\u2013\u2014]|\.(?!\s*\d))|\s+-\s)"
)
# A `no` before a noun, as in "Yes, there is no difference", takes nothing back.
_OTHER = {
    "no": re.compile(r"\byes\b"),
    "yes": re.compile(r"\bno\b(?![ -]\w)|(?:^|[.,;:!?\n]|\b(?:and|or|but|actually))\s*no\b"),
}
_CANNOT = r"(?:can ?not|can't|(?:could|do|did)(?: not|n't)|unable to|not able to)"
_DOUBT = re.compile(
    rf"\bi(?:'m| am)? {_CANNOT} (?:say|tell|know|answer|determine|decide|hear|listen|be sure)\b"
    r"|\b(?:not sure|unsure|no idea|maybe|perhaps|wait|impossible to|hard to (?:say|tell))\b"
)
_AUDIO = r"(?:audio|sounds?|speech|recordings?|clip)"
# The first that matches decides. Nothing tells a random reply by its words.
_RULES: dict[Irrelevance, re.Pattern[str]] = {
    "no audio": re.compile(
        rf"\bno {_AUDIO}\b|\b{_CANNOT} (?:hear|listen)\b"
        rf"|\b{_CANNOT} (?:access|process|detect|receive)\b[^.]{{0,30}}\b{_AUDIO}\b"
    ),
    "no question": re.compile(
        rf"\bno question\b|\b(?:{_CANNOT} (?:understand|find|see)|repeat|provide|clarify|what is)"
        r" (?:the|your|a|any) question\b"
    ),
    "transcription": re.compile(
        r"\btranscri(?:pt|ption|bed)\b|\b(?:audio|recording|clip|speaker|person|voice) says\b"
        r"|\bcontent of (?:this|the) (?:audio|recording|clip) is\b"
    ),
    "speaker": re.compile(
        r"\b(?:speaker|voice|person speaking) (?:is|sounds like|appears to be|seems to be) "
        r"(?:an? )?(?:\w+ )?(?:male|female|man|woman|child|named|called)\b"
    ),
    "speculation": re.compile(r"\b(?:maybe|perhaps|possibly|probably|might|could be|i guess)\b"),
}


def strict_answer(text: str) -> str | None:
    """Return `Yes` or `No` if the reply is that word alone, in any case and with any space around
    it.

    >>> strict_answer(" YES\\n"), strict_answer("Yes.")
    ('Yes', None)
    """
    word = text.strip().lower()
    return word.capitalize() if word in ("yes", "no") else None


def lenient_answer(text: str) -> str | None:
    """Return `Yes` or `No` if the reply opens with that word, set off, and does not take it back.

    >>> lenient_answer("**No**, they differ."), lenient_answer("No idea")
    ('No', None)
    """
    plain = _plain(text)
    opening = _OPENING.match(plain)
    if opening is None:
        return None
    word, rest = opening[1], plain[opening.end() :]
    return None if _OTHER[word].search(rest) or _DOUBT.search(rest) else word.capitalize()


def sort_by_rule(text: str) -> Irrelevance:
    """Return why a reply that the strict rule does not take is irrelevant, as far as its words
    tell.
    """
    if not text.strip():
        return "empty"
    if lenient_answer(text):
        return "wording"
    plain = _plain(text)
    letters = [letter for letter in plain if letter.isalpha()]
    if 2 * sum("LATIN" not in unicodedata.name(letter, "") for letter in letters) > len(letters):
        return "language"
    return next((kind for kind, rule in _RULES.items() if rule.search(plain)), "unsorted")


def _plain(text: str) -> str:
    bare = _MARKUP.sub("", text.strip()[:_READ_CHARACTERS])
    return bare.strip().lower().replace("\u2019", "'")
