"""`anchor drive predict` and `anchor drive score`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from anchor_av.core.results import Case, Response
from anchor_av.core.settings import Settings, require_positive, validated
from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.evaluation.asking import (
    ask,
    delivered_keys,
    make_arm,
    open_models,
    plan,
)
from anchor_av.driving.evaluation.cards import Card, DrivingArm, DrivingInfo
from anchor_av.driving.evaluation.folder import OWNER
from anchor_av.driving.evaluation.judging import (
    RUBRICS,
    TEMPLATES,
    MarkCase,
    Passage,
    judged,
    passages,
)
from anchor_av.driving.evaluation.runs import DrivingRun, FrameRow, require_run_folder
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.driving.metrics.frames import measure
from anchor_av.driving.records import Chain, Sample, Sighting
from anchor_av.driving.reporting.outputs import report_driving
from anchor_av.models.base import Model
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.outputs import Output
from anchor_av.reporting.report import Report
from anchor_av.running.estimates import LONG_REPLY_TOKENS, VERDICT_TOKENS
from anchor_av.running.limits import RequestSize, request_size
from anchor_av.running.models import Models
from anchor_av.running.progress import log
from anchor_av.running.runner import Evaluation, Runner
from anchor_av.scoring.estimates import estimate_verdicts
from anchor_av.scoring.judges.panel import decide_cases

_TRAJECTORY_TOKENS = 70


class DrivingEvaluation(Evaluation[Report]):
    """Asks `models` about the `selection` of frames, if there is one, and scores the run."""

    def __init__(
        self,
        runner: Runner,
        judges: Sequence[Model],
        asking: tuple[Selection, DrivingInfo] | None = None,
        models: Sequence[Model] = (),
    ) -> None:
        super().__init__(runner, judges)
        self._run, self._judges = DrivingRun(runner.store), judges
        self._asking, self._models = asking, models
        self._wanted: list[FrameRow] = []

    def plan(self) -> int:
        if self._asking:
            self._wanted = plan(DrivingRun(self.runner.store), *self._asking, self._models)
        return len(self._wanted)

    def ask(self) -> bool:
        ask(self._run, self._wanted, self._models, self.runner.prompts, self.runner.caller)
        return delivered_keys(self._run) >= {row.response_key for row in self._wanted}

    def score(self) -> None:
        run, prompts, info = self._run, self.runner.prompts, self._run.info()
        if self._judges:
            decide_cases(self._judges, self._cases(), prompts, self.runner.caller, RUBRICS)
            replaced = tuple(name for name in prompts.replaced_rubrics if name in TEMPLATES)
            names = tuple(judge.name for judge in self._judges)
            info = info.model_copy(update={"judges": names, "replaced_rubrics": replaced})
        elif info.judges:
            log.info(
                "No judge was named, so the saved verdicts of %s stand.", ", ".join(info.judges)
            )

        def with_marks(card: Card, texts: Sequence[Passage]) -> Card:
            marks = tuple(judged(text, info.judges, run.store) for text in texts if info.judges)
            return card.model_copy(update={"judged": marks})

        run.set_cards(info, ((row, with_marks(card, texts)) for row, card, texts in _marked(run)))

    def report(self) -> Report:
        return report_driving([Path(self.runner.store.folder or "")], Output())

    def estimate(self) -> Report:
        runner, estimator, info = self.runner, self.runner.estimator, self._run.info()
        arms, models = {a.model: a for a in info.arms}, {m.name: m for m in self._models}
        estimator.reply_tokens = max(
            (_reply_tokens(arms[m]) for m in models), default=VERDICT_TOKENS
        )
        estimator.stored = sum(row.model in models for row in self._run.rows()) - len(self._wanted)
        for model in self._models:
            estimator.of(model, "answers")
        # One panorama of each size stands for the others, which then need not be decoded.
        sizes: dict[object, RequestSize] = {}
        likely: Counter[Case] = Counter()
        for row in self._wanted:
            sample, arm = self._run.sample(row.frame), arms[row.model]
            if (kind := (row.model, sample.size)) not in sizes:
                request = build_request(sample, arm.style_for(sample.size), runner.prompts)
                sizes[kind] = request_size(request)
            asked = (models[row.model], "answers", row.frame, sizes[kind], _reply_tokens(arm))
            if estimator.add_answer(*asked) and self._judges:
                likely.update(_likely_cases(sample, arm))
        estimate_verdicts(
            runner, self._judges, self._cases() if self._judges else (), likely, RUBRICS
        )
        lost = info.set_aside
        caveats = [f"Frames that cannot be read: {len(lost)}. The first: {lost[0]}"] if lost else []
        return estimate_report(runner, *caveats, set_aside=bool(lost))

    def _cases(self) -> Iterator[MarkCase]:
        return (case for *_, texts in _marked(self._run) for text in texts for case in text.cases())


def _mark(sample: Sample, arm: DrivingArm, response: Response) -> tuple[Card, list[Passage]]:
    """Return a reply's scores short of the judges', and the texts for them."""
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
        yield row, *_mark(sample, arms[row.model], run.response(row))


def _reply_tokens(arm: DrivingArm) -> int:
    return _TRAJECTORY_TOKENS if arm.style.chain == "trajectory" else LONG_REPLY_TOKENS


def _likely_cases(sample: Sample, arm: DrivingArm) -> Iterator[MarkCase]:
    """Yield the cases of a reply that finds every element, in the reference's own words."""
    if annotation := sample.annotation:
        elements = annotation.elements if arm.style.chain == "grounded" else ()
        sightings = tuple(Sighting(type=e.type, implication=e.implication) for e in elements)
        chain = Chain(sightings=sightings, reason=annotation.reason)
        for text in passages(annotation, chain, {n: n for n in range(len(elements))}, arm.style):
            yield from text.cases()


def predict(
    data: str | Path,
    models: Models,
    out: str | Path,
    *,
    judges: Models = (),
    rated: bool = False,
    frames: str | Path | None = None,
    limit: int | None = None,
    chain: Literal["grounded", "ungrounded", "trajectory"] | None = None,
    max_side: int | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    fresh: bool = False,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Ask each model to drive on every frame, score the replies, and write `out/report.html`.

    The same call again resumes: it buys nothing twice, and retries only what failed. A failed call
    or verdict raises nothing; it is counted in the report, whose `complete` is then false.

    Args:
        data: A folder with frame folders anywhere under it.
        rated: Ask only the frames that have rated trajectories.
        frames: A file that names the frames to ask.
        limit: Ask only the first so many frames. Those that the run already has stay in it.
        chain: What a model writes before its trajectory; `grounded` by default. A checkpoint from
            `train` is always asked as it was trained, and at its own size.
        max_side: The longer side of the panorama as sent; by default its own.
        fresh: Ask the models again. Their earlier replies stay stored.
        max_cost: The most dollars that the run folder may have spent, earlier commands included.
        dry_run: Call and write nothing, and give an estimate of what is left to do as the report.
            It needs no keys.

    Raises:
        AnchorError: The run could not start.
    """
    require_positive(limit=limit)
    given = {"max_side": max_side, "temperature": temperature, "max_tokens": max_tokens}
    settings = validated(Settings, {k: v for k, v in given.items() if v is not None}, "Options")
    selection = Selection(Path(data), frames, rated=rated, limit=limit)
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        asked = open_models(models, runner.models, runner.config, settings)
        panel = runner.models.judges(judges)
        arms = [make_arm(model, chain, max_side, runner.prompts) for model in asked]
        require_run_folder(out, "create")
        runner.open(out, build=OWNER)
        generations = ({"generation": runner.versions.begin(one, fresh=fresh)} for one in asked)
        info = DrivingInfo(
            toolkit_version=version("anchor-av"),
            data=str(data),
            arms=tuple(a.model_copy(update=g) for a, g in zip(arms, generations, strict=True)),
            replaced_prompts=runner.prompts.replaced,
        )
        return DrivingEvaluation(runner, panel, (selection, info), asked).run()


def score(
    run: str | Path,
    *,
    judges: Models = (),
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Score a driving run's saved replies and write its report. No answer is bought.

    `judges` become the run's panel. With none, the saved verdicts stand and no call is made.
    """
    require_run_folder(run, "write")
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        runner.open(run, "write", OWNER)
        return DrivingEvaluation(runner, runner.models.judges(judges)).run()
