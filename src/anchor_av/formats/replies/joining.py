"""Finding the item that a reply made elsewhere is to."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import PureWindowsPath
from unicodedata import normalize

from anchor_av.core.items import Item
from anchor_av.formats.anchor.texts import lettered, question_text, reference_text
from anchor_av.formats.locate import file_name
from anchor_av.formats.options import split_question
from anchor_av.formats.replies.reading import ByClip, ById, ByTrace, Pointer
from anchor_av.formats.values import shown

_SAME_SECONDS = 0.001


class Catalogue:
    """Items, by each of the ways in which files point to them."""

    def __init__(self, items: Iterable[Item], duration: Callable[[str], float | None]) -> None:
        """`duration` gives the length of a media file, if it is there."""
        self._items = {item.id: item for item in items}
        self._duration = duration

    def find(self, pointer: Pointer) -> Item | str:
        """The one item that is meant, or why there is none."""
        if isinstance(pointer, ById):
            return self._items.get(pointer.id) or (
                f"no item has the id {shown(pointer.id)}. `anchor import` writes out the ids."
            )
        if isinstance(pointer, ByClip):
            found, what = self._with_clip(pointer), "video, question and span"
        else:
            found, what = self._with_trace(pointer), "question and reference trace"
        if not found:
            return f"no item has this row's {what}. Give --data the file that was asked."
        if len(found) > 1:
            return (
                f"{len(found)} items have this row's {what}, among them {found[0].id} and "
                f"{found[1].id}. Give the reply as a row of `item` and `text`."
            )
        return found[0]

    def _with_clip(self, clip: ByClip) -> list[Item]:
        asked = _asked(self._by_file, _plain(file_name(clip.path)), clip.question)
        found = [item for item in asked if _same_span(item, clip)]
        found = found or [item for item in asked if self._was_cut(item, clip)]
        if len(found) > 1:
            shared = [_shared_folders(item.media, clip.path) for item in found]
            found = [item for item, n in zip(found, shared, strict=True) if n == max(shared)]
        if len(found) > 1:
            return [i for i in found if clip.answer in (i.answer, i.extra.get("answer"))] or found
        return found

    def _with_trace(self, pointer: ByTrace) -> list[Item]:
        return _asked(self._by_trace, _plain(pointer.trace), pointer.question)

    def _was_cut(self, item: Item, clip: ByClip) -> bool:
        """Whether the item's segment is this span, cut to the end of its file."""
        if not (item.segment and clip.segment and _same(item.segment[0], clip.segment[0])):
            return False
        duration = self._duration(item.media)
        return bool(duration and _same(item.segment[1], duration) and clip.segment[1] > duration)

    @cached_property
    def _by_file(self) -> dict[tuple[str, str], list[Item]]:
        return self._index(lambda item: [file_name(item.media)])

    @cached_property
    def _by_trace(self) -> dict[tuple[str, str], list[Item]]:
        # A reference that is a refusal is kept in `extra`.
        return self._index(lambda item: [reference_text(item), item.extra.get("gemini_analysis")])

    def _index(self, keys: Callable[[Item], list[object]]) -> dict[tuple[str, str], list[Item]]:
        index = defaultdict(list)
        for item in self._items.values():
            wordings = (item.question, question_text(item), lettered(item.question, item.options))
            for key in {_plain(key) for key in keys(item) if isinstance(key, str)}:
                for wording in set(map(_plain, wordings)):
                    index[key, wording].append(item)
        return dict(index)


def _asked(index: dict[tuple[str, str], list[Item]], key: str, question: str) -> list[Item]:
    if found := index.get((key, _plain(question))):
        return found
    choice = split_question(question)
    return index.get((key, _plain(lettered(choice.question, choice.options))), []) if choice else []


def _plain(text: str) -> str:
    return " ".join(normalize("NFC", text).split())


def _same(first: float, second: float) -> bool:
    return math.isclose(first, second, abs_tol=_SAME_SECONDS)


def _same_span(item: Item, clip: ByClip) -> bool:
    if item.segment is None or clip.segment is None:
        return item.segment == clip.segment
    return all(map(_same, item.segment, clip.segment))


def _shared_folders(first: str, second: str) -> int:
    """How many parts two paths share at their ends. Windows paths take either separator."""
    pairs = zip(*(reversed(PureWindowsPath(path).parts) for path in (first, second)), strict=False)
    same = [one == other for one, other in pairs]
    return [*same, False].index(False)
