"""All the scores of one reply."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from anchor_av.core.items import Item
from anchor_av.core.protocol import Marking
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.results import Citing, Response, Scorecard, Shown, Verdict
from anchor_av.core.settings import Rules
from anchor_av.scoring.answers import Reading, as_offered, read_reply
from anchor_av.scoring.cases import Case, cases_for, judged_facets
from anchor_av.scoring.claims import check_claims
from anchor_av.scoring.conciseness import count_tokens
from anchor_av.scoring.evidence import Cited, cited_in
from anchor_av.scoring.grounding import BOX_SCORES, Marks, ground, whole_clip
from anchor_av.scoring.relevance import relevance_cases, score_relevance

Panel = Callable[[Case], Sequence[Verdict]]


class Yardsticks:
    """An item's reference and baseline scores, worked out once for all the replies to it."""

    def __init__(self) -> None:
        self._item: Item | None = None
        self._known: dict[object, tuple[Reference, dict[str, float]]] = {}

    def of(
        self, item: Item, shown: Shown, rules: Rules, groundable: bool
    ) -> tuple[Reference, dict[str, float]]:
        if not groundable:
            return Reference((), (), rules), {}
        # Rows come item by item, so only the latest is remembered.
        if item is not self._item:
            self._item, self._known = item, {}
        key = (shown.window, shown.boxes is None, shown.frame_size, shown.frame_seconds)
        if key not in self._known:
            reference = reference_of(item, shown.window, rules).within_reach_of(shown.frame_seconds)
            scores = ground(whole_clip(reference, shown), reference, shown).scores
            self._known[key] = reference, {f"baseline_{name}": v for name, v in scores.items()}
        return self._known[key]


@dataclass(frozen=True)
class Terms:
    """What the replies of one arm are scored on."""

    rules: Rules = field(default_factory=Rules)
    panel: Panel | None = None
    marking: Marking = "outline"
    # Whether the protocol asked for evidence, and for boxes among it.
    evidence: bool = True
    boxes: bool = True
    # Whether the condition leaves citations comparable with the reference.
    groundable: bool = True
    # Whether the replies were made elsewhere.
    imported: bool = False
    yardsticks: Yardsticks = field(default_factory=Yardsticks)


def cases_in(item: Item, response: Response, terms: Terms) -> list[Case]:
    """What the judges have to decide about a response. A failed call never reaches them."""
    if response.reply.status == "failed":
        return []
    if terms.marking != "outline":
        return relevance_cases(item, response, terms.marking)
    offered = as_offered(item, response)
    return _cases(offered, response, read_reply(offered, response.reply), terms)


def score_response(item: Item, response: Response, terms: Terms, has_cue: bool = True) -> Scorecard:
    if terms.marking != "outline":
        return score_relevance(item, response, terms.marking, terms.panel, has_cue)
    reply, shown = response.reply, response.shown
    marks = Marks()
    if reply.status == "failed":
        marks.withhold(_applicable(item, response, terms), "call failed")
        return Scorecard(
            status="failed", failure=reply.reason, has_cue=has_cue, unscored=marks.unscored
        )
    offered = as_offered(item, response)
    reading = read_reply(offered, reply)
    chosen = None if reading.choice is None else offered.options[reading.choice]
    right_place = None
    if item.options and item.answer is not None:
        marks.scores["correct"] = float(chosen == item.answer)
        right_place = offered.options.index(item.answer)
    if reply.text.strip():
        marks.scores["tokens"] = count_tokens(reply.text)
    else:
        marks.withhold(["tokens"], "no text")
    verdicts = _judge(marks, offered, response, reading, terms)
    citing = _ground(marks, item, reading, shown, terms) if shown and terms.evidence else None
    return Scorecard(
        status=reply.status,
        has_cue=has_cue and not (shown and shown.missed),
        final_answer=reading.trace.final_answer,
        choice=None if chosen is None else item.options.index(chosen),
        chosen_place=reading.choice,
        right_place=right_place,
        unparsed=reading.answer is None,
        citing=citing,
        scores=marks.scores,
        unscored=marks.unscored,
        verdicts=tuple(verdicts),
    )


def _cases(item: Item, response: Response, reading: Reading, terms: Terms) -> list[Case]:
    origin = response.shown.clock_origin if response.shown else 0.0
    return cases_for(item, response.reply.text, reading, origin, terms.evidence)


def _judge(
    marks: Marks, item: Item, response: Response, reading: Reading, terms: Terms
) -> list[Verdict]:
    if terms.panel is None:
        return []
    verdicts = {case.facet: terms.panel(case) for case in _cases(item, response, reading, terms)}
    for facet in judged_facets(item, terms.evidence):
        votes = [v.value for v in verdicts.get(facet, ()) if v.value is not None]
        if votes:
            marks.scores[facet] = float(fmean(votes) > 0.5) if facet == "correct" else fmean(votes)
        elif facet in verdicts:
            marks.withhold([facet], "verdict failed")
        elif facet == "correct":
            marks.scores[facet] = 0.0
        else:
            marks.withhold([facet], "no text")
    return [verdict for given in verdicts.values() for verdict in given]


def _ground(marks: Marks, item: Item, reading: Reading, shown: Shown, terms: Terms) -> Citing:
    reference, baseline = terms.yardsticks.of(item, shown, terms.rules, terms.groundable)
    cited = cited_in(reading.trace, shown, terms.rules)
    for found in (ground(cited, reference, shown), check_claims(cited, reference, shown)):
        marks.scores |= found.scores
        marks.unscored |= found.unscored
    marks.scores |= baseline
    return _citing(cited, marks)


def _citing(cited: Cited, marks: Marks) -> Citing:
    if "weakest_iou" in marks.unscored:
        return "unreadable"
    if any(cited.spans(cue) for cue in MODALITIES) or any(box.xyxy for box in cited.boxes):
        return "cited"
    tried = cited.boxes or any(cited.unreadable(cue) for cue in MODALITIES)
    return "unreadable" if tried else "nothing"


def _applicable(item: Item, response: Response, terms: Terms) -> list[str]:
    """The scores that a failed call would have had, so that it counts as attempted in each."""
    names = ["tokens", *(judged_facets(item, terms.evidence) if terms.panel else ())]
    if item.options and item.answer is not None:
        names.append("correct")
    shown = response.shown
    if not terms.evidence or (terms.imported and shown is None):
        return names
    names += ["outside_shown", *(["phantom_sound"] if shown is None or shown.recorded else [])]
    if not terms.groundable:
        return names
    window = shown.window if shown else item.segment or (0.0, math.inf)
    reference = reference_of(item, window, terms.rules)
    overlaps = [
        f"{cue}_{name}"
        for cue in MODALITIES
        if reference.spans(cue)
        for name in ("iou", "precision", "recall")
    ]
    if (shown.boxes if shown else terms.boxes) and reference.key_boxes:
        overlaps += BOX_SCORES
    return [*names, *overlaps, "weakest_iou"] if overlaps else names
