"""Reading steps and quotes from running prose, whose words tell what is seen from what is heard."""

import re
from collections.abc import Iterator
from itertools import pairwise

from anchor_av.core.items import Cue
from anchor_av.parsing.boxes import boxes_in_prose
from anchor_av.parsing.labels import unescape
from anchor_av.parsing.times import Time, cited_times, is_not_applicable, timeframe_of
from anchor_av.parsing.trace import TraceStep

# An apostrophe between letters neither opens nor closes a quotation.
_QUOTED = re.compile(
    r"\"((?:[^\"\\\n]|\\.){0,2000}+)\"|“([^“”\n]*+)”|«([^«»\n]*+)»|「([^「」\n]*+)」"
    r"|(?<![\w'’])['‘]((?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}+)['’](?!\w)"
)
_WRITING = r"(?:sign|text|caption|subtitle|label|banner|screen|title|logo|poster|shirt|board)s?"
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
    rf"|\b{_WRITING}(?: \w+){{0,4}} (?:says?|said|saying|reads?|reading))[ ,:]*+$",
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

_SIGHT = (
    rf"{_WRITING}(?: \w+){{0,4}}? (?:says?|said|saying|reads?|reading)"
    r"|sees?|seen|saw|seeing|show(?:s|n|ed|ing)?(?! that)|visible|visibly|visuals?|visually"
    r"|on[- ]screen|in view|into view|(?<!time )frames?|camera|close-up|depict\w*|display\w*"
)
_HEARING = (
    r"hears?|heard|hearing|audible|audibly|audio|auditory|sounds?|soundtrack|noises?|voices?"
    r"|voice-?over|says?|said|saying|spoken|speech|narrat\w+|transcript|dialogue"
)
_SIGHTS = r"appear(?:s|ed|ing)?(?! to| that)|wear(?:s|ing)|images?|pictures?|footage"
_SOUNDS = (
    r"music(?:al)?|songs?|melody|applause|laughter|footsteps|sirens?|thunder|loud(?:ly)?|speaker"
    r"|humm(?:ing|ed)|hums?|(?:rumbl|rustl|whistl)(?:e|es|ed|ing)"
    r"|(?:bark|meow|chirp|roar|honk|beep|buzz|bang|shout|scream|yell|whisper|speak|sing|growl"
    r"|ask|mention|exclaim|hiss|creak|thud|quack)(?:s|es|ed|ing)?|rings|ringing|announces"
)

# Words of perceiving outrank words for things perceived: "a man is shown speaking" is visual.
_PERCEIVING = re.compile(rf"\b(?:(?P<visual>{_SIGHT})|(?P<audio>{_HEARING}))\b", re.IGNORECASE)
_PERCEIVED = re.compile(rf"\b(?:(?P<visual>{_SIGHTS})|(?P<audio>{_SOUNDS}))\b", re.IGNORECASE)
_NEGATED = re.compile(r"(?:\b(?:no|not|cannot|never|without|nothing)|n['’]t) (?:\w+ )?$", re.I)
_TOGETHER = re.compile(r"\b(?:and|while|as|with)\b", re.IGNORECASE)

_SENTENCE_END = re.compile(r"\n|(?<!approx)(?<!\bMr)(?<!\bDr)[.!?\"] {1,4}(?=[A-Z])|。")
_CLAUSE_END = re.compile(r";|,? (?:and|but|then|while|whereas|before|after|followed)\b|, ")
_SAME_CLAUSE = re.compile(r"(?:[\W_]|\b(?:and|or|again|then|also|at|from|around|about)\b){0,16}")
_WORTH_READING = re.compile(r"[\d\"“'‘«「]")
_BULLET = re.compile(r"^\s*+(?:[-*•]|\d{1,3}[.)])\s")


def read_prose(text: str) -> Iterator[TraceStep]:
    """Yield a step for each clause that cites a time, a box or spoken words.

    Where the words do not tell sight from sound, the step is `logic`.
    """
    if not _WORTH_READING.search(text):
        return
    unquoted_text = blank_quotes(text)
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(unquoted_text)), len(text)]
    for start, end in pairwise(edges):
        if _WORTH_READING.search(unquoted_text, start, end):
            yield from _read_sentence(text[start:end], unquoted_text[start:end])


def read_quotes(value: str) -> tuple[str, ...]:
    """Return the words in a Quote field, with or without quotation marks."""
    value = value.strip()
    unquoted = not value.startswith(('"', "“", "'", "‘"))
    if unquoted and is_not_applicable(value) and not _SENTENCE_OF_NONE.match(value):
        return ()
    if value.startswith('"') and value.endswith('"') and '"' not in value[1:-1].replace('\\"', ""):
        quotes = [value[1:-1]]
    else:
        quotes = [_quote_words(match) for match in _QUOTED.finditer(value)]
    if not quotes and not _NO_WORDS.match(value):
        quotes = [value.strip('"“”')]
    return tuple(unescape(quote.strip()) for quote in quotes if _has_words(quote))


def spoken_quotes(text: str) -> tuple[str, ...]:
    """Return the quotations that prose attributes to a speaker, unlike a car's "whoosh"."""
    quotes: list[str] = []
    spoken_until = -1
    for match in _QUOTED.finditer(text):
        if not _has_words(_quote_words(match)):
            continue
        before = text[max(0, match.start() - 80) : match.start()]
        if _NOISE_AFTER.match(text, match.end()) or _OTHER_BEFORE.search(before):
            continue
        if (
            _SPEECH_BEFORE.search(before)
            or _SPEECH_AFTER.match(text, match.end())
            or (quotes and _CONTINUES.fullmatch(text, spoken_until, match.start()))
        ):
            quotes.append(unescape(_quote_words(match).strip(" ,")))
            spoken_until = match.end()
    return tuple(dict.fromkeys(quotes))


def blank_quotes(text: str) -> str:
    """Blank out quoted words, which are not the writer's own. The text keeps its length."""
    return _QUOTED.sub(lambda match: '"'.ljust(len(match[0]) - 1, "_") + '"', text)


def modalities_in(text: str) -> tuple[Cue, ...]:
    """Return the modalities that a text's words refer to: none if it has none or they conflict."""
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


def named_cues(name: str) -> tuple[Cue, ...]:
    """Return the cues that a heading, key or `modality` value names, such as `audio_evidence`."""
    name = name.lower()
    cues: list[Cue] = []
    if re.search(r"visual|video|vision|image|sight|seen", name):
        cues.append("visual")
    if re.search(r"audi[ot]|sound|speech|voice|heard|music|dialog", name):
        cues.append("audio")
    if name == "both":
        return "visual", "audio"
    return tuple(cues) or (("logic",) if re.search("logic|reason|infer", name) else ())


def _quote_words(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _has_words(quote: str) -> bool:
    return any(map(str.isalnum, quote)) and not _BLANK.fullmatch(quote.strip())


def _first_modality_word(text: str) -> int:
    """Return where the first word about seeing or hearing starts, or else the text's length."""
    found = (pattern.search(text) for pattern in (_PERCEIVING, _PERCEIVED))
    return min((word.start() for word in found if word), default=len(text))


def _read_sentence(sentence: str, unquoted_text: str) -> Iterator[TraceStep]:
    times = cited_times(unquoted_text)
    clauses = _clauses(unquoted_text, times)
    overall = modalities_in(unquoted_text) if times else ()
    cues = (
        [modalities_in(unquoted_text[start:end]) for start, end, _ in clauses]
        if len(clauses) > 1
        else [overall]
    )
    agreed = len(overall) == 1 and all(found in ((), overall) for found in cues)
    for (start, end, cited), found in zip(clauses, cues, strict=True):
        description = _BULLET.sub("", sentence[start:end]).strip(" ,;\n")
        boxes = boxes_in_prose(unquoted_text[start:end])
        quotes = spoken_quotes(description)
        found = found or (overall if agreed else ())
        if not found and bool(boxes) != bool(quotes):
            found = ("visual",) if boxes else ("audio",)
        spans, unreadable, _ = timeframe_of(sentence, cited)
        if "visual" in found and (cited or boxes):
            yield TraceStep("visual", spans, boxes, (), description, "", unreadable)
        elif boxes:
            yield TraceStep("visual", boxes=boxes, description=description)
        if "audio" in found and (cited or quotes):
            yield TraceStep("audio", spans, (), quotes, description, "", unreadable)
        if cited and not found:
            yield TraceStep("logic", spans, description=description, unreadable_times=unreadable)


def _clauses(sentence: str, times: list[Time]) -> list[tuple[int, int, list[Time]]]:
    """Split a sentence between its times, as in "we see it at 2s | and hear it at 5s"."""
    clauses = []
    start, group = 0, times[:1]
    # Words belong to the time before them if the sentence opens with a time, else to the next.
    times_lead = len(times) > 1 and times[0].start < _first_modality_word(sentence)
    for earlier, later in pairwise(times):
        cuts = [cut.start() for cut in _CLAUSE_END.finditer(sentence, earlier.end, later.start)]
        if cuts and not _SAME_CLAUSE.fullmatch(sentence, earlier.end, later.start):
            cut = cuts[-1] if times_lead else cuts[0]
            clauses.append((start, cut, group))
            start, group = cut, []
        group.append(later)
    return [*clauses, (start, len(sentence), group)]


_APOLOGY = re.compile(
    r"\b(?:sorry|apologi[sz]e|I(?:'m|’m| am) (?:unable|not able)|I (?:cannot|can['’]t))\b",
    re.IGNORECASE,
)


def apologises(text: str) -> bool:
    """Return whether a text opens as a refusal does."""
    return bool(_APOLOGY.search(text[:200]))
