"""Scoring the saved replies of a driving run. No picture is read."""

from collections.abc import Iterator, Sequence

from anchor_av.core.results import Response
from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.evaluation.cards import Card, DrivingArm
from anchor_av.driving.evaluation.judging import RUBRICS, TEMPLATES, Passage, judged, passages
from anchor_av.driving.evaluation.runs import DrivingRun, FrameRow
from anchor_av.driving.metrics.frames import measure
from anchor_av.driving.records import Sample
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.scoring.judges.panel import decide_cases


def score_run(run: DrivingRun, judges: Sequence[Model], prompts: Prompts, caller: Caller) -> None:
    """`judges` become the run's panel. With none, no judge is called and saved verdicts stand."""
    info = run.info()
    if judges:
        cases = (case for *_, texts in _marked(run) for text in texts for case in text.cases())
        decide_cases(judges, cases, prompts, caller, RUBRICS)
        replaced = tuple(name for name in prompts.replaced_rubrics if name in TEMPLATES)
        panel = {"judges": tuple(judge.name for judge in judges), "replaced_rubrics": replaced}
        info = info.model_copy(update=panel)
    elif info.judges:
        log.info("No judge was named, so the saved verdicts of %s stand.", ", ".join(info.judges))

    def with_marks(card: Card, texts: Sequence[Passage]) -> Card:
        marks = tuple(judged(text, info.judges, run.store) for text in texts if info.judges)
        return card.model_copy(update={"judged": marks})

    run.set_cards(info, ((row, with_marks(card, texts)) for row, card, texts in _marked(run)))


def mark(sample: Sample, arm: DrivingArm, response: Response) -> tuple[Card, list[Passage]]:
    """A reply's scores short of the judges', and the texts for them."""
    reply = response.reply
    if reply.status == "failed":
        return Card(status="failed", failure=reply.reason), []
    style = arm.style_for(sample.size)
    chain = parse_chain(reply.text, style, sample.size)
    score = measure(sample, chain, style)
    card = Card(
        status=reply.status,
        chain=chain,
        score=score,
        output_tokens=reply.usage.output + reply.usage.reasoning if reply.usage else None,
        latency_seconds=reply.latency_seconds,
    )
    pairs = {match.element: match.sighting for match in score.matches}
    return card, list(passages(sample.annotation, chain, pairs, style))


def _marked(run: DrivingRun) -> Iterator[tuple[FrameRow, Card, list[Passage]]]:
    arms = {arm.model: arm for arm in run.info().arms}
    sample = None
    for row in run.rows():
        if sample is None or sample.frame.name != row.frame:
            sample = run.sample(row.frame)
        yield row, *mark(sample, arms[row.model], run.response(row))
