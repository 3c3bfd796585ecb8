"""Shorthand for items, replies and the figures of a report."""

import json
from pathlib import Path

import anchor_av
from anchor_av.core.requests import Reply
from anchor_av.core.results import Response, Shown
from anchor_av.scoring.scorecards import ScoringOptions, score_response

OPTIONS = ["a dog", "a bird", "a fish"]
SEEN = {
    "cue": "visual",
    "spans": [[1, 2]],
    "boxes": [{"seconds": 1.5, "xyxy": [0.1, 0.1, 0.4, 0.5]}],
    "description": "A bird lands.",
}
HEARD = {"cue": "audio", "spans": [[5, 7]], "quote": "add the lime juice"}


def item(id="q", **fields):
    """A multiple-choice item on `clip.mp4`, whose evidence is `SEEN`."""
    usual = {"media": "clip.mp4", "question": f"What is it? ({id})", "options": OPTIONS}
    return {"id": id, **usual, "answer": "a bird", "reference": [SEEN], **fields}


def write_items(*items, path="items.jsonl"):
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in items))
    return Path(path)


def reply(answer="B", seen="1s - 2s", box="[100, 100, 400, 500] at 1.5s", heard=None, quote=None):
    """A reply in the outline. By default it is right, and cites exactly `SEEN`."""
    lines = []
    if seen:
        lines += ["1. Visual Cue:", f"- Timeframe: {seen}", *([f"- Box: {box}"] if box else [])]
        lines += ["- Description: A bird lands."]
    if heard:
        lines += ["2. Audio Cue:", f"- Timeframe: {heard}"]
        lines += [*([f'- Quote: "{quote}"'] if quote else []), "- Description: A voice speaks."]
    return "\n".join([*lines, f"Final Answer: {answer}"])


def score(text, reference=(SEEN,), window=(0, 10), fields=None, status="answered", **shown):
    """The scorecard of one reply. By default it was sent two frames a second, and the sound."""
    usual = {
        "frame_seconds": [window[0] + n / 2 + 0.25 for n in range(2 * (window[1] - window[0]))],
        "sound": "native",
        "frame_size": (1000, 500),
        "boxes": "xyxy-1000",
        "audible": [(4, 8)],
    }
    seen = Shown(window=window, **(usual | shown))
    response = Response(reply=Reply(status=status, text=text), shown=seen)
    asked = anchor_av.Item(**item(reference=reference, **(fields or {})))
    return score_response(asked, response, ScoringOptions())


def fair_judge(request):
    return '{"correct": true}\nSame.' if '{"correct"' in request.text else '{"rating": 4}\nClose.'


def rows(run="run"):
    return list(anchor_av.export(run))


def cell(report, table, column, *labels):
    """The one cell in the row that starts with `labels`; for a mean, its estimate."""
    table = report.tables[table]
    (row,) = [row for row in table.rows if tuple(row[: len(labels)]) == labels]
    found = row[list(table.columns).index(column)]
    return getattr(found, "estimate", found)
