"""`--dry-run`: what a command would buy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from anchor_av.core.items import Item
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
from anchor_av.running.prompts import Prompts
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
    with estimating(out, Forecast(job.protocol, job.prompts), pace) as basket:
        wanted = basket.ask(tasks, job.models, job.transcribers)
        terms = Terms(evidence=job.protocol.asks_evidence, marking=job.protocol.marking)
        basket.judge(tasks, wanted, job.judges, terms, job.prompts)
        return basket.report(unplayable=len(rows) - len(tasks), set_aside=bool(job.info.set_aside))


@contextmanager
def estimating(out: Path, forecast: Forecast, pace: Pace) -> Iterator["Basket"]:
    """Nothing is written to `out`, which need not exist."""
    with open_store(out) if (out / FILE_NAME).is_file() else open_store(None, "create") as store:
        yield Basket(store, forecast, pace)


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


class Basket:
    """The requests that a command would make, less those whose replies are in `store`."""

    def __init__(self, store: Store, forecast: Forecast, pace: Pace) -> None:
        self.store = store
        self.quotes = Quotes(pace.batch)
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
            load = Load(sound_seconds=seconds, media_bytes=seconds * WAV_BYTES_PER_SECOND)
            self.quotes.add(transcriber, "transcripts", load, round(4 * seconds))

    def judge(
        self,
        tasks: Sequence[Task],
        wanted: Sequence[Task],
        judges: Sequence[Model],
        terms: Terms,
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
        jobs = [(judge, case, count) for judge in judges for case, count in guessed.items()]
        jobs += [(*pair, 1) for pair in undecided(judges, real, prompts, self.store)]
        for judge in judges:
            self.quotes.of(judge, "verdicts")
        for judge, case, count in jobs:
            load = load_of(request_about(judge, case, prompts))
            self.quotes.add(judge, "verdicts", load, VERDICT_TOKENS, count)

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
