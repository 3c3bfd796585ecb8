"""The evaluation of questions about media: plan the rows, ask, score and report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from anchor_av.api.reports import report_questions
from anchor_av.benchmarks.registry import Registry, own_protocol
from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.modality import screening_warnings
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import SCORING_VERSION, RunInfo
from anchor_av.core.settings import Settings, as_list
from anchor_av.formats.dataset import Dataset
from anchor_av.models.base import Model
from anchor_av.reporting.gap import shortfall_tables
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.outputs import Output
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker, refuse_unanswerable, unanswered
from anchor_av.running.changes import MediaChange
from anchor_av.running.conditions import condition_named
from anchor_av.running.estimates import VERDICT_TOKENS
from anchor_av.running.forecast import Forecast
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.progress import log
from anchor_av.running.runner import Evaluation, Runner
from anchor_av.running.selection import with_media_tags
from anchor_av.running.setups import make_arm, sweep
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.running.store import RowKey
from anchor_av.running.updating import update_run
from anchor_av.scoring.coverage import Shortfall, shortfalls
from anchor_av.scoring.estimates import estimate_verdicts, estimate_witness, likely_cases
from anchor_av.scoring.metrics import Metric, read_metrics
from anchor_av.scoring.scorecards import ScoringOptions, cases_in
from anchor_av.scoring.scorer import Scoring
from anchor_av.scoring.witness.asking import witness_of
from anchor_av.user_code import own_function


def open_scoring(
    runner: Runner,
    registry: Registry,
    protocol: Protocol,
    items: Iterable[Item],
    *,
    judges: object = (),
    witness: object = None,
    parser: object = None,
    metrics: object = None,
) -> Scoring:
    """Open all that scores a command's replies, so that a fault shows before any is bought."""
    if parser is not None and protocol.scorer:
        raise SetupError(f"{protocol.name} reads answers in its own way. Leave out the parser.")
    if parser is None and own_protocol(protocol):
        parser = protocol.parser
    benchmarks = registry.present(items, protocol.name)
    theirs = [
        replace(metric, applies=partial(_applies, metric, partial(registry.has, one), protocol))
        for one in benchmarks
        for metric in read_metrics(one.metrics)
    ]
    own = None if metrics is None else read_metrics(as_list(metrics))
    read_metrics([*theirs, *(own or ())])
    return Scoring(
        protocol,
        runner.models.judges(judges),
        runner.models.witness(witness),
        None if parser is None else own_function(parser, "parser", "text"),
        own,
        theirs,
    )


def rescore(runner: Runner, registry: Registry, **scorers: object) -> Report:
    """Score the run in the runner's store. `scorers` are as for `open_scoring`."""
    protocol = registry.protocol_of(runner.store.info())
    runner.use(protocol)
    scoring = open_scoring(runner, registry, protocol, runner.store.items().values(), **scorers)
    return Rescoring(runner, registry, scoring).run()


def _applies(
    metric: Metric, has: Callable[[Item, str], bool], protocol: Protocol, item: Item
) -> bool:
    asked = protocol.asks_evidence or not metric.needs_evidence
    return asked and has(item, protocol.name) and (metric.applies is None or metric.applies(item))


@dataclass(frozen=True)
class Questions:
    """What one `run` command asks.

    Attributes:
        whole: All of the data set, since swapped sound and examples can come from any item.
        scope: The items of all shards, before `limit`.
        asked: Those of this command.
        conditions: By name, each with the user's function if it is one.
    """

    data: str
    whole: Dataset
    scope: Sequence[Item]
    limit: int | None
    shard: tuple[int, int] | None
    asked: Dataset
    conditions: Mapping[str, MediaChange | None]
    settings: Settings


class Rescoring(Evaluation[Report]):
    """Scores the replies that the runner's store holds, and asks for no other."""

    def __init__(self, runner: Runner, registry: Registry, scoring: Scoring) -> None:
        super().__init__(runner, [*scoring.judges, *filter(None, [scoring.witness])])
        self.registry, self.scoring = registry, scoring

    def plan(self) -> int:
        return 0

    def ask(self) -> bool:
        return True

    def score(self) -> None:
        self.scoring.score(self.runner)

    def report(self, output: Output | None = None) -> Report:
        folder = Path(self.runner.store.folder or "")
        return report_questions([folder], output or Output(), self.registry)

    def estimate(self) -> Report:
        self.runner.estimator.reply_tokens = VERDICT_TOKENS
        return estimate_report(self.runner, *self._estimate_scoring({}))

    def _estimate_scoring(self, coming: Mapping[RowKey, Task]) -> list[str]:
        """Add the judges and the witness to the estimate, and return the caveats on that."""
        runner, scoring, protocol = self.runner, self.scoring, self.scoring.protocol
        if not (scoring.judges or scoring.witness):
            return []
        rows = [(key, row) for key, row in runner.store.rows().items() if key not in coming]
        scorer = scoring.scorer(runner, rows)
        options = ScoringOptions(evidence=protocol.asks_evidence, scorer=protocol.scorer)
        tasks = {task.response_key: task for task in coming.values()}.values()
        cases, tokens = partial(cases_in, options=options), runner.estimator.reply_tokens
        likely = likely_cases(tasks, cases, tokens)
        estimate_verdicts(runner, scoring.judges, scorer.cases(rows), likely)
        if not scoring.witness:
            return []
        cited = {
            t.response_key: t.item
            for k, t in coming.items()
            if condition_named(k.condition).groundable
        }
        return estimate_witness(runner, scoring.witness, scorer.trials(rows), cited.values())


class QuestionEvaluation(Rescoring):
    """Asks `models` the questions, and then scores the run in the folder `out`."""

    def __init__(
        self,
        runner: Runner,
        registry: Registry,
        scoring: Scoring,
        questions: Questions,
        models: Mapping[str, Model],
    ) -> None:
        super().__init__(runner, registry, scoring)
        if not models:
            raise SetupError("Name at least one model.")
        self._questions, protocol, settings = questions, scoring.protocol, questions.settings
        scope, shard = questions.scope[: questions.limit], questions.shard
        self._library = Library(questions.whole.items, questions.asked.unavailable, runner.media)
        sounding = any(source.info.has_sound for _, source in self._library.playable(scope))
        heard = list(questions.conditions) if sounding else []
        transcribers = runner.models.transcribers(models.values(), heard, settings)
        # In a sweep a model has several labels, and each is a row of the tables.
        self._models: dict[str, Model] = {}
        self._transcribers: dict[str, Model] = {}
        arms = []
        for name, model in models.items():
            for label, own in sweep(name, settings).items():
                self._models[label] = model
                self._transcribers |= {label: transcribers[name]} if name in transcribers else {}
                for condition, change in questions.conditions.items():
                    arm = make_arm(model, condition, own, protocol, transcribers.get(name))
                    swept = {"model": label, "swept_model": None if label == name else name}
                    arms.append(arm.model_copy(update=swept | {"change": change and change.key}))
        self._info = RunInfo(
            toolkit_version=version("anchor-av"),
            data=questions.data,
            protocol=protocol.name,
            prompts=runner.prompts.asking_key(protocol),
            replaced_prompts=runner.prompts.replaced,
            arms=tuple(arms),
            families={label: model.family for label, model in self._models.items()},
            set_aside=tuple(str(p) for p in questions.asked.problems if p.severity == "error"),
            shard=shard,
            scope=digest([(one.id, one.question, one.options) for one in scope]) if shard else "",
            witness=scoring.witness and witness_of(scoring.witness, protocol, runner.prompts),
            own_protocol=own_protocol(protocol),
            own_benchmark=registry.own and registry.own.name,
        )
        for warning in screening_warnings(questions.asked.items, arms):
            log.warning("%s", warning)
        self._rows: dict[RowKey, Task | Unplayable] = {}
        self._items: list[Item] = []
        self._settled = False

    def resume(self, out: str | Path, *, fresh: bool) -> Report:
        """Do what the run in `out` has left to do. With `fresh`, ask everything again."""
        runner, scoring = self.runner, self.scoring
        store, page = runner.open(out), Path(out, "report.html")
        generations = {m: runner.versions.begin(m, fresh=fresh) for m in {*self._models.values()}}
        arms = [arm.in_generation(generations[self._models[arm.model]]) for arm in self._info.arms]
        self._info = self._info.model_copy(update={"arms": tuple(arms)})
        # What a user's code gives can change without a trace in the key.
        own_code = self.registry.own or scoring.parser or scoring.metrics is not None
        key = None if own_code or runner.dry_run else self._key()
        if key and store.finished() == key and page.is_file():
            log.info("The run is finished: there is nothing to ask or to score.")
            runner.versions.log_ages()
            return replace(self.report(Output(format="json")), path=page)
        store.set_finished(None)
        report = self.run()
        if self._settled and runner.caller.all_calls_succeeded:
            store.set_finished(key)
        return report

    def plan(self) -> int:
        questions, store, protocol = self._questions, self.runner.store, self.scoring.protocol
        for key, row in plan(self._info, self._info.arms, questions.asked.items, self._library):
            change = questions.conditions[key.condition]
            self._rows[key] = (
                replace(row, change=change) if change and isinstance(row, Task) else row
            )
        tasks = list(self._tasks().values())
        refuse_unanswerable(tasks, self._models)
        for task in tasks if protocol.objection else ():
            if reason := protocol.objection and protocol.objection(
                task.item, bool(task.source.info.size)
            ):
                raise SetupError(reason)
        kept = {item.id for item in questions.asked.items}
        if questions.limit:
            # A smaller limit asks fewer items; it does not take the others out of the run.
            kept |= store.positions().keys() & {i.id for i in questions.scope[questions.limit :]}
        everything = questions.whole.items
        positions = {item.id: place for place, item in enumerate(everything) if item.id in kept}
        self._items = [everything[place] for place in positions.values()]
        update_run(store, self._info, self._rows, self._items, self._library, positions)
        return len(unanswered(tasks, store.statuses()))

    def ask(self) -> bool:
        runner, protocol, tasks = self.runner, self.scoring.protocol, list(self._tasks().values())
        models = (self._models, self._transcribers)
        Asker(*models, protocol, runner.prompts, runner.caller, runner.media).ask_all(tasks)
        # This can take long, and so waits until a bad key or a batch has had its turn.
        marked, measured = with_media_tags(self._items, protocol, self._library)
        changed = (new for new, old in zip(marked, self._items, strict=True) if new != old)
        runner.store.replace_items(changed)
        answered = not unanswered(tasks, runner.store.statuses())
        self._settled = answered and measured
        return answered

    def estimate(self) -> Report:
        runner, tasks = self.runner, self._tasks()
        forecast = Forecast(self.scoring.protocol, runner.prompts)
        wanted = forecast.estimate(runner, list(tasks.values()), self._models, self._transcribers)
        coming = {task.response_key for task in wanted}
        caveats = self._estimate_scoring(
            {k: t for k, t in tasks.items() if t.response_key in coming}
        )
        unplayable, set_aside = len(self._rows) - len(tasks), bool(self._info.set_aside)
        report = estimate_report(runner, *caveats, unplayable=unplayable, set_aside=set_aside)
        unsent = {table.name: table for table in shortfall_tables(self._shortfalls(tasks))}
        return replace(report, tables=report.tables | unsent)

    def _tasks(self) -> dict[RowKey, Task]:
        return {key: row for key, row in self._rows.items() if isinstance(row, Task)}

    def _shortfalls(self, tasks: Mapping[RowKey, Task]) -> dict[tuple[str, str], list[Shortfall]]:
        """Return, for each model and condition, the reference evidence that would not be sent."""
        rules = self.runner.config.rules or self.runner.store.info().rules
        arms: dict[tuple[str, str], list[Task]] = {}
        for key, task in tasks.items() if self.scoring.protocol.asks_evidence else ():
            if condition_named(key.condition).groundable and task.has_cue and not key.repeat:
                arms.setdefault((key.model, key.condition), []).append(task)
        return {
            arm: list(shortfalls(own, self._models[arm[0]], rules)) for arm, own in arms.items()
        }

    def _key(self) -> str:
        """Return a hash of the items, media, models and prompts.

        A finished run with the same hash has nothing to redo.
        """
        questions, runner = self._questions, self.runner
        sources = (self._library.source(item) for item in questions.asked.items)
        return digest(
            SCORING_VERSION,
            self._info,
            [item.model_dump_json() for item in questions.whole.items],
            [(s.digest, s.info) if isinstance(s, ItemMedia) else str(s) for s in sources],
            [(m.name, m.family, m.profile.identity, m.config.prices) for m in runner.models.models],
            runner.prompts.judging_key(),
            [judge.config.trial for judge in self.scoring.judges],
            (runner.config.rules, questions.limit, [item.id for item in questions.scope]),
        )
