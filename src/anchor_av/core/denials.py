"""Telling an audio cue that reports a sound from one that reports the lack of any."""

import re

_FILLER = r"(?:[\w'’/-]++,? ){0,4}?"
_SOUND = r"(?:audio|sounds?|noises?|soundtrack|auditory|audible|cues?|vocali[sz]ations?|calls?)"
_SPEECH = r"(?:speech|dialogue|narration|words|voices?|talking|music|commentary|transcript)"
_MEDIA = (
    r"(?:(?:the|this|its) )?(?:(?:provided|given|entire|whole) )?"
    r"(?:audio|sound|soundtrack|video|clip|segment|recording|track|scene|transcript|it)"
    r"(?: (?:track|clip|segment|cue))?"
)
_NOT = r"(?: not|n['’]t|not)"
_THERE_IS = (
    r"(?:there (?:is|are|was|were|(?:appears?|seems?) to be) |there['’]s "
    r"|(?:i|we) (?:can )?(?:hear|heard|have|detect) "
    rf"|{_MEDIA} (?:has|had|contains?|provides?|offers?|includes?|is|consists of|indicates) )?"
)
_DENIALS = (
    r"(?:n/?a|none|not (?:applicable|available|audible|provided|relevant|present))\b(?! of)",
    rf"{_THERE_IS}(?:no|(?:an? |the )?(?:absence|lack) of) {_FILLER}(?:{_SOUND}|{_SPEECH})\b",
    rf"no {_FILLER}(?:heard|detected)\b|(?:no one|nobody) (?:is )?(?:speak|talk|say)\w*",
    rf"{_THERE_IS}nothing(?:$| {_FILLER}(?:audible|heard|hear|relevant|said|useful|notable)\b)",
    rf"{_THERE_IS}(?:(?:only|just|complete|total|near|mostly|completely|entirely) )?"
    r"(?:silence\b|(?:silent|muted?|inaudible)"
    r"(?=$|,| (?:throughout|in|for|during|from|with|and|audio|clip|video|track)\b))",
    rf"there (?:is|are|was|were){_NOT} {_FILLER}(?:{_SOUND}|{_SPEECH})\b",
    rf"(?:(?:i|we) )?(?:(?:can|ca|could|do|did){_NOT}|(?:am |are )?unable to)"
    rf" {_FILLER}(?:hear|{_SOUND})\b",
    rf"{_MEDIA} (?:(?:is|was) )?(?:(?:un|not )(?:available|provided|present|relevant|audible)"
    r"|absent|missing|irrelevant|empty|(?:appears|seems) (?:to be )?(?:silent|muted))",
    rf"{_MEDIA} (?:(?:does|did){_NOT} (?:have|contain|provide|include|offer|contribute)|lacks)",
)
_DENIAL = re.compile("|".join(_DENIALS))
_AMBIENCE = re.compile(
    rf"{_THERE_IS}(?:(?:for|some|a|the|only|just|faint|low|soft|slight|quiet|general|minimal) )*"
    r"(?:(?:(?:background|ambient|environmental|room|white) )+"
    r"(?:noises?|sounds?|ambien[ct]e?|ambiance|tone|hum|hiss)|ambience|ambiance|static)"
    r"(?: (?:only|is|are|can|be|heard|present|audible|throughout))*"
)
# After a word of contrast or sequence comes the sound that there is.
_BREAK = re.compile(
    r"\b(but|only(?= \w)|just|except|other than|apart from|aside from|besides|although|though"
    r"|however|yet|then|until|after|before|followed by|broken by|interrupted by|instead|over)\b"
    r"|[;!?:()]|\.(?!\d)| [-–—] |—|\b(?:while|when|because|so|and(?= (?:an?|the|there|we|i) ))\b"
    # A comma ends the denial unless it is listing what is absent: "no speech, music or barking".
    r"|(?:(?<=speech)|(?<=dialogue)|(?<=music)|(?<=words)|(?<=silence)), (?![^.;]{0,80}\bn?or\b)"
    r"|, (?=(?:an?|the|there|we|i|someone) (?![^.;]{0,80}\bn?or\b))"
)
_OPENING = re.compile(r"(?:unfortunately|sorry|(?:in|during|throughout|from|at) [^,]{1,40}), ")
_IRRELEVANT = re.compile(
    r"\b(?:no|not|nothing|cannot|visuals?|visually|visible|seen|shown|frames|answer|question)\b"
    r"|n['’]t\b|^(?:(?:\d\w*+|seconds?|the|clip|video|at|to|in|from|there|is|are|unfortunately"
    r"|entire|whole|(?:this|that) \w++)\b\W*+)*$"
)
_HEARD = re.compile(
    r"\b(?:hear|heard|audible|sounds?|noises?|says?|said|voices?|music|loud\w*"
    r"|(?:bark|chirp|ring|bang|slam|roar|shout|scream|speak|laugh|whistl|honk|beep|crash)\w*)\b"
)
_ANY_SOUND = re.compile(rf"\b(?:{_SOUND}|n/?a|none|applicable|silent|muted?|nothing|anything)\b")
# Nobody takes longer than this to say that there is nothing.
_MAX_CHARACTERS = 2000


def denies_sound(description: str) -> bool:
    """Return whether an audio cue says that nothing, or nothing relevant, can be heard.

    Such a cue is neither a claim nor evidence. A denial beside a claim is a claim.

    >>> denies_sound("There is no audio in the clip."), denies_sound("No speech, but a dog barks.")
    (True, False)
    """
    if len(description) > _MAX_CHARACTERS:
        return False
    pieces = _BREAK.split(" ".join(description.lower().replace("*", "").split()))
    denied = denied_all = doubtful = False
    for contrast, words in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        clause = words.strip(" ,[]-")
        if opening := _OPENING.match(clause):
            clause = clause[opening.end() :]
        if _DENIAL.match(clause):
            denied = True
            denied_all = denied_all or bool(_ANY_SOUND.search(clause))
        elif _AMBIENCE.fullmatch(clause):
            denied = denied or contrast in ("only", "just") or "only" in clause
        elif clause and not (_IRRELEVANT.search(clause) and _adds_no_sound(clause)):
            if contrast or not denied or _HEARD.search(clause):
                return False
            doubtful = True
    # What follows "No speech." is probably a sound; what follows "No audio." cannot be.
    return denied and (denied_all or not doubtful)


def _adds_no_sound(clause: str) -> bool:
    """Return whether a clause reports no sound. In 'she says "no"', the sound comes first."""
    heard = _HEARD.search(clause)
    negation = re.search(r"\b(?:no|not|nothing|cannot)\b|n['’]t (?=\w)", clause)
    if heard is None:
        return True
    return (
        negation is not None
        and (negation.start() < heard.start() or negation[0] == "cannot")
        and not re.search('["“]', clause)
    )
