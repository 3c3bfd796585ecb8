"""ART's scores: whether a reply answers the question at all, and then whether it is right."""

from collections.abc import Callable, Sequence

from anchor_av.core.items import Item
from anchor_av.core.protocol import Marking
from anchor_av.core.results import Response, Scorecard, Verdict
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.yes_no import lenient_answer, sort_by_rule, strict_answer
from anchor_av.scoring.answers import as_offered, read_reply
from anchor_av.scoring.conciseness import count_tokens
from anchor_av.scoring.judges.cases import Case
from anchor_av.scoring.marks import ScoreSet, is_lost, lost_scorecard

# Stands for the judge of a verdict that no model gave.
RULE = "rule"
_JUDGED = ("relevant", "correct")
_BY_RULE = (*_JUDGED, "lenient_relevant", "lenient_correct")


def relevance_cases(item: Item, response: Response, marking: Marking) -> list[Case]:
    """Under Yes/No, judges only sort the replies that neither rule can read."""
    text = response.reply.text
    if not text.strip() or _is_lost(response, marking):
        return []
    if not _applicable(item, response, marking, judged=True):
        return []
    if marking == "descriptive":
        return [Case("correct", item.question, item.answer or "", text, rubric="relevance")]
    if _guided(response) or lenient_answer(text):
        return []
    return [Case("correct", item.question, "", text, rubric="kind")]


def score_relevance(
    item: Item,
    response: Response,
    marking: Marking,
    panel: Callable[[Case], Sequence[Verdict]] | None,
    has_cue: bool,
) -> Scorecard:
    reply, marks = response.reply, ScoreSet()
    names = _applicable(item, response, marking, judged=panel is not None)
    if _is_lost(response, marking):
        return lost_scorecard(reply, [*names, "tokens"], has_cue)
    cases = relevance_cases(item, response, marking)
    verdicts = [verdict for case in cases for verdict in panel(case)] if panel else []
    answer = None
    if names and marking == "descriptive":
        # As verdicts on `correct`, they are in every table of judges and in people's ratings.
        verdicts = [verdict.model_copy(update={"facet": "correct"}) for verdict in verdicts]
        _mark_by_panel(marks, verdicts)
    elif names:
        answer = _mark_by_rule(marks, item, response, names)
    if marks.scores.get("relevant") == 0 and not verdicts:
        kind = sort_by_rule(reply.text)
        verdicts = [Verdict(judge=RULE, facet="kind", value=0, irrelevance=kind)]
    if reply.text.strip():
        marks.scores["tokens"] = count_tokens(reply.text)
    else:
        marks.withhold(["tokens"], "no text")
    return Scorecard(
        status=reply.status,
        has_cue=has_cue,
        final_answer=answer,
        choice=next((n for n, o in enumerate(item.options) if o.capitalize() == answer), None),
        unparsed=marks.scores.get("relevant") == 0,
        scores=marks.scores,
        unscored=marks.unscored,
        verdicts=tuple(verdicts),
    )


def _applicable(item: Item, response: Response, marking: Marking, judged: bool) -> Sequence[str]:
    if marking == "descriptive":
        return _JUDGED if judged and item.answer is not None else ()
    if lenient_answer(item.answer or "") is None:
        return ()
    # A form puts its own words around the answer, so no rule on wording says anything of the model.
    return ("correct",) if _guided(response) else _BY_RULE


def _is_lost(response: Response, marking: Marking) -> bool:
    """A description that was cut off can still be judged. A Yes or a No has to be there."""
    text = response.reply.text
    has_answer = text.strip() if marking == "descriptive" else lenient_answer(text)
    return is_lost(response.reply, has_answer=bool(has_answer))


def _guided(response: Response) -> bool:
    return response.shown is not None and response.shown.guided


def _mark_by_rule(
    marks: ScoreSet, item: Item, response: Response, names: Sequence[str]
) -> str | None:
    text, truth = response.reply.text, lenient_answer(item.answer or "")
    if "relevant" not in names:
        offered = as_offered(item, response)
        choice = read_reply(offered, response.reply).choice
        said = parse_trace(text).final_answer if choice is None else offered.options[choice]
        answer = lenient_answer(said or "")
        marks.scores["correct"] = float(answer == truth)
        return answer
    strict, lenient = strict_answer(text), lenient_answer(text)
    for prefix, answer in (("", strict), ("lenient_", lenient)):
        marks.scores[f"{prefix}relevant"] = float(answer is not None)
        marks.scores[f"{prefix}correct"] = float(answer == truth)
    return strict


def _mark_by_panel(marks: ScoreSet, verdicts: Sequence[Verdict]) -> None:
    """By more than half of those who voted. An empty reply has no verdicts, and is irrelevant."""
    votes = [verdict for verdict in verdicts if verdict.value is not None]
    if verdicts and not votes:
        marks.withhold(_JUDGED, "verdict failed")
        return
    marks.scores["relevant"] = float(2 * sum(not v.irrelevance for v in votes) > len(votes))
    marks.scores["correct"] = float(2 * sum(v.value == 1 for v in votes) > len(votes))
