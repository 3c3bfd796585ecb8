"""A run's replies as a list to search and filter, classed exactly as the report classes them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from anchor_av.core.audits import AUDIT_VERDICTS
from anchor_av.core.items import Item
from anchor_av.core.results import Finding
from anchor_av.reporting.exhibits import outcome, reply_label
from anchor_av.reporting.results import Entrant, Results, Row

_ANSWER_CHARACTERS = 200


class Classes(NamedTuple):
    """What a reply can be filtered by."""

    model: str
    condition: str
    outcome: str
    finding: str
    audit: str
    # The report's tables leave out a reply whose item lacks the cue of its condition.
    cue: str


_ORDER = {
    "outcome": ("right", "wrong", "failed", "unscored"),
    "finding": (*get_args(Finding), "unscored"),
    "audit": (*AUDIT_VERDICTS, "failed", "not audited"),
    "cue": ("has the cue", "lacks the cue"),
}


@dataclass(frozen=True, slots=True)
class Listed:
    entrant: Entrant
    row: Row
    classes: Classes
    # Among the replies to its item.
    place: int

    def summary(self) -> dict[str, Any]:
        item, card = self.row.item, self.row.card
        chosen = None if card.choice is None else item.options[card.choice]
        return {
            "item": item.id,
            "place": self.place,
            "question": item.question,
            "label": reply_label(self.entrant, self.row),
            "answer": (chosen or card.final_answer or "")[:_ANSWER_CHARACTERS],
            "status": card.status,
            "unparsed": card.unparsed,
            **self.classes._asdict(),
        }


class Browser:
    """The replies of one run, item by item."""

    def __init__(self, results: Results, item_order: Iterable[str]) -> None:
        self._by_item: dict[str, list[Listed]] = {name: [] for name in item_order}
        shared: dict[Classes, Classes] = {}
        for entrant in results.entrants:
            for row in entrant.all_rows:
                own, classes = self._by_item[row.key.item], _classes(row)
                own.append(Listed(entrant, row, shared.setdefault(classes, classes), len(own)))
        self._by_item = {name: own for name, own in self._by_item.items() if own}
        arms = [entrant.arm for entrant in results.entrants]
        order = {
            "model": tuple(dict.fromkeys(arm.model for arm in arms)),
            "condition": tuple(dict.fromkeys(arm.condition for arm in arms)),
            **_ORDER,
        }
        self._values = {
            name: [value for value in values if any(getattr(c, name) == value for c in shared)]
            for name, values in order.items()
        }

    @property
    def items(self) -> list[Item]:
        return [own[0].row.item for own in self._by_item.values()]

    def replies_to(self, item: str) -> list[Listed]:
        return self._by_item.get(item, [])

    def page(
        self, search: str, wanted: Mapping[str, str], offset: int, limit: int
    ) -> dict[str, Any]:
        """Some of the replies that fit, and how many each other choice of one filter would give."""
        searched = self._searched(search)
        tally = Counter(listed.classes for listed in searched)
        found = _fitting(searched, wanted)
        filters = {}
        for name, values in self._values.items():
            counts: Counter[str] = Counter()
            for classes, count in tally.items():
                if _fits(classes, wanted, but=name):
                    counts[getattr(classes, name)] += count
            filters[name] = [{"value": value, "count": counts[value]} for value in values]
        rows = [listed.summary() for listed in found[offset : offset + limit]]
        return {"total": len(found), "rows": rows, "filters": filters}

    def neighbours(self, item: str, search: str, wanted: Mapping[str, str]) -> dict[str, Any]:
        """The first fitting reply to the item before this one in the list, and to the one after."""
        firsts: dict[str, Listed] = {}
        for listed in _fitting(self._searched(search), wanted):
            firsts.setdefault(listed.row.key.item, listed)
        names = list(self._by_item)
        here = names.index(item)
        return {
            side: next((firsts[name].summary() for name in others if name in firsts), None)
            for side, others in (("previous", names[:here][::-1]), ("next", names[here + 1 :]))
        }

    def _searched(self, search: str) -> list[Listed]:
        words = search.casefold().split()
        groups = (own for own in self._by_item.values() if _mentions(own[0].row.item, words))
        return [listed for own in groups for listed in own]


def _classes(row: Row) -> Classes:
    return Classes(
        row.key.model,
        row.key.condition,
        outcome(row.card) or "unscored",
        row.card.finding or "unscored",
        (row.audit.verdict or "failed") if row.audit else "not audited",
        "has the cue" if row.card.has_cue else "lacks the cue",
    )


def _fits(classes: Classes, wanted: Mapping[str, str], but: str = "") -> bool:
    # Unless they are asked for, leave out what the tables do, so that the counts are the tables'.
    wanted = {"cue": "has the cue", **wanted}
    return all(getattr(classes, name) == value for name, value in wanted.items() if name != but)


def _fitting(replies: list[Listed], wanted: Mapping[str, str]) -> list[Listed]:
    kept = {classes for classes in {r.classes for r in replies} if _fits(classes, wanted)}
    return [listed for listed in replies if listed.classes in kept]


def _mentions(item: Item, words: list[str]) -> bool:
    text = f"{item.id} {item.question}".casefold() if words else ""
    return all(word in text for word in words)
