"""A JSON text as its difference from an earlier one, so that moving one box stores one box.

Texts are cut between the objects of lists. A delta lists runs of the earlier text's pieces, as
`[start, stop]`, and new pieces. It works on bytes, so what comes back is exactly what went in.
"""

import zlib
from collections.abc import Iterable

from pydantic_core import from_json, to_json

_SEAM = b"},{"


def whole(text: bytes) -> bytes:
    return zlib.compress(text, 1)


def difference(old: bytes, new: bytes) -> bytes:
    pieces = old.split(_SEAM)
    places = dict(zip(pieces, range(len(pieces)), strict=True))
    parts: list[list[int] | str] = []
    run: list[int] = []
    for piece in new.split(_SEAM):
        if run and run[1] < len(pieces) and pieces[run[1]] == piece:
            run[1] += 1
        elif (place := places.get(piece)) is not None:
            parts.append(run := [place, place + 1])
        else:
            run = []
            parts.append(piece.decode())
    return zlib.compress(to_json(parts), 1)


def restore(first: bytes, differences: Iterable[bytes]) -> bytes:
    """The text that `differences`, oldest first, make of a whole one."""
    pieces = zlib.decompress(first).split(_SEAM)
    for delta in differences:
        old, pieces = pieces, []
        for part in from_json(zlib.decompress(delta)):
            pieces += [part.encode()] if isinstance(part, str) else old[part[0] : part[1]]
    return _SEAM.join(pieces)
