"""A run's replies as ANCHOR's scoring input, `<model>_vs_gt.json`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from anchor_av.core.results import Response
from anchor_av.formats.anchor.texts import (
    PASSED_THROUGH,
    SCORING_SUFFIX,
    lettered,
    question_text,
    reference_text,
)
from anchor_av.reporting.names import safe_names
from anchor_av.reporting.results import Entrant, Results, Row
from anchor_av.scoring.answers import as_offered


class Entry(NamedTuple):
    row: Row
    response: Response
    fields: dict[str, Any]


@dataclass(frozen=True)
class Sheet:
    """The replies of one model under one condition, in one repeat: one of ANCHOR's files."""

    name: str
    entrant: Entrant
    entries: list[Entry]

    @property
    def stem(self) -> str:
        return f"{self.name}{SCORING_SUFFIX}"


def read_sheets(results: Results, notes: list[str]) -> list[Sheet]:
    """The sheets that have a reply to hold. What is left out of them is added to `notes`."""
    parts: dict[str, tuple[Entrant, list[Entry]]] = {}
    for entrant in results.entrants:
        arm = entrant.arm
        remarks = Counter({"left out, for want of the condition's cue": len(entrant.apart)})
        for row in entrant.rows:
            response = entrant.response(row)
            question, row = (
                _question(row, response),
                replace(row, item=as_offered(row.item, response)),
            )
            reference = reference_text(row.item)
            if cause := _unusable(response, reference):
                remarks[f"left out, {cause}"] += 1
                continue
            remarks.update(_caveats(row, response))
            name = arm.model if arm.condition == "full" else f"{arm.model} {arm.condition}"
            name += f" repeat {row.key.repeat}" if arm.repeats > 1 or arm.circular else ""
            fields = {
                "question": question,
                "llm_output": response.reply.text,
                "correct_answer": reference,
            }
            entry = Entry(row, response, fields | _passed_through(row))
            parts.setdefault(name, (entrant, []))[1].append(entry)
        total = len(entrant.all_rows)
        notes += [f"{entrant.label}: {n} of {total} {what}." for what, n in remarks.items() if n]
    names = safe_names(parts)
    return [Sheet(names[name], *part) for name, part in parts.items()]


def scoring_files(sheets: list[Sheet]) -> Iterator[tuple[str, str]]:
    """Each file's name and content."""
    for sheet in sheets:
        yield f"{sheet.stem}.json", as_json([entry.fields for entry in sheet.entries])


def as_json(value: object) -> str:
    # In ASCII, which reads alike whatever encoding the other program opens it with.
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def _question(row: Row, response: Response) -> str:
    item, offered = row.item, as_offered(row.item, response).options
    return question_text(item) if offered == item.options else lettered(item.question, offered)


def _unusable(response: Response, reference: str | None) -> str | None:
    if response.reply.status == "failed":
        return "as failed calls"
    if not response.reply.text.strip():
        return "as replies with no text"
    return "for want of a reference" if reference is None else None


def _caveats(row: Row, response: Response) -> Iterator[str]:
    if not (row.item.trace or row.item.reference):
        yield "have an answer but no reference trace, so only `finalanswer` applies to them"
    elif response.shown and response.shown.clock_origin:
        yield "count time from their segment's start, which these files cannot say"
    if response.reply.status != "answered":
        yield f"are {response.reply.status}, which these files cannot say"


def _passed_through(row: Row) -> dict[str, Any]:
    by_model = row.item.extra.get(PASSED_THROUGH)
    own = by_model.get(row.key.model) if isinstance(by_model, dict) else None
    return own if isinstance(own, dict) else {}
