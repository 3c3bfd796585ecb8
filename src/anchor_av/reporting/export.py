"""Rows for other programs: one for each reply."""

from collections.abc import Iterator
from typing import Any

from anchor_av.reporting.metrics import METRICS
from anchor_av.reporting.results import Results

ROW_VERSION = 1


def export_rows(results: Results) -> Iterator[dict[str, Any]]:
    for entrant in results.entrants:
        setup = entrant.arm.model_dump(mode="json")["setup"]
        for row in entrant.all_rows:
            card, response = row.card, entrant.response(row).model_dump(mode="json")
            reply = response["reply"]
            yield {
                "version": ROW_VERSION,
                **row.key._asdict(),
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
                "scores": dict.fromkeys(METRICS) | card.scores,
                "unscored": card.unscored,
                "verdicts": [verdict.model_dump(mode="json") for verdict in card.verdicts],
                "audit": row.audit and row.audit.model_dump(mode="json"),
                "shown": response["shown"] or {"frame_seconds": []},
                "chunks": response["chunks"],
                "thinking": reply["thinking"],
                "usage": reply["usage"],
                "latency_seconds": reply["latency_seconds"],
                "protocol": entrant.info.protocol,
                "setup": setup,
                "group": row.item.group_or_media,
                "tags": row.item.tags,
            }
