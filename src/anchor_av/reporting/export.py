"""Export a row for each reply, as JSON values or as CSV."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from anchor_av.core.digests import digest
from anchor_av.core.items import Cue, Item
from anchor_av.core.results import Response
from anchor_av.core.spans import Span
from anchor_av.formats.files.csv import csv_lines
from anchor_av.parsing.parser import parse_trace
from anchor_av.reporting.results import ModelResults, Results
from anchor_av.scoring.evidence import cited_in
from anchor_av.scoring.scores import SCORES

ROW_VERSION = 1


def export_rows(results: Results, added: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yield a row for each reply. Every row has our scores, the run's, and the `added` ones."""
    names = dict.fromkeys([*SCORES, *added, *results.metrics])
    for system in results.systems:
        setup = system.arm.model_dump(mode="json")["setup"]
        for row in system.all_rows:
            item, card, stored = row.item, row.card, system.response(row)
            response = stored.model_dump(mode="json")
            reply = response["reply"]
            yield {
                "version": ROW_VERSION,
                **row.key._asdict(),
                "question": item.question,
                "options": list(item.options),
                "right_answer": item.answer,
                "reference_spans": _spans((step.cue, step.spans) for step in item.reference),
                "cited_spans": _spans(_cited(system, item, stored)),
                "status": card.status,
                "text": reply["text"],
                "reason": reply["reason"],
                "has_cue": card.has_cue,
                "final_answer": card.final_answer,
                "choice": card.choice,
                "unparsed": card.unparsed,
                "citing": card.citing,
                "finding": card.finding,
                "witness": card.testimony and card.testimony.model_dump(mode="json"),
                "scores": names | card.scores,
                "unscored": card.unscored,
                "verdicts": [verdict.model_dump(mode="json") for verdict in card.verdicts],
                "audit": row.audit and row.audit.model_dump(mode="json"),
                "shown": response["shown"] or {"frame_seconds": []},
                "chunks": response["chunks"],
                "thinking": reply["thinking"],
                "usage": reply["usage"],
                "latency_seconds": reply["latency_seconds"],
                "protocol": system.info.protocol,
                "setup": setup,
                "group": row.item.group_or_media,
                "tags": row.item.tags,
            }


_BEFORE = ("item", "model", "condition", "repeat", "status", "reason", "protocol", "group")
_LISTS = ("options", "reference_spans", "cited_spans")
_READING = ("has_cue", "final_answer", "choice", "unparsed", "citing", "finding")


def flat_rows(results: Results, added: Sequence[str]) -> Iterator[str]:
    rows = [row for system in results.systems for row in system.all_rows]
    labels = dict.fromkeys([*SCORES, *added, *results.metrics])
    scores = [*labels, *sorted({name for row in rows for name in row.card.scores} - {*labels})]
    tags = sorted({tag for row in rows for tag in row.item.tags})
    header = [*_BEFORE, *_READING, *scores, "unscored", *(f"tag:{tag}" for tag in tags)]
    body = (
        [
            *(row[name] for name in (*_BEFORE, *_READING)),
            *(row["scores"].get(name) for name in scores),
            "; ".join(f"{name}: {why}" for name, why in row["unscored"].items()),
            *(_tag(row["tags"].get(tag)) for tag in tags),
            row["shown"].get("clock_origin"),
            row["text"],
            row["question"],
            row["right_answer"],
            *(json.dumps(row[name], ensure_ascii=False) for name in _LISTS),
        ]
        for row in export_rows(results, added)
    )
    # Quoted, so that a reply's leading space survives readers that skip it after a comma.
    return csv_lines(
        chain([[*header, "clock_origin", "text", "question", "right_answer", *_LISTS]], body),
        quote_text=True,
    )


def _cited(
    system: ModelResults, item: Item, response: Response
) -> Iterator[tuple[Cue, Sequence[Span]]]:
    if response.shown:
        trace = parse_trace(response.reply.text)
        cited = cited_in(trace, response.shown, system.info.rules, item)
        yield from ((citation.cue, citation.written) for citation in cited.citations)


def _spans(steps: Iterable[tuple[Cue, Sequence[Span]]]) -> list[dict[str, object]]:
    return [{"cue": cue, "start": a, "end": b} for cue, spans in steps for a, b in spans]


def _tag(value: object) -> object:
    return "; ".join(map(str, value)) if isinstance(value, list) else value


_UNSAFE = re.compile(r"[^A-Za-z0-9.-]+")
_LONGEST = 70


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Return, for each name, one that any file system takes and, whatever its case, tells apart."""
    plain = {name: _UNSAFE.sub("_", name)[:_LONGEST].strip("._-") for name in names}
    uses = Counter(stem.lower() for stem in plain.values())
    return {
        name: stem if stem and uses[stem.lower()] == 1 else f"{stem or 'name'}-{digest(name)[:8]}"
        for name, stem in plain.items()
    }
