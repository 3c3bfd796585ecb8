"""Finding the options that a few words name, by letter or by text.

Most functions return a set of option indices. It is empty if the words name none, and has several
if they hedge or contradict themselves.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import NamedTuple

_CJK = r"\u3040-\u30ff\u3400-\u9fff"
# Signs, decimals and clock times stay whole, so that "1" is found in none of -1, 1.5 and 0:01.
_TOKEN = re.compile(
    rf"(?:(?<![\w)\]])-)?\d+(?:[.:,/]\d+)*[^\W{_CJK}]*|[^\W_{_CJK}]+(?:['-][^\W\d_{_CJK}]+)*[+#]*|[^\s*_`\"'$]|\n"
)
_PUNCTUATION = frozenset(".,;:!?()[]{}-\n。、")
_STRAIGHT = str.maketrans("’‘“”–—−", "''\"\"---")
_ARTICLES = ("a", "an", "the")
_NUMERALS = {
    word: str(number)
    for number, word in enumerate(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    )
}
# As options, these are too common in other senses to be picked out of a sentence.
_COMMON = frozenset(
    {"yes", "no", "none", "one", "both", "all", "neither", "nothing", "it", "other"}
)
_MARK = re.compile(r"\x00(\d+)")
_CLAUSE_END = re.compile(r" (?:[.;:!?,\n。]|but|because|since|so|while|although|though|whereas) ")
_REJECTS_NEXT = re.compile(
    r"\b(?:not|no|never|neither|nor|cannot|without|unlike|than|instead of|except|if|whether"
    r"|rules? out|ruled out|eliminat\w+|exclud\w+|doubt)\b|n't\b|不是"
)
_REJECTS_LAST = re.compile(
    r" (?:[.)] )?(?:(?:is|are|was|were|does|do|did|can|seems?) (?:\w+ly )?"
    r"(?:not|never|wrong|incorrect|unlikely|absent|tempting"
    r"|(?:be )?(?:ruled out|excluded|eliminated))"
    r"|would(?! be)|cannot|\w+n't)\b| ?[-:.] (?:no|wrong|incorrect) ?(?:[.,;\n]|$)"
)
# "No dimming, switching off, or blinking" turns down all three.
_LIST_GOES_ON = re.compile(r"(?: ?,[^.,;!?\n]{1,40}?){0,4} ?,? n?or ")
_LATEX = re.compile(
    r"\\(?:text|math|boxed|operatorname)[a-z]{0,4} ?\{([^{}]*+)\}"
    r"|\\[()\[\]]|\\[,;! ]|\\(?=[$%])"
)
_ASKED = re.compile(r"[^.!?\n]*+\?")
_TIME_UNIT = re.compile(r" (?:s|secs?|seconds?|minutes?|frames?)\b")
_POINTS_AT_TIME = re.compile(r"\b(?:at|around|from|to|frame|step) $")

# This index stands for a letter that was not offered, or anything else that voids a choice.
NOT_OFFERED = -1
# How far past a letter its qualifications are looked for.
LOOKAHEAD = 600

_LETTER = re.compile(
    r"[\s*_`\"'$:>-]*+(?P<named>(?i:(?:the )?(?:option|choice|letter)) )?"
    r"(?:[(\[<【] ?(?P<bracketed>[A-Za-z])(?: ?[)\]>】]|(?<=[A-Z])$)"
    r"|(?P<plain>[A-Za-z])(?![A-Za-z\d+#]|['-]\w|\.\w\.))[*_`\"'$]*+"
)
LISTED = re.compile(r"^[ *-]*+\(?([A-Z])[.):] ?(.*)", re.MULTILINE)
ABSTAINS = re.compile(
    r"(?:\bcannot|n't|\bnot|\bunable to|\b(?:impossible|hard|difficult|way) to)"
    r" (?:be )?(?:\w+ly )?(?:tell|determine|say|answer|decide|know|sure|certain|clear|enough"
    r"|possible|identif)"
    r"|\b(?:unclear|uncertain|unsure|either|depends|sorry|insufficient|none of|maybe|might"
    r"|could be)\b",
    re.IGNORECASE,
)
_BARE = re.compile(r"[ .(\[*`\"'$]*+([A-Za-z])[ .)\]*`\"'$。]*+")
_DELIMITER = re.compile(r"[ \t]*+(?:$|[\n.:),;!(。、/&]|- )")
_FOLLOWS_LETTER = re.compile(
    r" (?:because|since|as|is|seems|or|and|based|given|which|fits|matches|remains)\b|[^\x00-\x7f]"
)
_ALTERNATIVE = re.compile(
    r"(?:[ .)]*+(?:,|/|&|,? ?(?:and|或|和))|[.)]?[^\n.;]{0,80}? \(?[Oo]r)"
    r"(?: maybe| possibly| perhaps)? ?(?i:option )?"
    r"(?:\([A-Za-z]\)|[B-HJ-Z](?![\w'-])|[AIb-h](?= ?[\n.),]| or | and |$))"
    r"(?! (?:is|was|would|does|isn't)\b)"
)
# "(a) The volume of the cell is ...", in the working of a question that has parts.
_OPENS_A_PART = re.compile(r"\)? [A-Z].{200}", re.DOTALL)
_NEXT_SENTENCE = re.compile(r"(?<![A-Z])\. (?!Or\b)(?=[A-Z][a-z])")
# Options about a person called C open with "C is", and so does a reply that repeats one.
_PREDICATE = re.compile(r" (?:is|seems) (?!(?:the )?(?:correct|right|best|answer)\b)")
_NEXT_LETTER = re.compile(r"(?<!\S)\(?([A-Z])[.)] ")
_CLAUSE = re.compile(
    r"[\s.:),(-]*+(.*?)(?:[.;!。](?!\S)|\n|\b(?:because|since|as|but|given|which)\b|$)"
)
_MARKED_LETTER = re.compile(
    r"\b(?i:option|choice) \(?([A-Z])\b\)?|(?<!\w)\(([A-Z])\)"
    r"|\b(?:(?<!so )is|not|be|either|or) ([A-Z])(?=[.),]|$| or )|[a-z]{2}, ([A-Z])\.?$"
)


class Mentions(NamedTuple):
    """The options that a text affirms, and those that it rejects or only asks about."""

    affirmed: set[int]
    rejected: set[int]


class Options:
    """The options of one question. Of several with the same text, the first stands for all."""

    def __init__(self, options: Sequence[str]) -> None:
        self.texts = [normalise(option).strip() for option in options]

    def first(self, index: int) -> int:
        """Return the index of the first option that has the same text as this one."""
        return self.texts.index(self.texts[index])

    @cached_property
    def _keys(self) -> list[tuple[int, str, str]]:
        """Return each distinct option's words, with and without its opening article."""
        keys = []
        for index, text in enumerate(self.texts):
            if self.first(index) == index and (words := _words(text)):
                keys.append((index, " ".join(words), _loose(text, words)))
        return keys

    def exactly(self, text: str) -> set[int]:
        """Return the options that equal the text, ignoring case, punctuation and an article."""
        text = text.strip()
        if text and text in self.texts:
            return {self.texts.index(text)}
        words = _words(text)
        whole, loose = " ".join(words), _loose(text, words)
        return {index for index, key, _ in self._keys if key == whole} or {
            index for index, _, key in self._keys if key == loose
        }

    def opening(self, text: str) -> set[int]:
        """Return the longest options that the text starts with."""
        words = _words(text)
        whole, loose = " ".join(words) + " ", _loose(text, words) + " "
        lengths = {
            index: len(short)
            for index, key, short in self._keys
            if whole.startswith(key + " ") or loose.startswith(short + " ")
        }
        longest = max(lengths.values(), default=0)
        return {index for index, length in lengths.items() if length == longest}

    def mentions(self, text: str) -> Mentions:
        """Return the options whose text occurs in the text.

        Where one option's text lies inside another's, only the longer is mentioned.
        """
        marked = f" {' '.join(_tokens(text))} "
        for phrase, index in self._phrases:
            # Twice, because neighbouring mentions share the space between them.
            for _ in range(2):
                marked = marked.replace(f" {phrase} ", f" \x00{index} ")
        found = Mentions(set(), set())
        for mark in _MARK.finditer(marked):
            index = int(mark[1])
            before = marked[max(0, mark.start() - 80) : mark.start()]
            if (
                self.texts[index][0].isdigit()
                and _POINTS_AT_TIME.search(before)
                and _TIME_UNIT.match(marked, mark.end())
            ):
                continue
            (
                found.rejected
                if is_rejected(before, marked[mark.end() : mark.end() + 90])
                else found.affirmed
            ).add(index)
        return found

    @cached_property
    def _phrases(self) -> list[tuple[str, int]]:
        phrases: dict[str, set[int]] = {}
        for index, _, _ in self._keys:
            tokens = _tokens(self.texts[index].rstrip(".!?。"))
            forms = [tokens, [token for token in tokens if token != ","]]
            if len(tokens) > 1 and tokens[0] in _ARTICLES:
                forms.append(tokens[1:])
            for form in forms:
                phrases.setdefault(" ".join(form), set()).add(index)
        usable = [
            (phrase, min(indices))
            for phrase, indices in phrases.items()
            if len(indices) == 1 and phrase not in _COMMON and not re.fullmatch("[a-z]?", phrase)
        ]
        return sorted(usable, key=lambda pair: -len(pair[0]))


def normalise(text: str) -> str:
    """Return the text with plain letters and punctuation, and without LaTeX markup."""
    if "\\" in text:
        # Twice, for a command within a command.
        text = _LATEX.sub(r" \1 ", _LATEX.sub(r" \1 ", text))
        text = re.sub(" (?= |[.,]|$)", "", text).strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_STRAIGHT)


def is_rejected(before: str, after: str) -> bool:
    """Return whether the lower-case words around a mention reject it, or only ask about it."""
    if _LIST_GOES_ON.match(after) or before.endswith((", or ", ", nor ")):
        before = before.replace(",", "")
    clause = _CLAUSE_END.split(before.replace(",", " ,").replace(". ", " . "))[-1]
    return bool(_REJECTS_NEXT.search(clause) or _REJECTS_LAST.match(after) or _ASKED.match(after))


def read_whole(text: str, offered: Options, *, labelled: bool = False) -> set[int]:
    """Return what a text names if it is only a letter, an option, or a letter and its option.

    With options such as musical notes, "A" may be the letter of one and the text of another.
    It is the letter if it is `labelled` as the answer, and otherwise names both.
    """
    lettered = text[1:3] == ". " and text[0] in ascii_uppercase and text not in offered.texts
    if lettered and (index := _index(text[0], offered)) >= 0 and offered.texts[index] == text[3:]:
        return {index}
    if len(text) > LOOKAHEAD + max(map(len, offered.texts), default=0) or text.endswith("?"):
        return set()
    named = offered.exactly(text)
    if bare := _BARE.fullmatch(text):
        index = _index(bare[1], offered)
        if named and index == NOT_OFFERED:
            return named
        return {index} if labelled and bare[1].isupper() else named | {index}
    return named


def read_opening(text: str, offered: Options) -> set[int]:
    """Return what a text names with its first words."""
    text = text[:LOOKAHEAD].lstrip()
    if "\n" in text and lists_options(text):
        return set()
    clause = first_clause(text)
    letter = _LETTER.match(text)
    if len(clause) > 1 and not _BARE.fullmatch(clause) and (named := offered.exactly(clause)):
        return named
    if letter and (named := _read_letter(letter, text, offered)):
        return (offered.exactly(clause) or named) if named == {NOT_OFFERED} else named
    # "No, he stays." and "White, with a black nose."
    head, comma, tail = clause.partition(",")
    if comma and len(head) > 1 and (named := offered.exactly(head)):
        return named | (
            offered.mentions(tail).affirmed if not ABSTAINS.search(tail) else {NOT_OFFERED}
        )
    return set()


def after_choice(text: str, offered: Options) -> str | None:
    """Return what follows an opening letter and its option's text, or None without a letter."""
    if (letter := _LETTER.match(text)) is None:
        return None
    index, rest = _index(letter["bracketed"] or letter["plain"], offered), text[letter.end() :]
    own, words = offered.texts[index].rstrip(".") if index >= 0 else "", rest.lstrip(" .:)")
    return words[len(own) :] if own and words.lower().startswith(own.lower()) else rest


def spelled_out(text: str, offered: Options) -> set[int]:
    """Return the option whose letter and text end a sentence, if no other is written that way."""
    found = list(_NEXT_LETTER.finditer(text))
    if len({match[1] for match in found}) != 1:
        return set()
    start, end = found[0].span()
    rest = text[start : start + LOOKAHEAD]
    after = after_choice(rest, offered) or ""
    has_text = len(after) < len(rest) - (end - start)
    if has_text and after[:1] in ".\n" and not is_rejected(text[:start][-80:].lower(), ""):
        return {_index(found[0][1], offered)}
    return set()


def first_clause(text: str) -> str:
    """Return the first words of a text, up to the end of the sentence or its reasons."""
    match = _CLAUSE.match(text)
    return match[1].strip() if match else ""


def lists_options(text: str) -> bool:
    """Return whether a text starts by listing the options, and not by choosing the first."""
    if not LISTED.match(text) or len(lines := list(LISTED.finditer(text))) < 2:
        return False
    first, second = lines[:2]
    # An answer may be followed by a review of the options, which repeats or skips its letter.
    if any(line[1] == first[1] for line in lines[1:]):
        return False
    return second.start() == first.end() + 1 or ord(second[1]) == ord(first[1]) + 1


def marked_letters(text: str, offered: Options) -> tuple[set[int], set[int]]:
    """Return the affirmed and the rejected options among clear letters such as "(B)"."""
    affirmed: set[int] = set()
    rejected: set[int] = set()
    for match in _MARKED_LETTER.finditer(text):
        group = match.lastindex or 0
        before = text[max(0, match.start() - 80) : match.start(group)].lower()
        is_negated = is_rejected(before, text[match.end() : match.end() + 90].lower())
        (rejected if is_negated else affirmed).add(_index(match[group], offered))
    return affirmed, rejected


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold().replace("\x00", " "))


def _words(text: str) -> list[str]:
    return [token for token in _tokens(text) if token not in _PUNCTUATION]


def _loose(text: str, words: list[str]) -> str:
    # The "a" of "(a) (b) (c)" is no article.
    if len(words) > 1 and words[0] in _ARTICLES and text.lower().startswith(words[0] + " "):
        words = words[1:]
    return _NUMERALS.get(words[0], words[0]) if len(words) == 1 else " ".join(words)


def _index(letter: str, offered: Options) -> int:
    index = ascii_uppercase.index(letter.upper())
    return offered.first(index) if index < len(offered.texts) else NOT_OFFERED


def _read_letter(letter: re.Match[str], text: str, offered: Options) -> set[int]:
    name = letter["bracketed"] or letter["plain"]
    index, rest = _index(name, offered), text[letter.end() :]
    if letter["plain"] and not letter["named"] and not _stands_alone(name, rest, offered):
        return set()
    clause = first_clause(rest)
    described = offered.opening(rest.lstrip(" .:),-").partition("\n")[0])
    if name.islower() and not described and _OPENS_A_PART.match(rest):
        return set()
    # The option's own text may name letters: "C. A or B".
    own = offered.texts[index] if index in described else ""
    remainder = rest.split(own, 1)[-1] if own else rest
    verdict = remainder.partition("\n")[0][:90].lower().partition(", ")[0]
    # After "(A)." the option's text opens a new sentence, which explains the choice.
    explains = own and letter["bracketed"] and rest.startswith(". ")
    if is_rejected("", verdict) and (remainder != rest or not described) and not explains:
        return set()
    sentence = _NEXT_SENTENCE.split(remainder, maxsplit=1)[0] if own else remainder
    if _offers_another(sentence, index, offered) or (
        name.islower() and re.match(r",? ?\([a-z]\)", rest) and not described
    ):
        return {index, NOT_OFFERED}
    affirmed, rejected = offered.mentions(clause)
    if index in described or index in affirmed:
        return {index} | (affirmed if " or " in clause and " or " not in own else set())
    # Words that give another option contradict the letter. Words that only involve one explain it.
    ending = offered.exactly(re.split(r"\b(?:is|are|was|it's) ", clause)[-1])
    return {index} | ((described | ending) - rejected)


def _offers_another(rest: str, index: int, offered: Options) -> bool:
    """Return whether a second letter follows as an alternative, or as the next entry of a list."""
    line = rest.partition("\n")[0]
    for other in _NEXT_LETTER.finditer(line):
        named, after = _index(other[1], offered), line[other.end() :]
        if named != index and named in offered.opening(after) - offered.mentions(line).rejected:
            return not is_rejected(line[: other.start()].lower(), "")
    return bool(_ALTERNATIVE.match(rest))


def _stands_alone(name: str, rest: str, offered: Options) -> bool:
    """Return whether a letter names an option, and is no article, pronoun or part of a name."""
    if name.islower():
        # A reply that stops at "the answer is a" was cut off.
        return rest[:1] in (".", ")") or (name not in "ai" and not rest.partition("\n")[0].strip())
    if _PREDICATE.match(rest) and any(text.startswith(f"{name} ") for text in offered.texts):
        return False
    if _DELIMITER.match(rest) or _FOLLOWS_LETTER.match(rest):
        return name != "I" or not rest.startswith((",", " and", " as"))
    if name in "AI":
        return _index(name, offered) in offered.exactly(first_clause(rest))
    return bool(offered.opening(rest))
