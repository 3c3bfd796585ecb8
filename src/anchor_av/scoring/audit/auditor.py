"""Auditing saved replies in rounds, through the same runner that asked for them."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from anchor_av.core.audits import Audit, AuditTerms, AuditVerdict, Trial, TrialKind
from anchor_av.core.errors import MediaError
from anchor_av.core.settings import Rules
from anchor_av.core.traces.parser import parse_trace
from anchor_av.models.base import Model
from anchor_av.running.asking import Asker, unanswered
from anchor_av.running.planning import Task
from anchor_av.running.progress import progress
from anchor_av.running.store import Store
from anchor_av.scoring.audit.deciding import MOST_TRIALS, decide, next_round, usual_trials
from anchor_av.scoring.audit.design import Design, design_trials
from anchor_av.scoring.audit.footprints import footprint_of
from anchor_av.scoring.audit.outcomes import answer_in, case_for, outcome_of
from anchor_av.scoring.cases import Case
from anchor_av.scoring.evidence import cited_in
from anchor_av.scoring.panel import convene, verdicts_on

# Stored trials of one kind that are taken over. More would leave no room for other kinds.
_MOST_REUSED = 10
# For the most that a reply can cost: a new control may need a new transcript, and blind is cheap.
_DEAREST_FIRST: tuple[TrialKind, ...] = (
    "control hidden",
    "repeat",
    "cited hidden",
    "cited kept",
    "blind",
)


class _ReplyAudit:
    """The audit of one reply while it is under way. `round` has the trials to ask next.

    Each round follows from the stored replies to those before it, so a second command retraces
    the first without buying anything.
    """

    def __init__(
        self, design: Design, answer: str, terms: AuditTerms, opening: Counter[TrialKind]
    ) -> None:
        self.design = design
        self._answer = answer
        self._terms = terms
        self._options = len(design.task.item.options)
        self._places = {
            kind: tuple(draw.options.index(answer) if draw.options else 0 for draw in draws)
            for kind, draws in design.draws.items()
        }
        self._trials: list[Trial] = []
        self.round = self._next(opening)

    def cases(self, store: Store) -> Iterator[Case]:
        for _, task in self.round:
            if case := case_for(task.item, self._answer, store.response(task.recipe).reply):
                yield case

    def advance(self, store: Store) -> bool:
        """Read this round's replies, and choose the next. False if a judge's verdict is missing."""
        panel = partial(verdicts_on, judges=self._terms.judges, store=store)
        judged = True
        for kind, task in self.round:
            reply = store.response(task.recipe).reply
            outcome, answer = outcome_of(task.item, self._answer, reply, panel)
            place = self._places[kind][self._asked()[kind]]
            self._trials.append(
                Trial(kind=kind, recipe=task.recipe, outcome=outcome, answer=answer, place=place)
            )
            judged &= outcome != "failed" or reply.status != "answered"
        self.round = []
        # More answers that no judge compares would be money lost.
        if judged and self._terms.repeats is None:
            self.round = self._next(next_round(self._trials, *self._question()))
        return judged

    def conclude(self) -> Audit:
        return decide(self._trials, self.design.too_wide, self._terms, self._options)

    def still_to_ask(self) -> tuple[list[Task], list[Task]]:
        """Return the trials that are likely to be asked from here on, and the dearest that can."""
        likely = Counter(kind for kind, _ in self.round)
        most, asked = likely.copy(), self._asked()
        if self._terms.repeats is None:
            owed = 0.0
            for kind, mean in usual_trials(*self._question()).items():
                # What rounding takes from one kind goes to the next, to keep the sum.
                owed += max(0, mean - asked[kind] - likely[kind])
                likely[kind] += int(owed + 0.5)
                owed -= int(owed + 0.5)
            for kind in _DEAREST_FIRST:
                left = len(self._places.get(kind, ())) - asked[kind] - most[kind]
                most[kind] += max(0, min(left, MOST_TRIALS - asked.total() - most.total()))
        return [task for _, task in self._next(likely)], [task for _, task in self._next(+most)]

    def _question(self) -> tuple[dict[TrialKind, tuple[int, ...]], bool, int, float]:
        return self._places, bool(self.design.too_wide), self._options, self._terms.margin

    def _asked(self) -> Counter[TrialKind]:
        return Counter(trial.kind for trial in self._trials)

    def _next(self, counts: Counter[TrialKind]) -> list[tuple[TrialKind, Task]]:
        asked = self._asked()
        return [
            (kind, self.design.trial(kind, draw))
            for kind, count in counts.items()
            for draw in islice(self.design.draws[kind], asked[kind], asked[kind] + count)
        ]


@dataclass(frozen=True)
class Auditor:
    model: Model
    store: Store
    rules: Rules
    terms: AuditTerms

    def audit(
        self, tasks: Sequence[Task], asker: Asker, judges: Sequence[Model], together: int | None
    ) -> None:
        """Audit the delivered reply of each task. Trials that were bought before cost nothing.

        With `together`, that many replies are taken to their verdicts before the next begin.
        """
        audits, untested = self._prepare(tasks)
        self.store.add_audits(untested)
        step = together or len(audits) or 1
        for first in range(0, len(audits), step):
            group = audits[first : first + step]
            while waiting := [audit for audit in group if audit.round]:
                asker.ask_all([task for audit in waiting for _, task in audit.round])
                cases = (case for audit in waiting for case in audit.cases(self.store))
                convene(judges, cases, asker.prompts, asker.caller)
                for audit in waiting:
                    audit.advance(self.store)
            self.store.add_audits({audit.design.task.recipe: audit.conclude() for audit in group})

    def planned_trials(self, tasks: Sequence[Task]) -> tuple[list[Task], list[Task]]:
        """Return the trials that auditing is likely to ask, and the most. Frames are decoded."""
        statuses = self.store.statuses()
        likely: list[Task] = []
        most: list[Task] = []
        for audit in self._prepare(tasks)[0]:
            judged = True
            while audit.round and not unanswered((task for _, task in audit.round), statuses):
                for planned in (likely, most):
                    planned += (task for _, task in audit.round)
                judged = audit.advance(self.store)
            if audit.round or not judged:
                for planned, more in zip((likely, most), audit.still_to_ask(), strict=True):
                    planned += more
        return likely, most

    def _prepare(self, tasks: Sequence[Task]) -> tuple[list[_ReplyAudit], dict[str, Audit]]:
        """Return the audits to ask for, and by recipe those that end without a trial."""
        stored, audits, untested = self.store.statuses(), [], {}
        with progress("Placing masks", len(tasks)) as advance:
            for task in tasks:
                if isinstance(begun := self._begin(task, stored), Audit):
                    untested[task.recipe] = begun
                else:
                    audits.append(begun)
                advance()
        return audits, untested

    def _begin(self, task: Task, stored: Container[str]) -> _ReplyAudit | Audit:
        def untested(verdict: AuditVerdict | None, reason: str) -> Audit:
            return Audit(verdict=verdict, reason=reason, terms=self.terms)

        response = self.store.response(task.recipe)
        answer, shown = answer_in(task.item, response.reply), response.shown
        if answer is None or shown is None:
            return untested("inconclusive", "The reply gives no answer to test.")
        if task.item.question_in_media:
            return untested("inconclusive", "Masks would silence the spoken question too.")
        cited = cited_in(parse_trace(response.reply.text), shown, self.rules, task.item)
        repeats, noisy = self.terms.repeats, not self.model.profile.deterministic
        try:
            footprint = footprint_of(cited, shown, task.source.path)
            design = design_trials(
                task,
                answer,
                shown,
                footprint,
                count=max(repeats or 0, MOST_TRIALS),
                seed=self.terms.seed,
                noisy=noisy,
            )
        except MediaError as error:
            return untested(None, str(error))
        # What is paid for comes first. A greedy model is local, and nothing of its was paid for.
        most = (repeats or _MOST_REUSED) if noisy else 0
        bought = {kind: list(islice(design.bought(kind, stored), most)) for kind in design.draws}
        design = replace(design, draws={k: bought[k] + own for k, own in design.draws.items()})
        opening = Counter({kind: repeats or max(1, len(own)) for kind, own in bought.items()})
        return _ReplyAudit(design, answer, self.terms, opening)
