"""`--dry-run`: what a command would buy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from anchor_av.api.jobs import Job
from anchor_av.building.curation import Duplicates, label_request
from anchor_av.building.grounding.drafting import Briefing
from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import RejectedError
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Reply
from anchor_av.core.results import Response
from anchor_av.core.settings import Rules
from anchor_av.formats.dataset import Dataset
from anchor_av.models.base import BatchModel, Model
from anchor_av.reporting.gap import shortfall_tables
from anchor_av.reporting.money import Quote, estimate_table, limit_tables
from anchor_av.reporting.report import Report
from anchor_av.running.asking import unanswered
from anchor_av.running.calls import CallOptions
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.database import FILE_NAME
from anchor_av.running.forecast import SHORT_REPLY_TOKENS, Forecast, transcribed
from anchor_av.running.limits import WAV_BYTES_PER_SECOND, RequestSize, request_size
from anchor_av.running.planning import Task
from anchor_av.running.prompts import Prompts
from anchor_av.running.protocols import ANSWER
from anchor_av.running.reuse import Reuse
from anchor_av.running.sources import Library
from anchor_av.running.store import Planned, RowKey, Store, open_store
from anchor_av.scoring.coverage import Shortfall, shortfalls
from anchor_av.scoring.judges.cases import Case
from anchor_av.scoring.judges.panel import planned_verdicts, request_about
from anchor_av.scoring.scorecards import ScoringOptions, cases_in
from anchor_av.scoring.scorer import RunScorer, with_scorers
from anchor_av.scoring.witness.asking import stand_in_trials, trial_load, unasked
from anchor_av.scoring.witness.testimony import WitnessTrial

VERDICT_TOKENS = 60


def estimate(job: Job, out: Path, pace: CallOptions, rules: Rules | None) -> Report:
    """What is left to buy, given what the run in `out` holds, if there is one."""
    rows = job.rows()
    keyed = {key: row for key, row in rows.items() if isinstance(row, Task)}
    with estimating(out, Forecast(job.protocol, job.prompts), pace) as basket:
        reused = basket.reuse.earlier_tasks(job.info, keyed.values())
        keyed = {key: reused.get(task.recipe, task) for key, task in keyed.items()}
        tasks = list(keyed.values())
        wanted = basket.ask(tasks, job.models, job.transcribers)
        terms = ScoringOptions(evidence=job.protocol.asks_evidence, marking=job.protocol.marking)
        basket.judge(tasks, wanted, job.judges, terms, job.prompts)
        before = basket.store.find_info()
        rules = rules or (before.rules if before else Rules())
        caveats = _add_witness(basket, job, keyed, wanted, rules)
        unplayable, set_aside = len(rows) - len(tasks), bool(job.info.set_aside)
        report = basket.report(*caveats, unplayable=unplayable, set_aside=set_aside)
    unsent = shortfall_tables(_shortfalls(job, keyed, rules))
    return replace(report, tables=report.tables | {table.name: table for table in unsent})


def estimate_scoring(
    store: Store,
    pace: CallOptions,
    protocol: Protocol,
    judges: Sequence[Model],
    witness: Model | None,
    rules: Rules | None,
    prompts: Prompts,
) -> Report:
    """What the judges and the witness would be asked about a run's stored replies."""
    basket = CostEstimator(store, Forecast(protocol, prompts), pace)
    info, rows = with_scorers(store.info(), protocol, judges, witness, rules, prompts), store.rows()
    scorer = RunScorer(info, protocol, store, store.items(), store.digests()).fitted(
        [*rows.items()]
    )
    if judges:
        basket.verdicts(judges, scorer.cases([*rows.items()]), {}, prompts)
    return basket.report(*basket.testify(witness, scorer.trials([*rows.items()]), (), prompts))


def _add_witness(
    basket: "CostEstimator",
    job: Job,
    tasks: Mapping[RowKey, Task],
    wanted: Sequence[Task],
    rules: Rules,
) -> list[str]:
    if job.witness is None:
        return []
    coming = {task.recipe for task in wanted}
    cited = {key: task for key, task in tasks.items() if condition_named(key.condition).groundable}
    rows = [(key, Planned(t.recipe)) for key, t in cited.items() if t.recipe not in coming]
    items = {item.id: item for item in job.items}
    digests = {task.item.id: task.source.digest for task in cited.values()}
    info = job.info.model_copy(update={"rules": rules})
    scorer = RunScorer(info, job.protocol, basket.store, items, digests).fitted(rows)
    guessed = {task.recipe: task.item for task in cited.values() if task.recipe in coming}
    return basket.testify(job.witness, scorer.trials(rows), guessed.values(), job.prompts)


def _shortfalls(
    job: Job, tasks: Mapping[RowKey, Task], rules: Rules
) -> dict[tuple[str, str], list[Shortfall]]:
    arms: dict[tuple[str, str], list[Task]] = {}
    for key, task in tasks.items() if job.protocol.asks_evidence else ():
        if condition_named(key.condition).groundable and task.has_cue and not key.repeat:
            arms.setdefault((key.model, key.condition), []).append(task)
    return {arm: list(shortfalls(own, job.models[arm[0]], rules)) for arm, own in arms.items()}


@contextmanager
def estimating(out: Path, forecast: Forecast, pace: CallOptions) -> Iterator["CostEstimator"]:
    """Nothing is written to `out`, which need not exist."""
    with open_store(out) if (out / FILE_NAME).is_file() else open_store(None, "create") as store:
        yield CostEstimator(store, forecast, pace)


class CostEstimates:
    def __init__(self, batch: bool) -> None:
        self._batch = batch
        self._quotes: dict[tuple[str, str], Quote] = {}

    @property
    def all(self) -> list[Quote]:
        return list(self._quotes.values())

    def of(self, model: Model, role: str) -> Quote:
        if (model.name, role) not in self._quotes:
            batched = self._batch and isinstance(model, BatchModel)
            quote = Quote(model.name, role, model.profile.local, model.config.prices, batched)
            self._quotes[model.name, role] = quote
        return self._quotes[model.name, role]

    def add(self, model: Model, role: str, load: RequestSize, output: int, times: int = 1) -> None:
        if notice := model.shutdown_notice():
            raise SetupError(notice)
        output = min(output, model.config.max_tokens or output)
        usage = load.usage(model.config.tokens).model_copy(update={"output": output})
        self.of(model, role).add(usage, times)


class CostEstimator:
    """The requests that a command would make, less those whose replies are in `store`."""

    def __init__(self, store: Store, forecast: Forecast, pace: CallOptions) -> None:
        self.store = store
        self.reuse = Reuse(store)
        self.quotes = CostEstimates(pace.batch)
        self._forecast = forecast
        self._over: dict[tuple[str, str], str] = {}
        self._stored = 0

    def ask(
        self,
        tasks: Sequence[Task],
        models: Mapping[str, Model],
        transcribers: Mapping[str, Model],
        role: str = "answers",
    ) -> list[Task]:
        """Add the tasks that have no reply yet, and give them."""
        wanted = unanswered(tasks, self.store.statuses())
        self._stored += len({task.recipe for task in tasks}) - len(wanted)
        for model in models.values():
            self.quotes.of(model, role)
        for task in wanted:
            model = models[task.model]
            if task.repeat and model.profile.deterministic:
                continue
            for load, output in self._forecast.requests(task):
                if reason := load.excess(model):
                    self._over.setdefault((task.model, task.item.id), reason)
                else:
                    self.quotes.add(model, role, load, output)
        self.transcribe(wanted, transcribers)
        return wanted

    def transcribe(self, tasks: Iterable[Task], transcribers: Mapping[str, Model]) -> None:
        sounds = {
            (transcribers[task.model], key): seconds
            for task in tasks
            for key, seconds in transcribed(task)
        }
        for (transcriber, _), seconds in sounds.items():
            load = RequestSize(sound_seconds=seconds, media_bytes=seconds * WAV_BYTES_PER_SECOND)
            self.quotes.add(transcriber, "transcripts", load, round(4 * seconds))

    def judge(
        self,
        tasks: Sequence[Task],
        wanted: Sequence[Task],
        judges: Sequence[Model],
        terms: ScoringOptions,
        prompts: Prompts,
        facet: str | None = None,
    ) -> None:
        """Stored replies bring their real cases. For the `wanted`, the right answer stands in.

        With a `facet`, the judges decide nothing else.
        """

        def cases(item: Item, response: Response) -> list[Case]:
            return [c for c in cases_in(item, response, terms) if facet in (None, c.facet)]

        if not judges:
            return
        coming = {task.recipe for task in wanted}
        guessed: Counter[Case] = Counter()
        for task, count in _counted(task for task in tasks if task.recipe in coming):
            answer = task.item.answer or "unknown"
            text = "so " * self._forecast.reply_tokens + f"\nFinal Answer: {answer}"
            response = Response(reply=Reply(status="answered", text=text))
            for case in cases(task.item, response):
                guessed[case] += count
        stored = (task for task in tasks if task.recipe not in coming)
        real = (c for t in stored for c in cases(t.item, self.store.response(t.recipe)))
        self.verdicts(judges, real, guessed, prompts)

    def verdicts(
        self,
        judges: Sequence[Model],
        real: Iterable[Case],
        guessed: Mapping[Case, int],
        prompts: Prompts,
    ) -> None:
        """Add the `real` cases that are undecided, and each `guessed` one as often as it says."""
        for judge in judges:
            self.quotes.of(judge, "verdicts")
        for judge, role, case, count in planned_verdicts(
            judges, real, guessed, prompts, self.store
        ):
            request = request_about(judge, case, prompts)
            if not self.reuse.find_call(judge, self.reuse.call_keys(judge, request)):
                self.quotes.add(judge, role, request_size(request), VERDICT_TOKENS, count)

    def testify(
        self,
        witness: Model | None,
        trials: Iterable[WitnessTrial],
        coming: Iterable[Item],
        prompts: Prompts,
    ) -> list[str]:
        """Add the witness's unasked trials, and give the caveats on them.

        `coming` has the item of each reply that is still to be bought.
        """
        if witness is None:
            return []
        self.quotes.of(witness, "witness")
        guessed = [trial for item in coming for trial in stand_in_trials(item, witness)]
        asked = [*unasked(trials, self.store), *guessed]
        for trial in asked:
            if not (trial.repeat and witness.profile.deterministic):
                self.quotes.add(
                    witness, "witness", trial_load(witness, trial, prompts), SHORT_REPLY_TOKENS
                )
        caveats = {
            "The witness is counted for every reply still to come, though it is not asked about "
            "those that the reference grounds.": bool(guessed),
            "The witness's comparisons of open answers are not counted: up to three short requests "
            "for a reply.": any(not trial.item.options for trial in asked),
        }
        return [caveat for caveat, applies in caveats.items() if applies]

    def report(self, *caveats: str, unplayable: int = 0, set_aside: bool = False) -> Report:
        estimated = estimate_table(self.quotes.all, self._forecast.reply_tokens)
        tables = {table.name: table for table in (estimated, *limit_tables(self._over))}
        batched = sum(len(batch.estimates) for batch in self.store.ledger.batches())
        counts = {
            "Replies already stored, and not counted": self._stored,
            "Requests that are counted, but are already out in batches": batched,
            "Replies that would fail for want of their media": unplayable,
        }
        notices = ["Dry run: nothing was called or written.", *caveats]
        notices += (f"{what}: {count}." for what, count in counts.items() if count)
        return Report(tables, tuple(notices), not (self._over or unplayable or set_aside))


def _counted(tasks: Iterable[Task]) -> list[tuple[Task, int]]:
    """One task of each item, and how many distinct replies the item is to get."""
    replies: dict[str, dict[str, Task]] = {}
    for task in tasks:
        replies.setdefault(task.item.id, {})[task.recipe] = task
    return [(next(iter(own.values())), len(own)) for own in replies.values()]


# MERGED `--dry-run` of the builds whose requests do not depend on what a model writes.


def estimate_curation(
    dataset: Dataset,
    library: Library,
    screener: Screener,
    labeller: Model,
    prompts: Prompts,
    out: Path,
    pace: CallOptions,
) -> Report:
    playable, duplicates, asked = list(library.playable(dataset.items)), Duplicates(), []
    for item, source in playable:
        with suppress(RejectedError):
            asked.append(duplicates.admit(item, source))
    wording, model = prompts.asking_key(ANSWER), screener.model
    with estimating(out, Forecast(ANSWER, prompts), pace) as basket:
        trials = [screener.planned(item, wording, library, basket.store) for item in asked]
        tasks = [task for own in trials for task in own]
        wanted = basket.ask(tasks, {model.name: model}, screener.transcribers, "trials")
        judges = [screener.judge] if screener.judge else []
        opened = [task for task in tasks if not task.item.options]
        basket.judge(opened, wanted, judges, ScoringOptions(evidence=False), prompts, "correct")
        for item in (item for item, own in zip(asked, trials, strict=True) if own):
            load = request_size(label_request(item, labeller, prompts))
            basket.quotes.add(labeller, "labels", load, SHORT_REPLY_TOKENS)
        return basket.report(
            "A label is counted for every item. Only those that are kept, and have none yet, "
            "need one.",
            unplayable=len(dataset.items) - len(playable),
            set_aside=any(problem.severity == "error" for problem in dataset.problems),
        )


def estimate_drafts(
    items: Sequence[Item],
    library: Library,
    briefing: Briefing,
    model: Model,
    transcriber: Model | None,
    prompts: Prompts,
    out: Path,
    pace: CallOptions,
    *,
    sounds: bool,
    set_aside: bool,
) -> Report:
    tasks = [briefing.briefed(item, source) for item, source in library.playable(items)]
    caveats = ["A draft that cannot be read is asked up to twice more, which is not counted."]
    if transcriber and any(task.setup.sound == "native" for task in tasks):
        caveats.append(f"Nor are the transcripts with which {transcriber.name} checks quotes.")
    if sounds:
        caveats.append("Nor is --sounds, at up to 40 calls a clip. Stored drafts count again.")
    with estimating(out, Forecast(briefing.protocol, prompts), pace) as basket:
        transcribers = {model.name: transcriber} if transcriber else {}
        basket.ask(tasks, {model.name: model}, transcribers, "drafts")
        return basket.report(*caveats, unplayable=len(items) - len(tasks), set_aside=set_aside)
