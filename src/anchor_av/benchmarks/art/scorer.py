"""ART's scores: whether a reply answers the question at all, and then whether it is right."""

from collections.abc import Sequence

from anchor_av.core.items import Item
from anchor_av.core.protocol import Panel, Scorer
from anchor_av.core.results import Case, Response, Scorecard, ScoreLabel, Verdict
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.yes_no import lenient_answer, sort_by_rule, strict_answer
from anchor_av.scoring.answers import as_offered, read_reply
from anchor_av.scoring.conciseness import count_tokens
from anchor_av.scoring.scores import ScoreSet, is_lost, lost_scorecard

# Stands for the judge of a verdict that no model gave.
RULE = "rule"
_JUDGED = ("relevant", "correct")
_BY_RULE = (*_JUDGED, "lenient_relevant", "lenient_correct")


LENIENT = {
    "lenient_relevant": ScoreLabel(title="Relevant, lenient rule", unit="percent", listed=False),
    "lenient_correct": ScoreLabel(title="Correct, lenient rule", unit="percent", listed=False),
}


class ArtScorer(Scorer):
    """Scores a Yes or a No by rule or, if it is `descriptive`, any reply by the judges."""

    def __init__(self, *, descriptive: bool) -> None:
        self.descriptive = descriptive
        self.labels = {} if descriptive else LENIENT

    def cases(self, item: Item, response: Response) -> list[Case]:
        """Return the cases. Under Yes/No, judges only sort the replies that no rule can read."""
        text = response.reply.text
        if not text.strip() or self._is_lost(response):
            return []
        if not self._applicable(item, response, judged=True):
            return []
        if self.descriptive:
            return [Case("correct", item.question, item.answer or "", text, rubric="relevance")]
        if _guided(response) or lenient_answer(text):
            return []
        return [Case("correct", item.question, "", text, rubric="kind")]

    def score(self, item: Item, response: Response, panel: Panel | None) -> Scorecard:
        reply, marks = response.reply, ScoreSet()
        names = self._applicable(item, response, judged=panel is not None)
        if self._is_lost(response):
            return lost_scorecard(reply, [*names, "tokens"])
        cases = self.cases(item, response)
        verdicts = [verdict for case in cases for verdict in panel(case)] if panel else []
        answer = None
        if names and self.descriptive:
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
            final_answer=answer,
            choice=next((n for n, o in enumerate(item.options) if o.capitalize() == answer), None),
            unparsed=marks.scores.get("relevant") == 0,
            scores=marks.scores,
            unscored=marks.unscored,
            verdicts=tuple(verdicts),
        )

    def _applicable(self, item: Item, response: Response, judged: bool) -> Sequence[str]:
        if self.descriptive:
            return _JUDGED if judged and item.answer is not None else ()
        if lenient_answer(item.answer or "") is None:
            return ()
        # A form puts its own words around the answer, so no rule on wording says anything of the
        # model.
        return ("correct",) if _guided(response) else _BY_RULE

    def _is_lost(self, response: Response) -> bool:
        # A description that was cut off can still be judged. A Yes or a No has to be there.
        text = response.reply.text
        has_answer = text.strip() if self.descriptive else lenient_answer(text)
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
    # By more than half of those who voted. An empty reply has no verdicts, and is irrelevant.
    votes = [verdict for verdict in verdicts if verdict.value is not None]
    if verdicts and not votes:
        marks.withhold(_JUDGED, "verdict failed")
        return
    marks.scores["relevant"] = float(2 * sum(not v.irrelevance for v in votes) > len(votes))
    marks.scores["correct"] = float(2 * sum(v.value == 1 for v in votes) > len(votes))
