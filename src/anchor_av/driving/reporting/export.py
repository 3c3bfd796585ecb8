"""Rows for other programs: one for each reply of a driving run."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from anchor_av.driving.evaluation.cards import Card
from anchor_av.driving.evaluation.runs import open_run
from anchor_av.driving.metrics.pooling import pool
from anchor_av.driving.metrics.table import METRICS
from anchor_av.driving.motion import motion_class, upsample
from anchor_av.formats.files.csv import csv_lines
from anchor_av.reporting.export import ROW_VERSION

# Those that mean something on a single frame.
_SCORES = [
    name
    for name, metric in METRICS.items()
    if metric.fewest_in_part is None or name == "context_accuracy"
]
_FLAT = ("item", "model", "status", "reason", "group", "cluster", "motion", "latency_seconds")


def export_rows(run: str | Path) -> Iterator[dict[str, Any]]:
    with open_run(run) as opened:
        arms = {arm.model: arm.model_dump(mode="json") for arm in opened.info().arms}
        for row, card in opened.cards():
            frame, stored = opened.sample(row.frame).frame, card.model_dump(mode="json")
            response = opened.response(row).model_dump(mode="json")
            waypoints = card.chain and card.chain.waypoints
            yield {
                "version": ROW_VERSION,
                "item": row.frame,
                "model": row.model,
                "condition": "full",
                "repeat": 0,
                "status": card.status,
                **{key: response["reply"][key] for key in ("text", "reason", "thinking", "usage")},
                "latency_seconds": card.latency_seconds,
                "chain": stored["chain"],
                "trajectory": upsample(waypoints, frame).tolist() if waypoints else None,
                "scores": _scores(card),
                **{key: card.score and stored["score"][key] for key in ("tallies", "matches")},
                "judged": stored["judged"],
                "shown": response["shown"] or {"frame_seconds": []},
                "setup": arms[row.model],
                "group": frame.scene_id,
                "cluster": frame.cluster,
                "motion": motion_class(frame),
            }


def export_lines(run: str | Path, format: str) -> Iterator[str]:
    if format != "csv":
        return (json.dumps(row) + "\n" for row in export_rows(run))
    body = (
        [*map(row.get, _FLAT), *row["scores"].values(), row["text"]] for row in export_rows(run)
    )
    return csv_lines(chain([[*_FLAT, *_SCORES, "text"]], body), quote_text=True)


def _scores(card: Card) -> dict[str, float | None]:
    found = pool([card.score]) if card.score else {}
    return {name: found.get(name) for name in _SCORES}
