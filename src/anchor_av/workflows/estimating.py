"""`anchor run --dry-run`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from anchor_av.core.requests import Reply
from anchor_av.core.results import Response
from anchor_av.models.base import BatchModel, Model
from anchor_av.reporting.money import Quote, estimate_table, limit_tables
from anchor_av.reporting.report import Report
from anchor_av.running.asking import unanswered
from anchor_av.running.calls import Pace
from anchor_av.running.database import FILE_NAME
from anchor_av.running.forecast import Forecast, transcribed
from anchor_av.running.loads import WAV_BYTES_PER_SECOND, Load, load_of
from anchor_av.running.planning import Task
from anchor_av.running.store import Store, open_store
from anchor_av.scoring.cases import Case
from anchor_av.scoring.panel import request_about, undecided
from anchor_av.scoring.scorecards import Terms, cases_in
from anchor_av.workflows.jobs import Job

VERDICT_TOKENS = 60


def estimate(job: Job, out: Path, pace: Pace) -> Report:
    """What is left to buy, given what the run in `out` holds, if there is one."""
    rows = job.rows()
    tasks = [row for row in rows.values() if isinstance(row, Task)]
    quotes = Quotes(pace.batch)
    forecast = Forecast(job.protocol, job.prompts)
    over: dict[tuple[str, str], str] = {}
    with open_store(out) if (out / FILE_NAME).is_file() else nullcontext() as store:
        wanted = unanswered(tasks, store.statuses() if store else {})
        for model in job.models.values():
            quotes.of(model, "answers")
        for task in wanted:
            model = job.models[task.model]
            if task.repeat and model.profile.deterministic:
                continue
            for load, output in forecast.requests(task):
                if reason := load.excess(model):
                    over.setdefault((task.model, task.item.id), reason)
                else:
                    quotes.add(model, "answers", load, output)
        _transcripts(job, wanted, quotes)
        if job.judges:
            _verdicts(job, tasks, wanted, store, forecast.reply_tokens, quotes)
        batched = sum(len(batch.estimates) for batch in store.ledger.batches()) if store else 0
    tables = [estimate_table(quotes.all, forecast.reply_tokens), *limit_tables(over)]
    notices = ["Dry run: nothing was called or written."]
    if stored := len({task.recipe for task in tasks}) - len(wanted):
        notices.append(f"Replies already stored, and not counted: {stored}.")
    if batched:
        notices.append(f"Requests that are counted, but are already out in batches: {batched}.")
    if unplayable := len(rows) - len(tasks):
        notices.append(f"Replies that would fail for want of their media: {unplayable}.")
    complete = not (over or unplayable or job.info.set_aside)
    return Report({table.name: table for table in tables}, tuple(notices), complete)


class Quotes:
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

    def add(self, model: Model, role: str, load: Load, output: int, times: int = 1) -> None:
        output = min(output, model.config.max_tokens or output)
        usage = load.usage(model.config.tokens).model_copy(update={"output": output})
        self.of(model, role).add(usage, times)


def _transcripts(job: Job, wanted: Iterable[Task], quotes: Quotes) -> None:
    sounds = {
        (job.transcribers[task.model], key): seconds
        for task in wanted
        for key, seconds in transcribed(task)
    }
    for (transcriber, _), seconds in sounds.items():
        load = Load(sound_seconds=seconds, media_bytes=seconds * WAV_BYTES_PER_SECOND)
        quotes.add(transcriber, "transcripts", load, round(4 * seconds))


def _verdicts(
    job: Job,
    tasks: Sequence[Task],
    wanted: Sequence[Task],
    store: Store | None,
    reply_tokens: int,
    quotes: Quotes,
) -> None:
    """Stored replies bring their real cases. For the others, the right answer stands in."""
    terms = Terms(evidence=job.protocol.asks_evidence, marking=job.protocol.marking)
    coming = {task.recipe for task in wanted}
    guessed: Counter[Case] = Counter()
    for task, count in _counted(task for task in tasks if task.recipe in coming):
        text = "so " * reply_tokens + f"\nFinal Answer: {task.item.answer or 'unknown'}"
        for case in cases_in(task.item, Response(reply=Reply(status="answered", text=text)), terms):
            guessed[case] += count
    stored = (task for task in tasks if task.recipe not in coming)
    real = (
        case for t in stored if store for case in cases_in(t.item, store.response(t.recipe), terms)
    )
    jobs = [(judge, case, count) for judge in job.judges for case, count in guessed.items()]
    if store:
        jobs += [(*pair, 1) for pair in undecided(job.judges, real, job.prompts, store)]
    for judge in job.judges:
        quotes.of(judge, "verdicts")
    for judge, case, count in jobs:
        load = load_of(request_about(judge, case, job.prompts))
        quotes.add(judge, "verdicts", load, VERDICT_TOKENS, count)


def _counted(tasks: Iterable[Task]) -> list[tuple[Task, int]]:
    """One task of each item, and how many distinct replies the item is to get."""
    replies: dict[str, dict[str, Task]] = {}
    for task in tasks:
        replies.setdefault(task.item.id, {})[task.recipe] = task
    return [(next(iter(own.values())), len(own)) for own in replies.values()]
