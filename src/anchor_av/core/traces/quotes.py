"""Quoted words, and which of them are offered as speech."""

import re

from anchor_av.core.traces.labels import unescape
from anchor_av.core.traces.times import is_not_applicable

# An apostrophe between letters neither opens nor closes a quotation.
QUOTED = re.compile(
    r"\"((?:[^\"\\\n]|\\.){0,2000}+)\"|“([^“”\n]*+)”|«([^«»\n]*+)»|「([^「」\n]*+)」"
    r"|(?<![\w'’])['‘]((?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}+)['’](?!\w)"
)
WRITING = r"(?:sign|text|caption|subtitle|label|banner|screen|title|logo|poster|shirt|board)s?"
_SPEECH = (
    r"(?:say(?:s|ing)?|said|speak(?:s|ing)?|spoken?|speech|voice(?:over)?|narrator|speaker"
    r"|(?:ask|shout|yell|whisper|scream|exclaim|answer|mention|repeat|utter|respond|comment"
    r"|remark|explain|chant|add)(?:s|ed|ing)?|(?:stat|announc|narrat|declar)(?:es?|ed|ing)"
    r"|repl(?:y|ies|ied|ying)|sing(?:s|ing)?|sang|sung|tell(?:s|ing)?|told|call(?:s|ed|ing) out"
    r"|words?|phrase|line|lyrics?|dialogue|transcript)"
)
_SPEECH_BEFORE = re.compile(rf"\b{_SPEECH}\b(?:[ ,:(]++[\w.:'’-]++\)?){{0,5}}[ ,:*–—-]*+$", re.I)
_OTHER_BEFORE = re.compile(
    rf"(?:\b(?:an?|like|sound of)(?: (?!{_SPEECH})\w+)?"
    r"|(?:\b(?:not|never|nobody|no one)|n['’]t) (?:says?|said)"
    rf"|\b{WRITING}(?: \w+){{0,4}} (?:says?|said|saying|reads?|reading))[ ,:]*+$",
    re.IGNORECASE,
)
_SPEECH_AFTER = re.compile(
    r",? (?:(?:\w+ ){0,2}(?:says|said|asks|shouts|replies|whispers)|is (?:said|spoken|sung))\b",
    re.I,
)
_NOISE_AFTER = re.compile(r"[ -](?:sounds?|noises?|effects?|like)\b", re.IGNORECASE)
_CONTINUES = re.compile(r",? ?(?:and|then|and then|followed by)?,? ?")
_NO_WORDS = re.compile(
    r"[\[(<].*[\])>]\.?$"
    r"|(?:there (?:is|are) )?no (?:\w+ )?(?:speech|words|quote|dialogue|audio|one speaks)\b",
    re.IGNORECASE,
)
_BLANK = re.compile(r"(?:n/?a|none|null|not applicable)\.?|<[^<>]*>|\[[^\[\]]*\]", re.IGNORECASE)
_SENTENCE_OF_NONE = re.compile(r"none [a-z]", re.IGNORECASE)


def read_quotes(value: str) -> tuple[str, ...]:
    """The words in a Quote field, with or without quotation marks."""
    value = value.strip()
    unquoted = not value.startswith(('"', "“", "'", "‘"))
    if unquoted and is_not_applicable(value) and not _SENTENCE_OF_NONE.match(value):
        return ()
    if value.startswith('"') and value.endswith('"') and '"' not in value[1:-1].replace('\\"', ""):
        quotes = [value[1:-1]]
    else:
        quotes = [_words(match) for match in QUOTED.finditer(value)]
    if not quotes and not _NO_WORDS.match(value):
        quotes = [value.strip('"“”')]
    return tuple(unescape(quote.strip()) for quote in quotes if _has_words(quote))


def spoken_quotes(text: str) -> tuple[str, ...]:
    """Quotations that prose attributes to a speaker, unlike the "whoosh" of a passing car."""
    quotes: list[str] = []
    spoken_until = -1
    for match in QUOTED.finditer(text):
        if not _has_words(_words(match)):
            continue
        before = text[max(0, match.start() - 80) : match.start()]
        if _NOISE_AFTER.match(text, match.end()) or _OTHER_BEFORE.search(before):
            continue
        if (
            _SPEECH_BEFORE.search(before)
            or _SPEECH_AFTER.match(text, match.end())
            or (quotes and _CONTINUES.fullmatch(text, spoken_until, match.start()))
        ):
            quotes.append(unescape(_words(match).strip(" ,")))
            spoken_until = match.end()
    return tuple(dict.fromkeys(quotes))


def blank_quotes(text: str) -> str:
    """The text at the same length, with no quoted words left to be taken for the writer's own."""
    return QUOTED.sub(lambda match: '"'.ljust(len(match[0]) - 1, "_") + '"', text)


def _words(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _has_words(quote: str) -> bool:
    return any(map(str.isalnum, quote)) and not _BLANK.fullmatch(quote.strip())
