"""Helpers for writing other formats, which record what a format cannot hold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anchor_av.core.items import Item
from anchor_av.formats.pending import pending_of
from anchor_av.formats.values import plain_name
from anchor_av.parsing.times import scan_times

Written = TypeVar("Written")

# With one of these keys, a record would be taken for a native item.
_NATIVE_KEYS = ("media", "question", "pending")
_IDS_SHOWN = 3


class UnfitError(Exception):
    """The format would turn the item into a different question. The message says why."""


@dataclass
class Losses:
    """The ids of the items that were left out, and of those that were changed, by reason."""

    left_out: dict[str, list[str]] = field(default_factory=dict)
    changed: dict[str, list[str]] = field(default_factory=dict)

    def note(self, item: Item, change: str) -> None:
        self.changed.setdefault(change, []).append(item.id)

    def drop(self, item: Item, fields: Iterable[str]) -> None:
        for name in fields:
            if getattr(item, name):
                self.note(item, f"`{name}` is not written: the format has no place for it.")

    def fitting(self, items: Iterable[Item], write: Callable[[Item], Written]) -> Iterator[Written]:
        """Yield `write(item)` for each item that fits. `write` must raise before it notes."""
        for item in items:
            try:
                _require_askable(item)
                yield write(item)
            except UnfitError as error:
                self.leave_out(item, str(error))

    def leave_out(self, item: Item, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(item.id)

    def messages(self) -> Iterator[str]:
        for verb, reasons in (("Left out", self.left_out), ("Changed", self.changed)):
            for reason, ids in reasons.items():
                more = f" and {len(ids) - _IDS_SHOWN} more" if len(ids) > _IDS_SHOWN else ""
                yield f"{verb} ({', '.join(ids[:_IDS_SHOWN])}{more}): {reason}"


def passed_on(
    item: Item, taken: Iterable[str], used: Iterable[str], losses: Losses
) -> dict[str, Any]:
    """Return the entries of `extra` whose keys do not clash with the `taken` ones.

    A clash is noted as a loss, unless its key is among the `used`, which are written elsewhere.
    """
    reserved, rest = {plain_name(key) for key in (*taken, *_NATIVE_KEYS)}, {}
    for key, value in item.extra.items():
        if plain_name(key) not in reserved:
            rest[key] = value
        elif key not in used:
            losses.note(item, f"`extra.{key}` is not written: that name has another meaning there.")
    return rest


def depends_on_clock(item: Item) -> bool:
    """Return whether the text names a time, in a segment that does not start at zero."""
    texts = (item.question, *item.options, item.answer or "")
    timed = (not time.bare for text in texts for time in scan_times(text))
    return bool(item.segment and item.segment[0]) and any(timed)


def _require_askable(item: Item) -> None:
    if item.question_in_media:
        raise UnfitError("The question is spoken, and this format would send its text.")
    if (pending := pending_of(item)) and pending.lead_up:
        raise UnfitError("The segment is not known without the media. Give --media.")
