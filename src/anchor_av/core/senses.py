"""Whether a sentence is about what is seen or what is heard, going by its words."""

import re

from anchor_av.core.items import Cue
from anchor_av.core.traces.quotes import WRITING

_SIGHT = (
    rf"{WRITING}(?: \w+){{0,4}}? (?:says?|said|saying|reads?|reading)"
    r"|sees?|seen|saw|seeing|show(?:s|n|ed|ing)?(?! that)|visible|visibly|visuals?|visually"
    r"|on[- ]screen|in view|into view|(?<!time )frames?|camera|close-up|depict\w*|display\w*"
)
_HEARING = (
    r"hears?|heard|hearing|audible|audibly|audio|auditory|sounds?|soundtrack|noises?|voices?"
    r"|voice-?over|says?|said|saying|spoken|speech|narrat\w+|transcript|dialogue"
)
_SIGHTS = r"appear(?:s|ed|ing)?(?! to| that)|wear(?:s|ing)|images?|pictures?|footage"
SOUNDS = (
    r"music(?:al)?|songs?|melody|applause|laughter|footsteps|sirens?|thunder|loud(?:ly)?|speaker"
    r"|humm(?:ing|ed)|hums?|(?:rumbl|rustl|whistl)(?:e|es|ed|ing)"
    r"|(?:bark|meow|chirp|roar|honk|beep|buzz|bang|shout|scream|yell|whisper|speak|sing|growl"
    r"|ask|mention|exclaim|hiss|creak|thud|quack)(?:s|es|ed|ing)?|rings|ringing|announces"
)


def _words(sight: str, hearing: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:(?P<visual>{sight})|(?P<audio>{hearing}))\b", re.IGNORECASE)


# Words of perceiving outrank words for things perceived: "a man is shown speaking" is visual.
_PERCEIVING = _words(_SIGHT, _HEARING)
_PERCEIVED = _words(_SIGHTS, SOUNDS)
_NEGATED = re.compile(r"(?:\b(?:no|not|cannot|never|without|nothing)|n['’]t) (?:\w+ )?$", re.I)
_TOGETHER = re.compile(r"\b(?:and|while|as|with)\b", re.IGNORECASE)


def senses(text: str) -> tuple[Cue, ...]:
    """The senses that a text appeals to. None if it has no such words or they conflict."""
    words = list(_PERCEIVING.finditer(text))
    affirmed = [
        word for word in words if not _NEGATED.search(text, max(0, word.start() - 32), word.start())
    ]
    words = affirmed or list(_PERCEIVED.finditer(text)) or words
    if not words:
        return ()
    first = words[0]
    other = next((word for word in words if word.lastgroup != first.lastgroup), None)
    if other is None:
        return ("visual",) if first.lastgroup == "visual" else ("audio",)
    return (
        ("visual", "audio")
        if affirmed and _TOGETHER.search(text, first.end(), other.start())
        else ()
    )


def first_sense_word(text: str) -> int:
    """Where the first word about seeing or hearing starts; the text's length if there is none."""
    found = (pattern.search(text) for pattern in (_PERCEIVING, _PERCEIVED))
    return min((word.start() for word in found if word), default=len(text))


def named_cues(name: str) -> tuple[Cue, ...]:
    """The cues that a heading, a key or a `modality` value names, such as `audio_evidence`."""
    name = name.lower()
    cues: list[Cue] = []
    if re.search(r"visual|video|vision|image|sight|seen", name):
        cues.append("visual")
    if re.search(r"audi[ot]|sound|speech|voice|heard|music|dialog", name):
        cues.append("audio")
    if name == "both":
        return "visual", "audio"
    return tuple(cues) or (("logic",) if re.search("logic|reason|infer", name) else ())
