"""Hides keys in what a server sends back, whether whole, in part, escaped or masked."""

import html
import re
from urllib.parse import parse_qsl, unquote, urlsplit

_MESSAGE_LENGTH = 400
# This many characters of a key in a row are hidden. Shorter keys are placeholders such as "EMPTY".
_PIECE = 8
_SECRET_NAME = re.compile("key|auth|token|secret|password|sig|code", re.IGNORECASE)
_LONG_WORD = re.compile(rf"\S{{{_PIECE},}}")
# One character, as JSON, JSON inside JSON, a URL or HTML may spell it.
_CHARACTER = re.compile(r"\\{1,8}(?:u00([0-7][0-9a-fA-F])|([/\"']))|%[0-7]\w|&#?\w{2,6};|\\+|.")
_MASKED = re.compile(r"(?<![\w*.-])([\w-]*)(?:\*{2,}|\.{3,}|…)([\w-]*)")
_FEWEST_BESIDE_MASK = 4
# Placeholders such as "sk-no-key-required" share such pieces with ordinary text.
_PLAIN_IN_ERROR = re.compile(r"[a-z]+")
_PLAIN_IN_REPLY = re.compile(r"[a-z_-]+|\d+")


def storable(text: str) -> str:
    # JSON can carry half of a surrogate pair, which no UTF-8 file or database can hold.
    return text.encode("utf-8", "replace").decode()


class Secrets:
    """Keys, and the password or key in an address, to be hidden wherever a server repeats them."""

    def __init__(self, url: str, *keys: str) -> None:
        address = urlsplit(url)
        in_query = [value for name, value in parse_qsl(address.query) if _SECRET_NAME.search(name)]
        secrets = (*keys, unquote(address.password or ""), *in_query)
        self._secrets = [secret for secret in secrets if len(secret) >= _PIECE]
        pieces = {s[at : at + _PIECE] for s in self._secrets for at in range(len(s) - _PIECE + 1)}
        self._in_error = {piece for piece in pieces if not _PLAIN_IN_ERROR.fullmatch(piece)}
        self._in_reply = {piece for piece in pieces if not _PLAIN_IN_REPLY.fullmatch(piece)}

    def hide_in_reply(self, text: str) -> str:
        """Return a model's words, fit to store. A key such as "anything" is a word, and stays."""
        for secret in self._secrets:
            text = text if secret.isalpha() else text.replace(secret, "[key]")
        return storable(_without_pieces(text, self._in_reply))

    def excerpt(self, said: object) -> str:
        """Return what a server said, on one short line that can be stored."""
        text = " ".join(str(said).split())
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        text = _without_pieces(text[: 10 * _MESSAGE_LENGTH], self._in_error)
        return storable(_MASKED.sub(self._without_masked, text)[:_MESSAGE_LENGTH])

    def _without_masked(self, found: re.Match[str]) -> str:
        # A server's own masking, as in sk-ab****wxyz, still shows both ends of the key.
        head, tail = found.groups()
        ours = any(s.startswith(head) and s.endswith(tail) for s in self._secrets)
        return "[key]" if ours and len(head + tail) >= _FEWEST_BESIDE_MASK else found[0]


def _without_pieces(text: str, pieces: set[str]) -> str:
    def clean(word: re.Match[str]) -> str:
        characters = list(_CHARACTER.finditer(word[0]))
        plain = "".join(map(_unescaped, characters))
        starts = [at for at in range(len(plain)) if plain[at : at + _PIECE] in pieces]
        hidden = {at + step for at in starts for step in range(_PIECE)}
        return "".join(
            character[0] if at not in hidden else "" if at - 1 in hidden else "[key]"
            for at, character in enumerate(characters)
        )

    return _LONG_WORD.sub(clean, text) if pieces else text


def _unescaped(character: re.Match[str]) -> str:
    if character[1]:
        return chr(int(character[1], 16))
    return character[2] or (html.unescape(unquote(character[0])) or " ")[0]
