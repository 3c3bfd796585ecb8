"""Reading which option of a multiple-choice question a reply chose. It never guesses."""

import re
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from anchor_av.parsing.markup import split_thinking, without_tags
from anchor_av.parsing.options import (
    ABSTAINS,
    LISTED,
    LOOKAHEAD,
    NOT_OFFERED,
    Options,
    after_choice,
    first_clause,
    lists_options,
    marked_letters,
    normalise,
    read_opening,
    read_whole,
    spelled_out,
)
from anchor_av.parsing.parser import find_answer

_STATEMENTS_READ = 20
_STATEMENT = re.compile(
    r"\b(?:(?P<answer>answer)(?: choice| to (?:the|this|your) question)?"
    r"(?: (?:is|(?:would|must|should|will|seems to) be)\b:?| ?[:=])"
    r"|(?:correct|best|right|likely|my|closest|appropriate|accurate|suitable)"
    r" (?:option|choice|letter|match)(?: is\b:?| would be\b:?|:)"
    r"|(?:antwort|respuesta|réponse|resposta|risposta|ответ)(?: corre\w{2,3}| finale?)?"
    r"(?: (?:ist|lautet|es|est|é|è)\b(?: la\b| a(?= \(?(?-i:[A-Z])))? ?:?| ?[:-])"
    r"|(?:i|we|i'll|i'd|i would|i will) (?:choose|chose|pick|select|go with|say)\b|going with\b"
    r"|(?P<weak>(?:it is|it's|it must be|i think)\b|(?:actually|wait|therefore|thus|hence|so)\b,?))"
    r"(?: (?:most likely|probably|clearly|definitely|therefore|likely|actually)\b)?"
    r"|(?:答案|答え|回答|正解|정답)[是为為は은:】]:?|(?<!不)选择?"
    r"|\bonly (?=(?:option )?\(?[a-z]\)? (?:remains|is left)[.,])"
    r"|(?=(?:option )?\(?(?<![\w'])[a-z]\)? (?:is|seems) (?:the )?(?:correct|right|best|answer)\b)",
    re.IGNORECASE,
)
_HYPOTHETICAL = re.compile(
    r"(?:\b(?:if|whether|unless|suppose|not sure|don't think|at first|initially|might think)\b"
    r"(?:(?!\bbut\b)[^.!?\n])*|\b(?:wrong|incorrect|tempting|another|possible) )$",
    re.IGNORECASE,
)
# "So A" concludes, but "So A is out" only goes on about A.
_GOES_ON = re.compile(r" (?!because|since)[a-z]")
_CONCLUDES = re.compile(
    r"(?:therefore|thus|hence|so|in conclusion|overall)\b"
    r"|.*\b(?:corresponds to|matches|closest to|leaves(?: us with)?) (?:option|choice|\()",
    re.IGNORECASE,
)
# A model that was shown examples may go on to set itself another question.
_NEXT_QUESTION = re.compile(r"\n(?:Question|Q):")
_SENTENCE_END = re.compile(r"(?<![A-Z])[.!。]\s|\n")
_NUMBERING = re.compile(r"^ *+\d{1,2}[.)] (?=\S)", re.MULTILINE)


def option_letter(index: int) -> str:
    """Return the letter that an option is offered under: A for the first, Z for the 26th."""
    if not 0 <= index < len(ascii_uppercase):
        raise ValueError(f"Option {index} has no letter: indices run from 0 (A) to 25 (Z).")
    return ascii_uppercase[index]


def lettered_options(options: Sequence[str]) -> tuple[str, ...]:
    """Return the options as models and judges see them: `A. a dog`."""
    return tuple(f"{option_letter(index)}. {option}" for index, option in enumerate(options))


def extract_choice(reply: str, options: Sequence[str]) -> int | None:
    """Return the index of the one option that a reply chose, or None. Never raises.

    The reply's answer field decides if it has one; otherwise its last explicit statement; otherwise
    the only option that it affirms. Of options with the same text, the first is returned.

    >>> extract_choice("A sharp crash is heard, so I choose B.", ["a door", "glass"])
    1
    >>> extract_choice("B. a door", ["a door", "glass"]) is None
    True
    """
    offered = _cached_options(tuple(options))
    answer, after_answer, has_steps = find_answer(reply)
    text = normalise(answer or without_tags(split_thinking(reply)[0]).replace("**", "").strip())
    # Steps name options while weighing them, so only an explicit statement counts.
    explicit_only = answer is None and has_steps
    named = (
        _revised_choice(normalise(after_answer), offered)
        or read_whole(text, offered, labelled=answer is not None)
        or (_NEXT_QUESTION.search(text) and _last_statement(_first_turn(text), offered, True))
        or _last_statement(text, offered, explicit_only)
        or read_opening(text, offered)
        or _last_line(text, offered)
        or (
            set() if explicit_only else _implied_choice(text, offered, is_answer=answer is not None)
        )
    )
    return named.pop() if len(named) == 1 and NOT_OFFERED not in named else None


# The replies to one item are scored one after another.
@lru_cache(maxsize=8)
def _cached_options(options: tuple[str, ...]) -> Options:
    return Options(options)


def _first_turn(text: str) -> str:
    return _NEXT_QUESTION.split(text, maxsplit=1)[0]


def _revised_choice(after_answer: str, offered: Options) -> set[int]:
    """Return the one option that is stated explicitly after the answer, if there is one."""
    named = _last_statement(_first_turn(after_answer), offered, explicit_only=True)
    return named if len(named) == 1 and NOT_OFFERED not in named else set()


def _last_statement(text: str, offered: Options, explicit_only: bool) -> set[int]:
    """Return what the last statement such as "the answer is B" names, unless it is retracted."""
    for statement in reversed(deque(_STATEMENT.finditer(text), _STATEMENTS_READ)):
        start, end = statement.span()
        rest = text[end : end + LOOKAHEAD].lstrip()
        if statement["weak"] and (
            explicit_only or not _concludes(statement["weak"], rest, offered)
        ):
            continue
        if _HYPOTHETICAL.search(text[max(0, start - 80) : start]):
            continue
        # In "C. D is the correct note", D is the text of option C.
        if (
            start == end <= len("(C) ")
            and start
            and after_choice(text[:LOOKAHEAD], offered) == text[start + 1 : LOOKAHEAD]
        ):
            continue
        if named := read_opening(rest, offered):
            retracted = marked_letters(rest[1:], offered)[1]
            return named | {NOT_OFFERED} if named & retracted else named
        if not statement["weak"] and ABSTAINS.search(first_clause(rest)):
            return {NOT_OFFERED}
    return set()


def _concludes(opener: str, rest: str, offered: Options) -> bool:
    """Return whether words as common as "so" or "it is" lead to a choice."""
    if (after := after_choice(rest, offered)) is not None:
        return not _GOES_ON.match(after)
    return opener.lower().startswith(("actually", "wait"))


def _last_line(text: str, offered: Options) -> set[int]:
    """Return the option whose letter or text has the last line to itself, after the reasoning."""
    earlier, _, line = text.rpartition("\n")
    if (
        not earlier
        or LISTED.match(earlier.rstrip().rpartition("\n")[2])
        or line.startswith(("-", "*", " "))
    ):
        return set()
    listed = LISTED.match(line)
    if listed and offered.exactly(listed[2]):
        return read_opening(line, offered)
    return set() if re.fullmatch(r"\d+\.?|[aI]", line) else read_whole(line, offered)


def _implied_choice(text: str, offered: Options, is_answer: bool) -> set[int]:
    """Return the option that a text concludes with, spells out or mentions, in that order."""
    last = _SENTENCE_END.split(text[-LOOKAHEAD:].rstrip())[-1].strip()
    if last.endswith(".") and _CONCLUDES.match(last) and not ABSTAINS.search(last):
        affirmed, rejected = marked_letters(last, offered)
        if len(affirmed) == 1 and not rejected:
            return affirmed | offered.mentions(last).affirmed
    if (named := spelled_out(text, offered)) and not ABSTAINS.search(text):
        return named
    # After "the answer is", what the working mentioned on the way is no longer put forward.
    stated = [each.start() for each in _STATEMENT.finditer(text) if each["answer"]]
    return _affirmed_options(text[stated[-1] :] if stated else text, offered, is_answer)


def _affirmed_options(text: str, offered: Options, is_answer: bool) -> set[int]:
    """Return the options that a text mentions without rejecting them."""
    if lists_options(text):
        return set()
    if not is_answer or len(_NUMBERING.findall(text)) > 1:
        text = _NUMBERING.sub("", text)
    sentences = _SENTENCE_END.split(text, maxsplit=1)
    if not is_answer and len(sentences) > 1 and not text.rstrip("\"')").endswith((".", "!", "。")):
        # Reasoning that was cut off has not reached its conclusion.
        return set()
    # An answer field gives its answer first, and may then explain it by way of other options.
    for part in dict.fromkeys([sentences[0], text] if is_answer else [text]):
        if ABSTAINS.search(part) or len(LISTED.findall(part)) > 1:
            break
        affirmed, rejected = offered.mentions(part)
        letters, rejected_letters = marked_letters(part, offered)
        if named := affirmed | letters:
            return named | {NOT_OFFERED} if named & (rejected | rejected_letters) else named
    return set()
