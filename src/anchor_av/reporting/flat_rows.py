"""Exported rows as CSV: one column for each score."""

from collections.abc import Iterator
from itertools import chain

from anchor_av.formats.files.cells import csv_lines
from anchor_av.reporting.export import export_rows
from anchor_av.reporting.metrics import METRICS
from anchor_av.reporting.results import Results

_BEFORE = ("item", "model", "condition", "repeat", "status", "reason", "protocol", "group")
_READING = ("has_cue", "final_answer", "choice", "unparsed", "citing", "finding")


def flat_rows(results: Results) -> Iterator[str]:
    rows = [row for entrant in results.entrants for row in entrant.all_rows]
    scores = [*METRICS, *sorted({name for row in rows for name in row.card.scores} - {*METRICS})]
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
        ]
        for row in export_rows(results)
    )
    # Quoted, so that a reply's leading space survives readers that skip it after a comma.
    return csv_lines(chain([[*header, "clock_origin", "text"]], body), quote_text=True)


def _tag(value: object) -> object:
    return "; ".join(map(str, value)) if isinstance(value, list) else value
