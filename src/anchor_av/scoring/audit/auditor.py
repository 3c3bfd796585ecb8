"""Auditing saved replies, through the same runner that asked for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from anchor_av.core.audits import Audit, AuditTerms, AuditVerdict, Trial, decide
from anchor_av.core.errors import MediaError
from anchor_av.core.settings import Rules
from anchor_av.core.traces.parser import parse_trace
from anchor_av.models.base import Model
from anchor_av.running.asking import Asker
from anchor_av.running.planning import Task
from anchor_av.running.progress import progress
from anchor_av.running.store import Store
from anchor_av.scoring.audit.design import Design, design_trials
from anchor_av.scoring.audit.footprints import footprint_of
from anchor_av.scoring.audit.outcomes import answer_in, case_for, outcome_of
from anchor_av.scoring.cases import Case
from anchor_av.scoring.evidence import cited_in
from anchor_av.scoring.panel import convene, verdicts_on


@dataclass(frozen=True)
class _Subject:
    task: Task
    answer: str
    design: Design


@dataclass(frozen=True)
class Auditor:
    asker: Asker
    judges: Sequence[Model]
    store: Store
    rules: Rules
    terms: AuditTerms

    def audit(self, tasks: Sequence[Task]) -> None:
        """Audit the delivered reply of each task. Trials that were bought before cost nothing."""
        audits: dict[str, Audit] = {}
        subjects = []
        with progress("Placing masks", len(tasks)) as advance:
            for task in tasks:
                model = self.asker.models[task.model]
                prepared = _prepare(task, model, self.store, self.rules, self.terms)
                if isinstance(prepared, Audit):
                    audits[task.recipe] = prepared
                else:
                    subjects.append(prepared)
                advance()
        self.asker.ask_all([trial for subject in subjects for _, trial in subject.design.trials])
        convene(self.judges, self._cases(subjects), self.asker.prompts, self.asker.caller)
        self.store.add_audits(audits | {s.task.recipe: self._conclude(s) for s in subjects})

    def _cases(self, subjects: Sequence[_Subject]) -> Iterator[Case]:
        for subject in subjects:
            for _, trial in subject.design.trials:
                reply = self.store.response(trial.recipe).reply
                if case := case_for(trial.item, subject.answer, reply):
                    yield case

    def _conclude(self, subject: _Subject) -> Audit:
        panel = partial(verdicts_on, judges=[judge.name for judge in self.judges], store=self.store)
        trials = []
        for kind, task in subject.design.trials:
            reply = self.store.response(task.recipe).reply
            outcome, answer = outcome_of(task.item, subject.answer, reply, panel)
            trials.append(Trial(kind=kind, recipe=task.recipe, outcome=outcome, answer=answer))
        return decide(trials, subject.design.too_wide, self.terms)


def planned_trials(
    tasks: Sequence[Task], model: Model, store: Store, rules: Rules, terms: AuditTerms
) -> Iterator[Task]:
    """What auditing these tasks of one model would ask. Frames are decoded to place controls."""
    with progress("Placing masks", len(tasks)) as advance:
        for task in tasks:
            if isinstance(prepared := _prepare(task, model, store, rules, terms), _Subject):
                yield from (trial for _, trial in prepared.design.trials)
            advance()


def _prepare(
    task: Task, model: Model, store: Store, rules: Rules, terms: AuditTerms
) -> _Subject | Audit:
    def untested(verdict: AuditVerdict | None, reason: str) -> Audit:
        return Audit(verdict=verdict, reason=reason, terms=terms)

    response = store.response(task.recipe)
    answer, shown = answer_in(task.item, response.reply), response.shown
    if answer is None or shown is None:
        return untested("inconclusive", "The reply gives no answer to test.")
    if task.item.question_in_media:
        return untested("inconclusive", "Masks would silence the spoken question too.")
    cited = footprint_of(cited_in(parse_trace(response.reply.text), shown, rules), shown)
    noisy = not model.profile.deterministic
    try:
        design = design_trials(
            task, shown, cited, repeats=terms.repeats, seed=terms.seed, noisy=noisy
        )
    except MediaError as error:
        return untested(None, str(error))
    return _Subject(task, answer, design)
