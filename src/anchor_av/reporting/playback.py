"""An item and its replies as JSON, for playing their evidence over the media."""

from typing import Any

from anchor_av.core.audits import TRIAL_KINDS, Audit
from anchor_av.core.items import Item
from anchor_av.core.references import Reference
from anchor_av.core.results import Shown
from anchor_av.core.traces.parser import parse_trace
from anchor_av.core.traces.trace import Trace, TraceStep
from anchor_av.reporting.browsing import Listed
from anchor_av.reporting.exhibits import scored_reference, written_scores, written_verdict
from anchor_av.scoring.evidence import CitedBox, cited_in


def item_playback(item: Item) -> dict[str, Any]:
    return item.model_dump(mode="json", exclude={"media", "pixel_boxes", "extra"})


def reply_playback(listed: Listed) -> dict[str, Any]:
    """Times are on the file's clock and boxes in 0..1, converted by the scorer's own code."""
    entrant, row = listed.entrant, listed.row
    response, card = entrant.response(row), row.card
    steps, reference = [], None
    if (shown := response.shown) and card.status != "failed":
        reference = scored_reference(entrant, row, shown)
        steps = [_step(step, shown, reference) for step in parse_trace(response.reply.text).steps]
    return {
        **listed.summary(),
        "text": response.reply.text,
        "reason": card.failure or response.reply.reason,
        "steps": steps,
        "scored_against": reference and _reference(reference),
        "shown": shown and shown.model_dump(mode="json", exclude={"example"}),
        "notes": [{"window": c.window, "text": c.reply.text} for c in response.chunks],
        "scores": written_scores(card),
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
    """`against` are the reference boxes that the scorer measures it against."""
    against = [] if box.seconds is None else reference.boxes_at(box.seconds, held=False)
    return {"xyxy": box.xyxy, "seconds": box.seconds, "against": against}


def _reference(reference: Reference) -> dict[str, Any] | None:
    """In the fields of an item. None if nothing is scored against it."""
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
