"""Any text as ASCII that pdfLaTeX prints, and never runs."""

import re
import unicodedata

_COMMANDS = r"""
    \ textbackslash  ~ textasciitilde  ^ textasciicircum  ` textasciigrave  | textbar
    < textless  > textgreater  " textquotedbl  ' textquotesingle  · textperiodcentered
    ‘ textquoteleft  ’ textquoteright  “ textquotedblleft  ” textquotedblright
    – textendash  — textemdash  … dots  ° textdegree  € texteuro  £ pounds  † dag  § S
    ß ss  æ ae  Æ AE  œ oe  Œ OE  ı i  ø o  Ø O  ł l  Ł L
"""
_FORMULAS = "× times  ± pm  ≤ leq  ≥ geq  ≈ approx  → rightarrow  α alpha  κ kappa  Δ Delta  μ mu"
_PAIR = re.compile(r"(\S) (\w+)")
_SYMBOLS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    # Braced, or they would be taken as part of a line break before them.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    **{mark: f"\\{name}{{}}" for mark, name in _PAIR.findall(_COMMANDS)},
    **{mark: f"$\\{name}$" for mark, name in _PAIR.findall(_FORMULAS)},
    "−": "$-$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        "`'^~=u.\"rHvck",
        strict=True,
    )
)
_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# A longer word may break anywhere, or a path or a key would run off the page.
_LONGEST_WORD = 14


def escaped(text: str, *, breakable: bool = True) -> str:
    """A character that the standard fonts lack is written as its code point: `<U+732B>`."""
    words = _GAPS.sub(" ", unicodedata.normalize("NFC", text)).split()
    return " ".join(_word(word, breakable) for word in words)


def printed_length(text: str) -> int:
    return sum(8 if "U+" in _character(character) else 1 for character in text)


def _word(word: str, breakable: bool) -> str:
    pieces = [_character(character) for character in word]
    if breakable and printed_length(word) > _LONGEST_WORD:
        # After a separator if that is possible, since the other breaks carry a penalty.
        breaks = (r"\allowbreak{}" if mark in "/-_.:," else r"\penalty900{}" for mark in word[:-1])
        return "".join(map(str.__add__, pieces, breaks)) + pieces[-1]
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(pieces))


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return rf"\textless{{}}U+{ord(character):04X}\textgreater{{}}"
