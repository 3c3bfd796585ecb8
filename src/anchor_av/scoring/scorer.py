"""Score the saved replies of a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError, UserCodeError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Parser, Protocol
from anchor_av.core.results import SCORING_VERSION, Case, Response, RunInfo, Scorecard, ScoreLabel
from anchor_av.models.base import Model
from anchor_av.parallel import map_in_processes, process_count
from anchor_av.running.conditions import condition_named
from anchor_av.running.progress import log
from anchor_av.running.runner import Runner
from anchor_av.running.store import Planned, RowKey, Store, open_store
from anchor_av.scoring.grounding import better_convention, has_boxes
from anchor_av.scoring.judges.panel import decide_cases, verdicts_on
from anchor_av.scoring.metrics import (
    Answer,
    Metric,
    answer_of,
    measure_replies,
    read_metrics,
    reply_key,
)
from anchor_av.scoring.scorecards import (
    BaselineCache,
    ScoringOptions,
    cases_in,
    examination_of,
    score_response,
)
from anchor_av.scoring.witness.asking import ask_witness, witness_of
from anchor_av.scoring.witness.testimony import Examiner, WitnessTrial
from anchor_av.user_code import blamed_on

# So many rows repay the start of a process, and need little of its memory.
ROWS_PER_JOB = 5_000

_ANSWERS = "parsed answers"

Rows = Sequence[tuple[RowKey, Planned]]


@dataclass(frozen=True)
class Scoring:
    """How a command scores a run. What it leaves out stays as an earlier command set it.

    Attributes:
        metrics: Those of the user, or None to keep the stored ones.
        benchmark_metrics: Those of the items' benchmarks, which are always measured.
    """

    protocol: Protocol
    judges: Sequence[Model] = ()
    witness: Model | None = None
    parser: tuple[str, Parser] | None = None
    metrics: Sequence[Metric] | None = None
    benchmark_metrics: Sequence[Metric] = ()

    def score(self, runner: Runner) -> None:
        """Ask the judges and the witness what is missing, and store every row's scores."""
        store, prompts = runner.store, runner.prompts
        rows = list(store.rows().items())
        scorer = self.scorer(runner, rows)
        if self.judges:
            decide_cases(self.judges, scorer.cases(rows), prompts, runner.caller)
        if self.witness and scorer.examiner:
            trials, caller = list(scorer.trials(rows)), runner.caller
            record, media = scorer.examiner.witness, runner.media
            ask_witness(
                self.witness, record, trials, prompts=prompts, caller=caller, media_reader=media
            )
            decide_cases([self.witness], scorer.examiner.cases(trials), prompts, caller)
        cards = _scorecards(scorer, rows)
        info = scorer.info.model_copy(update={"metrics": self._measure(scorer, rows, cards)})
        store.set_scores(info, zip((key for key, _ in rows), cards, strict=True))

    def scorer(self, runner: Runner, rows: Rows) -> "RunScorer":
        """Return the scorer of these rows, with this command's judges, witness and rules."""
        store, prompts = runner.store, runner.prompts
        info = store.info()
        changes: dict[str, object] = {"rules": runner.config.rules or info.rules}
        if self.witness:
            changes["witness"] = witness_of(self.witness, self.protocol, prompts)
        if self.judges:
            identities = sorted(digest(judge.profile.identity) for judge in self.judges)
            changes |= {
                "judges": tuple(judge.name for judge in self.judges),
                "families": info.families | {judge.name: judge.family for judge in self.judges},
                "panel": digest(identities, prompts.judging_key()),
                "replaced_rubrics": prompts.replaced_rubrics,
            }
        elif info.judges:
            names = ", ".join(info.judges)
            log.info("No judge was named, so the saved verdicts of %s stand.", names)
        if self.parser:
            changes["parser"] = self.parser[0]
            _store_answers(*self.parser, store, rows)
        return RunScorer.of(info.model_copy(update=changes), self.protocol, store).fitted(rows)

    def _measure(
        self, scorer: "RunScorer", rows: Rows, cards: Sequence[str]
    ) -> dict[str, ScoreLabel]:
        """Store the values of the metrics, and return the labels of all added scores."""
        metrics = read_metrics([*self.benchmark_metrics, *(self.metrics or ())])
        kept = scorer.info.metrics if self.metrics is None else {}
        own = self.protocol.scorer.labels if self.protocol.scorer else {}
        return {
            **kept,
            **own,
            **measure_replies(metrics, scorer.answers(rows, cards), scorer.store),
        }


def _store_answers(name: str, parser: Parser, store: Store, rows: Rows) -> None:
    """Store what a user's parser reads in each reply, so that later commands do not need it."""
    answers: dict[str, str | None] = {}
    for key, row in rows:
        reply = store.response(row.response_key).reply
        if reply.status != "failed" and digest(reply.text) not in answers:
            what = f"The parser {name}, on the reply to item {key.item},"
            with blamed_on(what):
                answer: object = parser(reply.text)
            if not isinstance(answer, str | None):
                raise UserCodeError(
                    f"{what} returned a {type(answer).__name__}. Return the answer as a string, "
                    "such as an option's letter, or None if the reply has none."
                )
            answers[digest(reply.text)] = answer
    store.set_values(_ANSWERS, answers)


def current_scores(
    store: Store, protocol: Protocol
) -> tuple[RunInfo, Iterator[tuple[RowKey, str, Scorecard]]]:
    """Return a run's scorecards.

    Those of an older release are made again, with no call and no write.
    """
    info = store.info()
    if info.scoring_version == SCORING_VERSION:
        return info, store.scorecards()
    rows = list(store.rows().items())
    scorer = RunScorer.of(info, protocol, store).fitted(rows)
    cards = zip(rows, scorer.scorecards(rows), strict=True)
    return scorer.info, ((key, row.response_key, card) for (key, row), card in cards)


@dataclass(frozen=True)
class RunScorer:
    """Reads the replies of a run from its store, and says what they need and what they score."""

    info: RunInfo
    protocol: Protocol
    store: Store
    items: Mapping[str, Item]
    # The key of each item's media, where it is known.
    digests: Mapping[str, str]

    @classmethod
    def of(
        cls, info: RunInfo, protocol: Protocol, store: Store, names: set[str] | None = None
    ) -> Self:
        """Return a scorer for the items with these ids, or else for all."""
        return cls(info, protocol, store, store.items(names), store.digests(names))

    @cached_property
    def parser(self) -> Parser | None:
        """The protocol's parser, or else the stored answers of the user's."""
        if self.info.parser is None:
            return self.protocol.parser
        answers: dict[str, str | None] = self.store.values(_ANSWERS)

        def stored(text: str) -> str | None:
            if digest(text) not in answers:
                raise SetupError(
                    f"The answers of {self.store.folder} are read by {self.info.parser}, which has "
                    "not seen them all. Give it again with --parser."
                )
            return answers[digest(text)]

        return stored

    @property
    def examiner(self) -> Examiner | None:
        witness = self.info.witness
        return Examiner(witness, self.info.rules, self.store, self.digests) if witness else None

    def fitted(self, rows: Rows) -> "RunScorer":
        """Return this scorer, once it knows which models use another convention for boxes."""
        boxed = {name for name, item in self.items.items() if has_boxes(item)}
        response_keys: dict[str, dict[tuple[str, str], None]] = {}
        for key, row in rows if self.protocol.asks_boxes else ():
            if key.item in boxed and condition_named(key.condition).groundable:
                response_keys.setdefault(key.model, {})[key.item, row.response_key] = None
        conventions = {}
        for model, own in response_keys.items():
            replies = (
                (self.items[name], self.store.response(response_key)) for name, response_key in own
            )
            if convention := better_convention(replies, self.info.rules):
                conventions[model] = convention
        changes = {"box_conventions": conventions, "scoring_version": SCORING_VERSION}
        return replace(self, info=self.info.model_copy(update=changes))

    def cases(self, rows: Rows) -> Iterator[Case]:
        """Yield what the judges have to decide."""
        return (case for reply in self._replies(rows) for case in cases_in(*reply))

    def trials(self, rows: Rows) -> Iterator[WitnessTrial]:
        """Yield what the witness has to be asked."""
        examinations = (examination_of(*reply) for reply in self._replies(rows))
        return (trial for one in examinations if one for trial in one.trials)

    def scorecards(self, rows: Rows) -> Iterator[Scorecard]:
        for (_, row), reply in zip(rows, self._replies(rows), strict=True):
            yield score_response(*reply, has_cue=row.has_cue)

    def answers(
        self, rows: Rows, cards: Sequence[str]
    ) -> Iterator[tuple[str, Item, Answer | None]]:
        """Yield what metrics are given. A reply whose scorecard says that it is lost has none."""
        keys = self.store.item_keys()
        for (key, row), card in zip(rows, cards, strict=True):
            item, answer = self.items[key.item], None
            if not Scorecard.model_validate_json(card).lost:
                response = self.store.response(row.response_key)
                answer = answer_of(item, response, self.info.rules, self.parser)
            yield reply_key(keys[key.item], row.response_key), item, answer

    def _replies(self, rows: Rows) -> Iterator[tuple[Item, Response, ScoringOptions]]:
        targets, judges = BaselineCache(), self.info.judges
        options = {
            (arm.model, arm.condition): ScoringOptions(
                rules=self.info.rules,
                panel=partial(verdicts_on, judges=judges, store=self.store) if judges else None,
                examiner=self.examiner,
                scorer=self.protocol.scorer,
                parser=self.parser,
                evidence=self.protocol.asks_evidence,
                boxes=self.protocol.asks_boxes and condition_named(arm.condition).shows_pictures,
                other_convention=arm.model in self.info.box_conventions,
                groundable=condition_named(arm.condition).groundable,
                imported=arm.setup is None,
                targets=targets,
            )
            for arm in self.info.arms
        }
        for key, row in rows:
            response = self.store.response(row.response_key)
            yield self.items[key.item], response, options[key.model, key.condition]


def _scorecards(scorer: RunScorer, rows: Rows) -> list[str]:
    """Return each row's scorecard as JSON, which is far quicker to send between processes."""
    info = scorer.info
    # A user's code may not survive the trip to another process.
    own_code = info.own_protocol or info.own_benchmark
    processes = 1 if own_code else process_count(None, len(rows) // ROWS_PER_JOB)
    folder = Path(scorer.store.folder or "").resolve()
    starts = range(0, len(rows), ROWS_PER_JOB)
    jobs = [(info, scorer.protocol, folder, rows[at : at + ROWS_PER_JOB]) for at in starts]
    return [card for part in map_in_processes(_score_part, jobs, processes) for card in part]


def _score_part(info: RunInfo, protocol: Protocol, folder: Path, rows: Rows) -> list[str]:
    with open_store(folder) as store, collector_paused():
        scorer = RunScorer.of(info, protocol, store, {key.item for key, _ in rows})
        return [card.model_dump_json() for card in scorer.scorecards(rows)]
