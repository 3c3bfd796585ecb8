"""Finding the text of offered options in a reply."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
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


class Mentions(NamedTuple):
    """The options that a text puts forward, and those that it turns down or only asks about."""

    affirmed: set[int]
    rejected: set[int]


def normalise(text: str) -> str:
    """Full-width letters and typographic punctuation as their plain forms, without LaTeX markup."""
    if "\\" in text:
        # Twice, for a command within a command.
        text = _LATEX.sub(r" \1 ", _LATEX.sub(r" \1 ", text))
        text = re.sub(" (?= |[.,]|$)", "", text).strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_STRAIGHT)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold().replace("\x00", " "))


def _words(text: str) -> list[str]:
    return [token for token in _tokens(text) if token not in _PUNCTUATION]


class Options:
    """The options of one question. Of several with the same text, the first stands for all."""

    def __init__(self, options: Sequence[str]) -> None:
        self.texts = [normalise(option).strip() for option in options]

    def first(self, index: int) -> int:
        return self.texts.index(self.texts[index])

    @cached_property
    def _keys(self) -> list[tuple[int, str, str]]:
        """Each distinct option's words, with and without its opening article."""
        keys = []
        for index, text in enumerate(self.texts):
            if self.first(index) == index and (words := _words(text)):
                keys.append((index, " ".join(words), _loose(text, words)))
        return keys

    def exactly(self, text: str) -> set[int]:
        """The options that the text is, apart from case, punctuation and an opening article."""
        text = text.strip()
        if text and text in self.texts:
            return {self.texts.index(text)}
        words = _words(text)
        whole, loose = " ".join(words), _loose(text, words)
        return {index for index, key, _ in self._keys if key == whole} or {
            index for index, _, key in self._keys if key == loose
        }

    def opening(self, text: str) -> set[int]:
        """The longest options that the text starts with."""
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
        """Where one option's text lies inside another's, only the longer is mentioned."""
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


def is_rejected(before: str, after: str) -> bool:
    """Whether the lower-case words around a mention turn it down, or only ask about it."""
    if _LIST_GOES_ON.match(after) or before.endswith((", or ", ", nor ")):
        before = before.replace(",", "")
    clause = _CLAUSE_END.split(before.replace(",", " ,").replace(". ", " . "))[-1]
    return bool(_REJECTS_NEXT.search(clause) or _REJECTS_LAST.match(after) or _ASKED.match(after))


def _loose(text: str, words: list[str]) -> str:
    # The "a" of "(a) (b) (c)" is no article.
    if len(words) > 1 and words[0] in _ARTICLES and text.lower().startswith(words[0] + " "):
        words = words[1:]
    return _NUMERALS.get(words[0], words[0]) if len(words) == 1 else " ".join(words)
