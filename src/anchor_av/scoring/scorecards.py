"""All the scores of one reply."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from anchor_av.core.items import Item
from anchor_av.core.protocol import Panel, Parser, Scorer
from anchor_av.core.references import MODALITIES, Reference, reference_of, variants_of
from anchor_av.core.results import (
    Case,
    Citing,
    Finding,
    Response,
    Scorecard,
    Shown,
    Testimony,
    Verdict,
)
from anchor_av.core.settings import Rules
from anchor_av.scoring.answers import Reading, as_offered, read_reply
from anchor_av.scoring.conciseness import count_tokens
from anchor_av.scoring.evidence import Cited, cited_in, whole_clip
from anchor_av.scoring.faithfulness import Target, passes
from anchor_av.scoring.grounding import BOX_SCORES, asked_for_boxes, check_claims, extents
from anchor_av.scoring.judges.cases import cases_for, judged_facets
from anchor_av.scoring.scores import ScoreSet, is_lost, lost_scorecard
from anchor_av.scoring.witness.testimony import Examination, Examiner


class BaselineCache:
    """An item's target and whole-clip baseline, worked out once for all the replies to it."""

    def __init__(self) -> None:
        self._latest: tuple[Item | None, dict[object, tuple[Target, dict[str, float]]]] = None, {}

    def of(self, item: Item, shown: Shown, rules: Rules) -> tuple[Target, dict[str, float]]:
        # Rows come item by item, so only the latest is remembered. One pair, for threads.
        latest, known = self._latest
        if item is not latest:
            known = {}
            self._latest = item, known
        seen = (shown.recorded, shown.boxes is None, shown.frame_size, shown.frame_seconds)
        key = (shown.window, seen, shown.sound, shown.audible, shown.transcript, rules)
        if key not in known:
            target = Target(reference_of(item, shown.window, rules), shown)
            scores = extents(whole_clip(target.reference, shown), target, shown)
            if target.exists and target.was_sent:
                scores["grounded"] = float(target.whole_clip_passes())
            known[key] = target, {f"baseline_{name}": v for name, v in scores.items()}
        return known[key]


@dataclass(frozen=True)
class ScoringOptions:
    """What the replies of one arm are scored on."""

    rules: Rules = field(default_factory=Rules)
    panel: Panel | None = None
    examiner: Examiner | None = None
    # The protocol's own, if it has them.
    scorer: Scorer | None = None
    parser: Parser | None = None
    # Whether the protocol asked for evidence, and for boxes among it.
    evidence: bool = True
    boxes: bool = True
    # Whether the model's boxes fit another convention far better than the declared one.
    other_convention: bool = False
    # Whether the condition leaves citations comparable with the reference.
    groundable: bool = True
    # Whether the replies were made elsewhere.
    imported: bool = False
    # Whether to work out what no reward needs: the count of tokens, and the baseline at random.
    whole: bool = True
    targets: BaselineCache = field(default_factory=BaselineCache)


@dataclass(frozen=True)
class _Grounding:
    """A reply's evidence by the reference alone, and what a witness is to be asked about it."""

    marks: ScoreSet
    citing: Citing | None = None
    finding: Finding | None = None
    examination: Examination | None = None


def cases_in(item: Item, response: Response, options: ScoringOptions) -> list[Case]:
    """Return what the judges have to decide about a response.

    One that has no score never reaches them.
    """
    if options.scorer:
        return list(options.scorer.cases(item, response))
    offered = as_offered(item, response)
    reading = _read(offered, response, options)
    return _cases(offered, response, reading, options) if reading else []


def examination_of(item: Item, response: Response, options: ScoringOptions) -> Examination | None:
    """Return what the witness has to be asked about a response, if anything."""
    reading = _read(as_offered(item, response), response, options)
    return _ground(item, response, reading, options).examination if reading else None


def score_response(
    item: Item, response: Response, options: ScoringOptions, has_cue: bool = True
) -> Scorecard:
    if options.scorer:
        card = options.scorer.score(item, response, options.panel)
        return card if has_cue else card.model_copy(update={"has_cue": False})
    reply, shown, marks = response.reply, response.shown, ScoreSet()
    offered = as_offered(item, response)
    reading = _read(offered, response, options)
    if reading is None:
        return lost_scorecard(reply, _applicable(item, response, options), has_cue)
    chosen = None if reading.choice is None else offered.options[reading.choice]
    right_place = None
    if item.options and item.answer is not None:
        marks.scores["correct"] = float(chosen == item.answer)
        right_place = offered.options.index(item.answer)
    if not reply.text.strip():
        marks.withhold(["tokens"], "no text")
    elif options.whole:
        marks.scores["tokens"] = count_tokens(reply.text)
    verdicts = _judge(marks, offered, response, reading, options)
    grounding = _ground(item, response, reading, options)
    marks.scores |= grounding.marks.scores
    marks.unscored |= grounding.marks.unscored
    finding, testimony = grounding.finding, None
    if options.examiner and grounding.examination:
        testimony = options.examiner.testimony(grounding.examination)
        finding = _witnessed(marks, finding, testimony, grounding.examination)
    if finding and finding != "not shown":
        marks.scores["grounded"] = float(finding == "grounded")
    return Scorecard(
        status=reply.status,
        has_cue=has_cue and not (shown and shown.missed),
        final_answer=reading.trace.final_answer,
        choice=None if chosen is None else item.options.index(chosen),
        chosen_place=reading.choice,
        right_place=right_place,
        unparsed=reading.answer is None,
        citing=grounding.citing,
        finding=finding,
        testimony=testimony,
        scores=marks.scores,
        unscored=marks.unscored,
        verdicts=tuple(verdicts),
        late_evidence=shown is not None and _runs_past_the_end(item, shown, options.rules),
    )


def _read(offered: Item, response: Response, options: ScoringOptions) -> Reading | None:
    """Return the reply as it is read, or None if it has no score."""
    if response.reply.status == "failed":
        return None
    reading = read_reply(offered, response.reply, options.parser)
    return None if is_lost(response.reply, has_answer=reading.answer is not None) else reading


def _runs_past_the_end(item: Item, shown: Shown, rules: Rules) -> bool:
    start, end = shown.window
    # A window that ends with its segment says nothing of where the media ends.
    if start == end or (item.segment and item.segment[1] <= end):
        return False
    steps = [one for step in item.reference for one in variants_of(step)]
    times = [span[1] for step in steps for span in step.spans]
    times += [box.seconds for boxes in (item.boxes, *(s.boxes for s in steps)) for box in boxes]
    return max(times, default=0) > end + rules.slack_seconds


def _cases(item: Item, response: Response, reading: Reading, options: ScoringOptions) -> list[Case]:
    origin = response.shown.clock_origin if response.shown else 0.0
    return cases_for(item, response.reply.text, reading, origin, options.evidence)


def _judge(
    marks: ScoreSet, item: Item, response: Response, reading: Reading, options: ScoringOptions
) -> list[Verdict]:
    if options.panel is None:
        return []
    verdicts = {
        case.facet: options.panel(case) for case in _cases(item, response, reading, options)
    }
    for facet in judged_facets(item, options.evidence):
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


def _ground(
    item: Item, response: Response, reading: Reading, options: ScoringOptions
) -> _Grounding:
    marks, shown = ScoreSet(), response.shown
    if shown is None or not options.evidence:
        return _Grounding(marks)
    asked = asked_for_boxes(item, response)
    if shown.boxes and (options.other_convention or not asked):
        shown = shown.model_copy(update={"boxes": None})
    cited = cited_in(reading.trace, shown, options.rules, item)
    if not options.groundable:
        marks.scores |= check_claims(cited, Reference((), (), options.rules), shown)
        return _Grounding(marks, _citing(cited))
    target, baseline = options.targets.of(item, shown, options.rules)
    marks.scores |= extents(cited, target, shown) | baseline
    marks.scores |= check_claims(cited, target.reference, shown)
    if asked and options.other_convention and target.reference.key_boxes:
        marks.withhold(BOX_SCORES, "box convention")
    citing, finding = _citing(cited), None
    if target.exists:
        finding = _by_reference(marks, cited, target)
        if options.whole and target.was_sent:
            marks.scores["random_grounded"] = target.chance(cited, item.id + response.reply.text)
        citing = "unreadable" if finding == "unreadable" else citing
    elif options.examiner and citing != "cited":
        finding = "unreadable" if citing == "unreadable" else "cites nothing"
        marks.scores |= {"baseline_grounded": 0.0, "random_grounded": 0.0}
    examination = None
    if options.examiner and finding in (None, "cites elsewhere"):
        offered = as_offered(item, response).options
        answer = reading.answer if reading.choice is None else offered[reading.choice]
        examination = options.examiner.plan(item, answer, cited, shown)
    return _Grounding(marks, citing, finding, examination)


def _by_reference(marks: ScoreSet, cited: Cited, target: Target) -> Finding:
    if not target.was_sent:
        return "not shown"
    share = marks.scores["evidence_share"] = target.share(cited)
    if passes(share):
        return "grounded"
    bad_boxes = target.has_boxes and cited.boxes and not any(box.xyxy for box in cited.boxes)
    if bad_boxes or any(target.needs(cue) and cited.unreadable(cue) for cue in MODALITIES):
        return "unreadable"
    citing = _citing(cited)
    if citing == "cited":
        return "cites elsewhere"
    return "unreadable" if citing == "unreadable" else "cites nothing"


def _witnessed(
    marks: ScoreSet, finding: Finding | None, testimony: Testimony, examination: Examination
) -> Finding | None:
    """Return the finding once the witness has spoken.

    Where it cannot decide, the reference's stands.
    """
    if testimony.verdict in (None, "undecided"):
        # Left out unseen, such replies would let a model drop its misses by citing a sound.
        if finding is None and (testimony.verdict is None or examination.handicap):
            marks.withhold(["grounded"], "verdict failed")
        return finding
    # The control is a citation at random too, so the witness's mistakes show in the baseline.
    chance = marks.scores.get("random_grounded", 0.0) + testimony.control_supported
    marks.scores["random_grounded"] = min(1.0, chance)
    marks.scores.setdefault("baseline_grounded", 0.0)
    return "grounded" if testimony.verdict == "supported" else "unsupported"


def _citing(cited: Cited) -> Citing:
    if any(cited.spans(cue) for cue in MODALITIES) or any(box.xyxy for box in cited.boxes):
        return "cited"
    tried = cited.boxes or any(cited.unreadable(cue) for cue in MODALITIES)
    return "unreadable" if tried else "nothing"


def _applicable(item: Item, response: Response, options: ScoringOptions) -> list[str]:
    """Return the scores that a lost reply would have had."""
    names = ["tokens", *(judged_facets(item, options.evidence) if options.panel else ())]
    if item.options and item.answer is not None:
        names.append("correct")
    shown = response.shown
    if not options.evidence or (options.imported and shown is None):
        return names
    names += ["outside_shown", *(["phantom_sound"] if shown is None or shown.recorded else [])]
    if not options.groundable:
        return names
    window = shown.window if shown else item.segment or (0.0, math.inf)
    reference = reference_of(item, window, options.rules)
    overlaps = [
        f"{cue}_{name}"
        for cue in MODALITIES
        if reference.spans(cue)
        for name in ("iou", "precision", "recall")
    ]
    if (shown.boxes if shown else options.boxes) and reference.key_boxes:
        overlaps += BOX_SCORES
    names += [*overlaps, "weakest_iou"] if overlaps else []
    if shown:
        target, _ = options.targets.of(item, shown, options.rules)
        groundable = target.was_sent if target.exists else options.examiner is not None
    else:
        groundable = bool(overlaps or options.examiner)
    return [*names, "grounded"] if groundable else names
