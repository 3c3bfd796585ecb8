"""Scoring the saved replies of a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import joblib

from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import SCORING_VERSION, Response, RunInfo, Scorecard
from anchor_av.core.settings import Rules
from anchor_av.media.reader import MediaReader
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Planned, RowKey, Store, open_store
from anchor_av.scoring.grounding import better_convention, has_boxes
from anchor_av.scoring.judges.cases import Case
from anchor_av.scoring.judges.panel import decide_cases, verdicts_on
from anchor_av.scoring.scorecards import (
    BaselineCache,
    ScoringOptions,
    cases_in,
    examination_of,
    score_response,
)
from anchor_av.scoring.witness.asking import ask_witness, witness_of
from anchor_av.scoring.witness.testimony import Examiner, WitnessTrial

# With fewer rows than this to score, a process takes longer to start than it saves.
ROWS_PER_PROCESS = 10_000

Rows = Sequence[tuple[RowKey, Planned]]


def score_run(
    protocol: Protocol,
    judges: Sequence[Model],
    witness: Model | None,
    rules: Rules | None,
    prompts: Prompts,
    caller: Caller,
    footage: MediaReader,
) -> None:
    """`judges` and `witness` become the run's. Without them, what the earlier ones said stands."""
    store = caller.store
    info = with_scorers(store.info(), protocol, judges, witness, rules, prompts)
    rows = list(store.rows().items())
    scorer = RunScorer(info, protocol, store, store.items(), store.digests()).fitted(rows)
    if judges:
        decide_cases(judges, scorer.cases(rows), prompts, caller)
    if witness and scorer.examiner:
        trials, record = list(scorer.trials(rows)), scorer.examiner.witness
        ask_witness(witness, record, trials, prompts=prompts, caller=caller, footage=footage)
        decide_cases([witness], scorer.examiner.cases(trials), prompts, caller)
    # Workers outlive a call, and may have been started in another working folder.
    folder = Path(store.folder or "").resolve()
    processes = max(1, min(joblib.cpu_count(), len(rows) // ROWS_PER_PROCESS))
    edges = [len(rows) * part // processes for part in range(processes + 1)]
    parts = joblib.Parallel(processes)(
        joblib.delayed(_scorecards)(scorer.info, protocol, folder, rows[start:end])
        for start, end in pairwise(edges)
    )
    cards = (card for part in parts for card in part)
    store.set_scores(scorer.info, zip((key for key, _ in rows), cards, strict=True))


def current_scores(
    store: Store, protocol: Protocol
) -> tuple[RunInfo, Iterator[tuple[RowKey, str, Scorecard]]]:
    """A run's scorecards. Those of an older release are made again, with no call and no write."""
    info = store.info()
    if info.scoring_version == SCORING_VERSION:
        return info, store.scorecards()
    rows = list(store.rows().items())
    scorer = RunScorer(info, protocol, store, store.items(), store.digests()).fitted(rows)
    cards = zip(rows, scorer.scorecards(rows), strict=True)
    return scorer.info, ((key, row.recipe, card) for (key, row), card in cards)


def with_scorers(
    info: RunInfo,
    protocol: Protocol,
    judges: Sequence[Model],
    witness: Model | None,
    rules: Rules | None,
    prompts: Prompts,
) -> RunInfo:
    """The run's record, with the judges, witness and rules that a command names."""
    if witness:
        info = info.model_copy(update={"witness": witness_of(witness, protocol, prompts)})
    return _with_panel(info, judges, rules, prompts)


def _with_panel(
    info: RunInfo, judges: Sequence[Model], rules: Rules | None, prompts: Prompts
) -> RunInfo:
    info = info.model_copy(update={"rules": rules or info.rules})
    if not judges:
        if info.judges:
            log.info(
                "No judge was named, so the saved verdicts of %s stand.", ", ".join(info.judges)
            )
        return info
    identities = sorted(digest(judge.profile.identity) for judge in judges)
    changes = {
        "judges": tuple(judge.name for judge in judges),
        "families": info.families | {judge.name: judge.family for judge in judges},
        "panel": digest(identities, prompts.judging_key()),
        "replaced_rubrics": prompts.replaced_rubrics,
    }
    return info.model_copy(update=changes)


@dataclass(frozen=True)
class RunScorer:
    """Reads the replies of a run from its store, and says what they need and what they score."""

    info: RunInfo
    protocol: Protocol
    store: Store
    items: Mapping[str, Item]
    # The key of each item's media, where it is known.
    digests: Mapping[str, str]

    @property
    def examiner(self) -> Examiner | None:
        witness = self.info.witness
        return Examiner(witness, self.info.rules, self.store, self.digests) if witness else None

    def fitted(self, rows: Rows) -> "RunScorer":
        """This scorer, once it knows which models write boxes otherwise than was declared."""
        boxed = {name for name, item in self.items.items() if has_boxes(item)}
        recipes: dict[str, dict[tuple[str, str], None]] = {}
        for key, row in rows if self.protocol.asks_boxes else ():
            if key.item in boxed and condition_named(key.condition).groundable:
                recipes.setdefault(key.model, {})[key.item, row.recipe] = None
        conventions = {}
        for model, own in recipes.items():
            replies = ((self.items[name], self.store.response(recipe)) for name, recipe in own)
            if convention := better_convention(replies, self.info.rules):
                conventions[model] = convention
        changes = {"box_conventions": conventions, "scoring_version": SCORING_VERSION}
        return replace(self, info=self.info.model_copy(update=changes))

    def cases(self, rows: Rows) -> Iterator[Case]:
        """What the judges have to decide."""
        return (case for reply in self._replies(rows) for case in cases_in(*reply))

    def trials(self, rows: Rows) -> Iterator[WitnessTrial]:
        """What the witness has to be asked."""
        examinations = (examination_of(*reply) for reply in self._replies(rows))
        return (trial for one in examinations if one for trial in one.trials)

    def scorecards(self, rows: Rows) -> Iterator[Scorecard]:
        for (_, row), reply in zip(rows, self._replies(rows), strict=True):
            yield score_response(*reply, has_cue=row.has_cue)

    def _replies(self, rows: Rows) -> Iterator[tuple[Item, Response, ScoringOptions]]:
        targets, judges = BaselineCache(), self.info.judges
        terms = {
            (arm.model, arm.condition): ScoringOptions(
                rules=self.info.rules,
                panel=partial(verdicts_on, judges=judges, store=self.store) if judges else None,
                examiner=self.examiner,
                marking=self.protocol.marking,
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
            response = self.store.response(row.recipe)
            yield self.items[key.item], response, terms[key.model, key.condition]


def _scorecards(info: RunInfo, protocol: Protocol, folder: Path, rows: Rows) -> list[str]:
    """Score rows in a worker. JSON is what is stored, and far quicker than records to send back."""
    with open_store(folder) as store, collector_paused():
        scorer = RunScorer(info, protocol, store, store.items(), store.digests())
        return [card.model_dump_json() for card in scorer.scorecards(rows)]
