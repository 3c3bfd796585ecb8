"""Keeps a label's text from being read as a tag or a separator. Ordinary text is left alone."""

import re

_NAMED = {"lt": "<", "gt": ">", "amp": "&"}
_LOOKS_ESCAPED = re.compile(r"&(?=lt|gt|amp|#)")
# The last semicolon of a context value is stripped as a separator, so it may be missing.
_ENTITY = re.compile(r"&(?:(lt|gt|amp)|#([0-9]{1,4}))(?:;|\Z)")
# Some models open their thinking with this in place of `<`.
_OTHER_BRACKET = "◁"


def tidy(text: str | None) -> str | None:
    """On one line, or None if nothing is left."""
    return " ".join((text or "").split()) or None


def escape(text: str, separators: str = "") -> str:
    """
    >>> escape("gap < 2 m & closing")
    'gap &lt; 2 m & closing'
    """
    table = {ord(mark): f"&#{ord(mark)};" for mark in separators + _OTHER_BRACKET}
    table[ord("<")] = "&lt;"
    return "&amp;".join(piece.translate(table) for piece in _LOOKS_ESCAPED.split(text))


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda found: _NAMED[found[1]] if found[1] else chr(int(found[2])), text)
