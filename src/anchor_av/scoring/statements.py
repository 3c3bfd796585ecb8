"""What a text states, sentence by sentence, without its labels, times and courtesies."""

import re
from collections.abc import Iterator

from anchor_av.core.spans import Span
from anchor_av.core.thinking import split_thinking
from anchor_av.core.traces.parser import find_answer, parse_trace
from anchor_av.core.traces.times import cited_times, is_not_applicable

_SENTENCE_END = re.compile(r"\n|(?<!\b[MD]r\.)(?<!\bMrs\.)(?<=[.!?])\s+|(?<=[.!?][\"”])\s+")
_FINAL_ANSWER = re.compile(r"final answer\W{0,4}:.*", re.IGNORECASE)
# A line of an outline, of JSON or of a table.
_STRUCTURED = re.compile(r"""^[\W\d]*[\w ]{1,24}["*]*:|^\s*[|{}\[\]`"]""")
_TIME_LEAD = re.compile(r"\b(?:at|from|by|around|about|in)\s+$", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_FUNCTION_WORDS = frozenset(
    _WORD.findall(
        """a about after again all also am an and any are as at be because been before below both
        but by can could d did do does each for from had has have he hence her here him his how i if
        in into is it its let like ll m may me more my now of on one or our out over re s shall she
        should so some such than that the their them then there therefore these they this those
        through thus to up us ve very was we well were what when which while who why will with would
        you your"""
    )
)
# A sentence of these and function words alone is about the reply, and says nothing of the media.
_TALK = frozenset(
    _WORD.findall(
        """analyse analysis analyze answer ask asking assist audio based being break careful
        carefully certainly clear clip come comes conclude conclusion consider considered course cue
        cues detail details easy end evidence explain explanation final follow following follows
        free feel full give given gives glad go good great happy help helpful helps hope keep know
        look need noted nothing ok okay order organised organized picture please point points
        provided question questions read reading reason reasoning reply response screen see set
        sound soundtrack step steps summary sure take thank thanks things think tried try turn video
        visual words worth"""
    )
)


def statements(text: str, about: str = "") -> list[str]:
    """The sentences that say something, each once, without an opening such as "In summary:".

    A word of `about` always says something, as "happy" does where that is the answer.

    >>> statements("Great question! My answer is this: a red kite. I hope that helps.")
    ['a red kite.']
    """
    found, talk = [], _TALK - content_words(about)
    for sentence in _SENTENCE_END.split(text):
        opening, colon, rest = sentence.partition(": ")
        said = (rest if colon and _is_talk(opening, talk) else sentence).strip(" ,;*-•\t")
        if not (_is_talk(said, talk) or is_not_applicable(said)):
            found.append(said)
    return list(dict.fromkeys(found))


def claims_in(text: str) -> list[str]:
    """The statements of a trace's reasoning, in any layout, without their times."""
    passages = (_FINAL_ANSWER.sub("", passage) for passage in _passages(text))
    sentences = (sentence for passage in passages for sentence in _SENTENCE_END.split(passage))
    return statements("\n".join(map(_without_times, sentences)))


def spans_in(text: str) -> list[Span]:
    """Every time that a trace cites, whether or not it says for which sense."""
    in_fields = [span for step in parse_trace(text).steps for span in step.spans]
    in_words = [time.span for part in _passages(text) for time in cited_times(part) if time.span]
    return list(dict.fromkeys(in_fields + in_words))


def content_words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - _FUNCTION_WORDS


def _is_talk(text: str, talk: frozenset[str]) -> bool:
    """Function words alone, such as "Before.", can be a whole answer."""
    words = content_words(text)
    return words <= talk if words else not _WORD.search(text)


def _passages(text: str) -> Iterator[str]:
    lines = split_thinking(text)[0].splitlines()
    *_, has_steps = find_answer(text)
    if has_steps:
        for step in parse_trace(text).steps:
            yield step.description
            yield from (f'The words are "{quote}"' for quote in step.quotes)
            yield step.analysis
        lines = [line for line in lines if not _STRUCTURED.match(line)]
    yield from lines


def _without_times(text: str) -> str:
    kept, start = [], 0
    for time in cited_times(text):
        kept.append(_TIME_LEAD.sub("", text[start : time.start]))
        start = time.end
    bare = re.sub(r"\( *\)|\[ *\]", "", "".join([*kept, text[start:]]))
    return re.sub(r" ?(?:, ?)*([,.])", r"\1", " ".join(bare.split()))
