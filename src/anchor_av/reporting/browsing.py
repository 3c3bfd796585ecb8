"""List, search and filter a run's replies, and give their evidence to the studio's player."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from anchor_av.core.items import Item
from anchor_av.core.references import Reference
from anchor_av.core.results import AUDIT_VERDICTS, TRIAL_KINDS, Audit, Finding, Shown
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import Trace, TraceStep
from anchor_av.reporting.exhibits import (
    outcome,
    reply_label,
    scored_reference,
    standing,
    why,
    written_scores,
    written_verdict,
)
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.scoring.evidence import CitedBox, cited_in
from anchor_av.scoring.scores import SCORES

_ANSWER_CHARACTERS = 200


class Classes(NamedTuple):
    """What a reply can be filtered by."""

    model: str
    condition: str
    gap: str
    outcome: str
    finding: str
    audit: str
    # The report's tables leave out a reply whose item lacks the cue of its condition.
    cue: str


_ORDER = {
    "gap": ("right but not grounded", "right and grounded", "neither"),
    "outcome": ("right", "wrong", "failed", "unscored"),
    "finding": (*get_args(Finding), "unscored"),
    "audit": (*AUDIT_VERDICTS, "failed", "not audited"),
    "cue": ("has the cue", "lacks the cue"),
}


@dataclass(frozen=True, slots=True)
class Listed:
    system: ModelResults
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
            "label": reply_label(self.system, self.row),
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
        for system in results.systems:
            for row in system.all_rows:
                own, classes = self._by_item[row.key.item], _classes(row)
                own.append(Listed(system, row, shared.setdefault(classes, classes), len(own)))
        self._by_item = {name: own for name, own in self._by_item.items() if own}
        arms = [system.arm for system in results.systems]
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
        """Return some of the replies that fit, and how many each other choice of one filter would
        give.
        """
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
        """Return the first fitting reply to the item before this one in the list, and to the one
        after.
        """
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
        standing(row.card) or "neither",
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


def item_playback(item: Item) -> dict[str, Any]:
    return item.model_dump(mode="json", exclude={"media", "pixel_boxes", "extra"})


def reply_playback(listed: Listed) -> dict[str, Any]:
    # Times are on the file's clock and boxes in 0..1, converted by the scorer's own code.
    system, row = listed.system, listed.row
    response, card = system.response(row), row.card
    steps, reference = [], None
    if (shown := response.shown) and card.status != "failed":
        reference = scored_reference(system, row, shown)
        steps = [_step(step, shown, reference) for step in parse_trace(response.reply.text).steps]
    return {
        **listed.summary(),
        "text": response.reply.text,
        "why": why(card),
        "reason": card.failure or response.reply.reason,
        "steps": steps,
        "scored_against": reference and _reference(reference),
        "shown": shown and shown.model_dump(mode="json", exclude={"example"}),
        "notes": [{"window": c.window, "text": c.reply.text} for c in response.chunks],
        "scores": written_scores(card, SCORES | system.info.metrics),
        "verdicts": [
            dict(zip(("title", "value"), written_verdict(verdict), strict=True))
            | {"judge": verdict.judge, "reason": verdict.reason}
            for verdict in card.verdicts
        ],
        "trials": row.audit and _trials(row.audit),
    }


def _step(step: TraceStep, shown: Shown, reference: Reference) -> dict[str, Any]:
    # A step that only says that nothing is heard cites nothing, but is still worth reading.
    cited = cited_in(Trace((step,)), shown, reference.rules)
    return {
        "cue": step.cue,
        "spans": [span for citation in cited.citations for span in citation.spans],
        "boxes": [_box(box, reference) for box in cited.boxes],
        "quote": " … ".join(step.quotes),
        "description": step.description,
        "analysis": step.analysis,
        "unreadable": step.unreadable_times,
    }


def _box(box: CitedBox, reference: Reference) -> dict[str, Any]:
    # `against` are the reference boxes that the scorer measures it against.
    against = [] if box.seconds is None else reference.boxes_at(box.seconds, held=False)
    return {"xyxy": box.xyxy, "seconds": box.seconds, "against": against}


def _reference(reference: Reference) -> dict[str, Any] | None:
    # In the fields of an item. None if nothing is scored against it.
    steps = [step.model_dump(mode="json") for step in reference.steps]
    boxes = [box.model_dump(mode="json") for box in reference.loose_boxes]
    return {"reference": steps, "boxes": boxes} if steps or boxes else None


def _trials(audit: Audit) -> dict[str, Any]:
    by_kind = {
        kind: [{"outcome": t.outcome, "answer": t.answer} for t in audit.trials if t.kind == kind]
        for kind in TRIAL_KINDS
    }
    return {
        "reason": audit.reason,
        "confidence": audit.confidence,
        "too_wide": audit.too_wide,
        "kinds": {kind: trials for kind, trials in by_kind.items() if trials},
    }
