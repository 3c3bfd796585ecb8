"""Scoring the saved replies of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import joblib

from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Response, RunInfo
from anchor_av.core.settings import Rules
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Planned, RowKey, Store, open_store
from anchor_av.scoring.panel import convene, verdicts_on
from anchor_av.scoring.scorecards import Terms, Yardsticks, cases_in, score_response

# With fewer rows than this to score, a process takes longer to start than it saves.
ROWS_PER_PROCESS = 10_000

Rows = Sequence[tuple[RowKey, Planned]]


def score_run(
    protocol: Protocol,
    judges: Sequence[Model],
    *,
    rules: Rules | None,
    prompts: Prompts,
    caller: Caller,
) -> None:
    """`judges` become the run's panel. With none, no judge is called and saved verdicts stand."""
    store = caller.store
    marking = _Marking(_with_panel(store.info(), judges, rules, prompts), protocol)
    rows = list(store.rows().items())
    if judges:
        cases = (case for reply in marking.replies(store, rows) for case in cases_in(*reply))
        convene(judges, cases, prompts, caller)
    # Workers outlive a call, and may have been started in another working folder.
    folder = Path(store.folder or "").resolve()
    processes = max(1, min(joblib.cpu_count(), len(rows) // ROWS_PER_PROCESS))
    edges = [len(rows) * part // processes for part in range(processes + 1)]
    parts = joblib.Parallel(processes)(
        joblib.delayed(marking.scorecards)(folder, rows[start:end])
        for start, end in pairwise(edges)
    )
    cards = (card for part in parts for card in part)
    store.set_scores(marking.info, zip((key for key, _ in rows), cards, strict=True))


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
class _Marking:
    """All that another process needs to score some of a run's rows."""

    info: RunInfo
    protocol: Protocol

    def scorecards(self, folder: Path, rows: Rows) -> list[str]:
        """As JSON, which is what is stored, and far quicker than records to send back."""
        with open_store(folder) as store, collector_paused():
            return [
                score_response(*reply, has_cue=row.has_cue).model_dump_json()
                for (_, row), reply in zip(rows, self.replies(store, rows), strict=True)
            ]

    def replies(self, store: Store, rows: Rows) -> Iterator[tuple[Item, Response, Terms]]:
        items, yardsticks, judges = store.items(), Yardsticks(), self.info.judges
        terms = {
            (arm.model, arm.condition): Terms(
                rules=self.info.rules,
                panel=partial(verdicts_on, judges=judges, store=store) if judges else None,
                marking=self.protocol.marking,
                evidence=self.protocol.asks_evidence,
                boxes=self.protocol.asks_boxes and CONDITIONS[arm.condition].shows_pictures,
                groundable=CONDITIONS[arm.condition].groundable,
                imported=arm.setup is None,
                yardsticks=yardsticks,
            )
            for arm in self.info.arms
        }
        for key, row in rows:
            yield items[key.item], store.response(row.recipe), terms[key.model, key.condition]
