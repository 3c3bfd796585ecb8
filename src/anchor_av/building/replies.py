"""What all stages read alike in a reply: lines of `Name: value`, and refusals."""

import re

_LINE = re.compile(r"[\s>#*_•-]*(?:\d+[.)]\s*)?[*_]*([A-Za-z][A-Za-z\d ]{0,24})[*_]*[:：](.*)")
_MEDIA = r"(?:audio|video|clip|images?|pictures?|frames|recording|file)"
_REFUSAL = re.compile(
    r"(?:unfortunately |i m afraid |it (?:seems|appears|looks like) (?:that )?)?"
    r"(?:(?:i m |i am )?(?:so |very |really )?sorry|i apologi[sz]e|(?:my )?apologies"
    r"|as an? (?:\w+ ){0,3}(?:ai|language model)"
    r"|i (?:can ?not|can t|won t|will not|a?m (?:unable|not able)|(?:do not|don t) (?:have|see))"
    rf"|(?:there (?:is|was) )?no {_MEDIA} (?:\w+ ){{0,3}}(?:provided|attached|shared|received)"
    r"|please (?:provide|upload|share|attach))\b"
)
# "I cannot identify people, but the clip shows" goes on to do what was asked.
_ONLY_NAMES = re.compile(r"\b(?:identify|recogni[sz]e)\b.*\b(?:but|however)\b")
_OPENING_CHARACTERS = 200


def labelled(line: str) -> tuple[str, str]:
    """The name in lower case and the value, without list marks or emphasis. Empty if none."""
    found = _LINE.fullmatch(line)
    return (found[1].strip().casefold(), found[2].strip(" \t*_")) if found else ("", "")


def last_values(text: str) -> dict[str, str]:
    """Only the last line of each name counts: an earlier one may be quoted from the material."""
    return dict(map(labelled, text.splitlines()))


def refuses(text: str) -> bool:
    """Whether a text opens by saying that the model will not, or has nothing to go by.

    >>> refuses("I can't hear audio."), refuses("A man says sorry."), refuses('"Sorry," he says.')
    (True, False, False)
    """
    opening = " ".join(re.findall(r"\w+", text[:_OPENING_CHARACTERS].casefold()))
    quoted = text.lstrip().startswith(('"', "“"))
    return not quoted and bool(_REFUSAL.match(opening)) and not _ONLY_NAMES.search(opening)
