"""Get verdicts from an entailment model, which compares texts and follows no instructions.

Code reads options and compares times. The model only says whether one text follows from another.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from anchor_av.core.results import Case
from anchor_av.core.spans import Span, pad
from anchor_av.parsing.choices import extract_choice
from anchor_av.parsing.markup import split_thinking
from anchor_av.parsing.parser import find_answer, parse_trace
from anchor_av.parsing.times import cited_times, is_not_applicable
from anchor_av.parsing.yes_no import lenient_answer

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
    """Return the sentences that say something, each once, without an opening such as "In summary:".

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
    """Return the statements of a trace's reasoning, in any layout, without their times."""
    passages = (_FINAL_ANSWER.sub("", passage) for passage in _passages(text))
    sentences = (sentence for passage in passages for sentence in _SENTENCE_END.split(passage))
    return statements("\n".join(map(_without_times, sentences)))


def spans_in(text: str) -> list[Span]:
    """Return every time that a trace cites, whether or not it says for which sense."""
    in_fields = [span for step in parse_trace(text).steps for span in step.spans]
    in_words = [time.span for part in _passages(text) for time in cited_times(part) if time.span]
    return list(dict.fromkeys(in_fields + in_words))


def content_words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - _FUNCTION_WORDS


def _is_talk(text: str, talk: frozenset[str]) -> bool:
    # Function words alone, such as "Before.", can be a whole answer.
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


# For a premise and a hypothesis, the probability of `entailment` and of the model's other labels.
Classify = Callable[[str, str], Mapping[str, float]]

# Part of the key of its verdicts. Raise it with any change to how they are reached.
VERSION = 1
_LIKELY = 0.5
_SLACK_SECONDS = 1.0
# Two texts of this length fit the 512 tokens that such models usually take.
_MOST_WORDS = 120
_STEM_LETTERS = 4
_OR = re.compile(r",? or (?!so\b)", re.IGNORECASE)


def inability(case: Case) -> str | None:
    """Return why an entailment model cannot decide this kind of case."""
    if case.templates[0] in ("judge-correct", "judge-answer", "judge-hallucination"):
        return None
    return "An entailment model cannot judge this. Name a chat model with --judge."


def judge_by_entailment(case: Case, classify: Classify) -> tuple[float | None, str]:
    """Return the verdict's value and its reason.

    It has no value if there is nothing to compare with.
    """
    if case.facet == "hallucination":
        if not claims_in(case.reference):
            return None, "Where a reference has no words, no claim can be checked against it."
        return _hallucination(case, classify)
    right, reason = _chosen(case) if case.options else _open_answer(case, classify)
    return (float(right) if case.facet == "correct" else 1.0 + 4 * right), reason


def _chosen(case: Case) -> tuple[bool, str]:
    chosen = extract_choice(case.reply, case.options)
    if chosen is None:
        return False, "It chooses no single option."
    right = chosen == extract_choice(case.reference, case.options)
    return right, f"It chooses {'the right' if right else 'another'} option."


def _open_answer(case: Case, classify: Classify) -> tuple[bool, str]:
    sentences = statements(case.reply, about=case.reference) or [case.reply]
    # A model finds that "snow or fog" entails "fog", so each of the rivals must be right.
    if len(sentences) == 1 and not _OR.search(case.reference):
        first, *rivals = _OR.split(sentences[0])
        if rivals:
            right = all(_means_the_same(said, case, classify)[0] for said in (first, *rivals))
            return (
                right,
                f"It offers several answers, and {'each' if right else 'not each'} is right.",
            )
    return _means_the_same(" ".join(sentences), case, classify)


def _means_the_same(answer: str, case: Case, classify: Classify) -> tuple[bool, str]:
    said = " ".join(answer.split()[-_MOST_WORDS:])
    if _plain(said) == _plain(case.reference):
        return True, "It has the reference's words."
    word, truth = lenient_answer(said), lenient_answer(case.reference)
    if word and truth:
        return word == truth, f"It says {word}, and the reference says {truth}."
    given, true = (f"{case.question} {_sentence(text)}" for text in (said, case.reference))
    if (forward := classify(given, true)["entailment"]) >= _LIKELY:
        return True, f"It entails the reference ({forward:.0%})."
    # "A noise" follows from any answer about a sound, so this way round it must share words too.
    wanted = _stems(case.reference) - _stems(case.question)
    shares_words = 2 * len(wanted & _stems(said)) > len(wanted)
    if shares_words and (back := classify(true, given)["entailment"]) >= _LIKELY:
        return True, f"It follows from the reference ({back:.0%}), and has most of its words."
    return False, f"It does not entail the reference ({forward:.0%})."


def _hallucination(case: Case, classify: Classify) -> tuple[float, str]:
    # Each unsupported time or sentence costs a point, so nothing that is added earns one.
    faults: list[str] = []
    for fault in _unsupported(case, classify):
        faults.append(fault)
        if len(faults) == 4:
            break
    if not faults:
        return 5.0, "The reference supports every sentence and time."
    return 5.0 - len(faults), f"Not supported: {' / '.join(faults)}"


def _unsupported(case: Case, classify: Classify) -> Iterator[str]:
    if true := pad(spans_in(case.reference), _SLACK_SECONDS):
        for start, end in spans_in(case.reply):
            if not any(
                a <= end + case.clock_origin and start + case.clock_origin <= b for a, b in true
            ):
                yield f"{start:g}s - {end:g}s"
    known = list(map(_sentence, claims_in(case.reference)))
    verbatim = set(map(_plain, known))
    for claim in claims_in(case.reply):
        if _plain(claim) not in verbatim and not _is_supported(claim, known, case, classify):
            yield claim


def _is_supported(claim: str, known: Sequence[str], case: Case, classify: Classify) -> bool:
    # A conclusion in the reference's own terms is seldom entailed, and need only not conflict.
    hypothesis = _sentence(" ".join(claim.split()[:_MOST_WORDS]))
    conflict = 1.0
    for premise in _premises(known, claim):
        found = classify(premise, hypothesis)
        if found["entailment"] >= _LIKELY:
            return True
        conflict = 1 - found["entailment"] - found.get("neutral", 0.0)
    new = _stems(claim) - _stems(" ".join([case.question, *known]))
    return conflict < _LIKELY and len(new) <= 1


def _premises(known: Sequence[str], claim: str) -> Iterator[str]:
    """Yield the sentence most like the claim, and then the text around it, which can confuse a
    model.
    """
    stems = _stems(claim)
    nearest = max(range(len(known)), key=lambda place: len(_stems(known[place]) & stems))
    yield " ".join(known[nearest].split()[:_MOST_WORDS])
    start = max(0, len(" ".join(known[:nearest]).split()) - _MOST_WORDS // 2)
    yield " ".join(" ".join(known).split()[start : start + _MOST_WORDS])


def _plain(text: str) -> str:
    return re.sub(r"[\s.!\"“”*]+", " ", text.casefold()).strip()


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in content_words(text)}


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?", '"')) else ".")
