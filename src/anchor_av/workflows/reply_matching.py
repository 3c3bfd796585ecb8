"""Deciding which items an import is about, and which reply each row of the run gets."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from anchor_av.core.errors import Problem, SetupError
from anchor_av.core.items import Item
from anchor_av.formats.anchor.texts import PASSED_THROUGH
from anchor_av.formats.replies.items import KINDS, MADE_FROM, make_items
from anchor_av.formats.replies.joining import Catalogue
from anchor_av.formats.replies.reading import ById, Outside, Pointer
from anchor_av.formats.values import shown
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.store import RowKey
from anchor_av.workflows.reply_windows import Windows


def find_items(
    replies: Sequence[Outside],
    data: Sequence[Item] | None,
    earlier: Mapping[str, Item],
    media: Path | None,
    windows: Windows,
    problems: list[Problem],
) -> tuple[dict[str, Item], dict[Pointer, Item | str]]:
    """All the run's items, and for each pointer its item or why it has none.

    They are those of `data`, else the run's `earlier` ones. Failing both, and in a run that began
    that way, they are made from the replies' own files.
    """
    items = dict(earlier) if data is None else {item.id: item for item in data}
    found: dict[Pointer, Item | str] = {}
    if data is None and all(MADE_FROM in item.extra for item in earlier.values()):
        _require_one_kind(replies, earlier.values())
        for pointer, item in make_items(replies, media, problems).items():
            if media or item.id not in items:
                items[item.id] = item
            found[pointer] = item
    elif data is None and media:
        raise SetupError("--media finds the files that --data names. Give --data too.")
    catalogue = Catalogue(items.values(), windows.duration)
    for reply in replies:
        if reply.pointer not in found:
            found[reply.pointer] = catalogue.find(reply.pointer)
    return items, found


def choose_replies(
    replies: Iterable[Outside], found: Mapping[Pointer, Item | str], problems: list[Problem]
) -> dict[RowKey, Outside]:
    """One reply for each row. A delivered one beats a failure; of two, the first stands."""
    chosen: dict[RowKey, Outside] = {}
    for outside in replies:
        item = found[outside.pointer]
        if outside.condition not in CONDITIONS:
            item = f"there is no condition {shown(outside.condition)}. Write one of: "
            item += f"{', '.join(CONDITIONS)}."
        if isinstance(item, str):
            problems.append(Problem(outside.file, outside.line, item))
            continue
        key = RowKey(item.id, outside.model, outside.condition, outside.repeat)
        first = chosen.get(key)
        if first is None or first.reply.status == "failed":
            chosen[key] = outside
        elif outside.reply.status != "failed" and outside.reply != first.reply:
            message = (
                f"{outside.model} already has another reply to this item, at {first.file} line "
                f"{first.line}. Remove one, or tell them apart by `repeat` or `model`."
            )
            problems.append(Problem(outside.file, outside.line, message))
    return chosen


def with_extras(
    items: Mapping[str, Item], earlier: Mapping[str, Item], chosen: Mapping[RowKey, Outside]
) -> list[Item]:
    """The items, holding each model's extra keys so that an export can write them again."""
    kept = {
        name: dict(item.extra[PASSED_THROUGH])
        for name, item in earlier.items()
        if isinstance(item.extra.get(PASSED_THROUGH), dict)
    }
    for key, outside in chosen.items():
        if outside.extra:
            kept.setdefault(key.item, {})[key.model] = dict(outside.extra)
    return [
        item.model_copy(update={"extra": item.extra | {PASSED_THROUGH: kept[name]}})
        if name in kept
        else item
        for name, item in items.items()
    ]


def _require_one_kind(replies: Sequence[Outside], earlier: Iterable[Item]) -> None:
    kinds = {item.extra[MADE_FROM] for item in earlier}
    if not kinds and (named := next((r for r in replies if isinstance(r.pointer, ById)), None)):
        raise SetupError(f"{named.file} names its items by id. Give their file with --data.")
    kinds |= {KINDS[type(r.pointer)] for r in replies if not isinstance(r.pointer, ById)}
    if len(kinds) > 1:
        raise SetupError(
            "ANCHOR's inference output and its scoring input share nothing by which to match "
            "their questions. Give --data, or import them into different runs."
        )
