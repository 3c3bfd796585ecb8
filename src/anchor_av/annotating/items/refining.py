"""A finished document as an item: who labelled what, and what the edits have made untrue."""

from typing import Any

from anchor_av.annotating.items.summaries import ASKED
from anchor_av.annotating.kind import Finished
from anchor_av.annotating.versions import changed_fields
from anchor_av.core.items import Item, Step
from anchor_av.core.screening import NEEDS_TAG, SCREENING_KEY
from anchor_av.core.verification import STATE_TAG, in_state, mean_ratings, verdict_of

_VERSION = 1
# What a trace spells out of each step. Boxes are kept apart from it.
_TOLD = ("cue", "spans", "quote", "description", "analysis")


def refined(finished: Finished) -> Item:
    item = Item.model_validate(finished.document)
    changed = set(changed_fields(finished.draft, finished.document))
    if _told(finished.draft) == _told(finished.document):
        changed.discard("reference")
    item = _without_stale(item, changed)
    record: dict[str, Any] = {
        "version": _VERSION,
        "finished_by": finished.by,
        "finished_at": finished.at,
        "reviewed_by": finished.reviewed_by,
    }
    if marks := finished.marks:
        record["ratings"] = mean_ratings(marks)
        item = in_state(item, verdict_of(marks), "human", f"People who verified it: {len(marks)}")
    drafted = [Step.model_validate(step) for step in finished.draft["reference"]]
    return item.model_copy(
        update={
            "media": finished.media or item.media,
            "reference": tuple(_credited(step, item, drafted) for step in item.reference),
            "labelled_by": "human",
            "extra": item.extra | {"studio": record},
        }
    )


def _told(document: dict[str, Any]) -> list[list[Any]]:
    steps = map(Step.model_validate, document.get("reference", ()))
    return [[getattr(step, name) for name in _TOLD] for step in steps]


def _credited(step: Step, item: Item, drafted: list[Step]) -> Step:
    """A proposal that nobody settled stays the model's, and an untouched step stays its maker's."""
    maker = step.labelled_by or item.labelled_by or "source"
    if maker != "model" and step not in drafted:
        maker = "human"
    return step.model_copy(update={"labelled_by": None if maker == "human" else maker})


def _without_stale(item: Item, changed: set[str]) -> Item:
    """Judges read the trace and the source's own wording, so neither may outlive an edit."""
    trace, keys, tags = item.trace, set(), set()
    if changed & {"reference", "answer", "options"}:
        trace = None
        keys |= {"gemini_analysis"}
    if changed & {"question", "options", "answer"}:
        keys |= {"question", "answer"}
    if changed & set(ASKED):
        keys |= {SCREENING_KEY}
        tags |= {NEEDS_TAG} if SCREENING_KEY in item.extra else set()
    if changed & set(ASKED) and "state_by" in item.tags:
        keys |= {"state_reason"}
        tags |= {STATE_TAG, "state_by"}
    extra = {key: value for key, value in item.extra.items() if key not in keys}
    if isinstance(review := extra.get("review"), dict) and "need" in review:
        rest = {key: value for key, value in review.items() if key not in ("need", "reasons")}
        del extra["review"]
        extra |= {"review": rest} if rest else {}
    kept = {key: value for key, value in item.tags.items() if key not in tags}
    return item.model_copy(update={"trace": trace, "tags": kept, "extra": extra})
