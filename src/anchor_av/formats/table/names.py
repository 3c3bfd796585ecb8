"""What the columns of a table are usually called."""

import re
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from anchor_av.formats.values import plain_name

_KINDS = ("video", "audio", "image")
# What copies of NExT-GQA, TVQA, CG-Bench and QVHighlights call the spans that hold the answer.
EVIDENCE_IN_BENCHMARKS = ("glue", "ts", "clueintervals", "relevantwindows")


def _each(words: str, *endings: str) -> str:
    return " ".join(f"{word}{ending}" for word in words.split() for ending in endings)


def _times(words: str) -> str:
    return _each(words, "", "time", "timestamp")


# For each field, its plain names from the surest to the least sure. Between two of one rank, the
# user is asked.
RANKS = {
    "media": (
        "media",
        _each("media video audio image clip", "path", "file", "filename", "filepath"),
        "video audio image clip",
        "file filename filepath path",
        _each("video audio image clip", "name"),
        _each("video audio image clip", "id"),
        "url videourl audiourl imageurl",
    ),
    "question": ("question", "questiontext questions", "query prompt instruction q"),
    "options": (
        "options choices candidates",
        "option choice answerchoices answeroptions multichoice multiplechoice alternatives",
    ),
    "answer": (
        "answer correctanswer rightanswer groundtruth gt gtanswer gold goldanswer expectedanswer",
        "answertext correctoption correctchoice answerkey referenceanswer",
        "answerletter correctletter answerlabel",
        _each("answer correct correctanswer gold", "index", "idx"),
        "correct solution target label answers ans a",
    ),
    "id": ("id", "questionid qid", "uid uuid itemid sampleid"),
    "segment": ("segment", "cliprange segmentrange"),
    "start": (
        _times("segmentstart clipstart") + " segmentfrom clipfrom",
        _times("start begin") + " timestart tstart",
    ),
    "end": (
        _times("segmentend clipend") + " segmentto clipto",
        _times("end stop") + " timeend tend",
    ),
    "evidence": (
        "evidence",
        _each(
            "evidencespan evidencetime evidencetimestamp evidenceinterval evidencewindow", "", "s"
        )
        + " evidencerange timereference spans",
        " ".join(EVIDENCE_IN_BENCHMARKS),
    ),
    "evidence_start": (_times("evidencestart evidencebegin evidencefrom"),),
    "evidence_end": (_times("evidenceend evidencestop evidenceto evidenceuntil"),),
    **{
        field: (plain_name(field),)
        for field in (
            *("cue", "group", "trace", "clock", "labelled_by", "question_in_media", "version"),
            *("reference", "boxes", "pixel_boxes", "subtitles", "tags", "extra"),
        )
    },
}
TIMES = ("segment", "start", "end", "evidence", "evidence_start", "evidence_end")

_FIELD_OF = {
    name: (field, rank)
    for field, ranks in RANKS.items()
    for rank, names in enumerate(ranks)
    for name in names.split()
}
_DECORATION = re.compile(r"[()\[\].:*?#/]")
_UNIT = re.compile(
    r"(.+?)(?:in)?(?:(ms|millis|milliseconds)|(mins?|minutes)|s|secs?|seconds|h*mmss)"
)
_OPTION = re.compile(r"(options?|opt|op|choices?|candidate|answer|ans|a(?=\d)|)([a-z]|\d\d?)")
# Names that tell a header from the rows above and below it.
EXPECTED = tuple(name for name, (field, _) in _FIELD_OF.items() if field != "cue" and name[2:])


class Meaning(NamedTuple):
    field: str
    rank: int
    # How the cells are to be read, if the name says so: `answer:letter`, `Start (ms)`.
    how: str = ""


class OptionPlace(NamedTuple):
    """`Option B` is number 2 of the family "option" that is counted in letters."""

    family: str
    lettered: bool
    number: int


def bare(name: str) -> str:
    return plain_name(_DECORATION.sub("", name))


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    """The field that a column of this name usually holds."""
    plain = bare(name)
    if plain in _FIELD_OF:
        return Meaning(*_FIELD_OF[plain])
    if (unit := _UNIT.fullmatch(plain)) and _FIELD_OF.get(unit[1], ("",))[0] in TIMES:
        how = "milliseconds" if unit[2] else "minutes" if unit[3] else ""
        return Meaning(*_FIELD_OF[unit[1]], how)
    return None


@lru_cache(maxsize=4096)
def option_place(name: str) -> OptionPlace | None:
    if not (found := _OPTION.fullmatch(bare(name))):
        return None
    if found[2].isdigit():
        return OptionPlace(found[1], False, int(found[2]))
    return OptionPlace(found[1], True, ascii_lowercase.index(found[2]) + 1)


def is_field_name(name: str) -> bool:
    """Whether the name is a field's own, such as `start` or `End (s)`, and no other word for it."""
    plain = bare(name)
    return plain in RANKS or bool((unit := _UNIT.fullmatch(plain)) and unit[1] in RANKS)


def names_a_clip(name: str) -> bool:
    return bare(name).startswith(("clip", "segment"))


def kind_of(name: str) -> str | None:
    """Whether the name is that of a video, a sound or a picture."""
    return next((kind for kind in _KINDS if bare(name).startswith(kind)), None)
