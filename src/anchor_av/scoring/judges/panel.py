"""The panel of judges: trying them, getting verdicts, and finding those already given."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache

from anchor_av.core.digests import digest
from anchor_av.core.requests import Form, Lead, Reply, Request
from anchor_av.core.results import Case, Verdict
from anchor_av.models.base import CallError, Model
from anchor_av.running.calls import Caller
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Store
from anchor_av.scoring.judges import entailment, trials
from anchor_av.scoring.judges.trials import JudgeProbe, Probes, bundled_probes
from anchor_av.scoring.judges.verdicts import read_verdict, verdict_form

# A hosted judge is tried before its verdicts in one folder reach this number.
LARGE_PURCHASE = 300


@dataclass(frozen=True)
class Rubrics:
    """The templates that cases are put to judges with, and the probes that judges are tried on."""

    # None for the usual ones.
    templates: tuple[str, ...] | None = None
    probes: Probes = bundled_probes


USUAL = Rubrics()


def decide_cases(
    judges: Sequence[Model],
    cases: Iterable[Case],
    prompts: Prompts,
    caller: Caller,
    rubrics: Rubrics = USUAL,
) -> None:
    """Try the judges where that is due, and have each decide every case that it may.

    Verdicts that were bought before cost nothing, and nor does a trial that has ended.
    """
    counts = dict.fromkeys(cases, 1)
    dockets = [_Docket(judge, counts, prompts, caller.store, rubrics) for judge in judges]
    _hear("Trying", [(d, case) for d in dockets for case in d.trial_cases()], caller, on_trial=True)
    for docket in dockets:
        docket.record_standings()
    _hear("Judging with", [(d, case) for d in dockets for case in d.cases(hopeful=False)], caller)


def collect_verdicts(
    judges: Sequence[Model], cases: Iterable[Case], prompts: Prompts, caller: Caller
) -> dict[str, dict[Case, Verdict]]:
    """Return each judge's own verdict on each case that it can read, with no trial and none
    withheld.
    """
    counts = dict.fromkeys(cases, 1)
    dockets = [_Docket(judge, counts, prompts, caller.store, USUAL) for judge in judges]
    jobs = [(d, case) for d in dockets for case in d.undecided if not inability(d.judge, case)]
    _hear("Judging with", jobs, caller)
    return {docket.judge.name: docket.stored(counts) for docket in dockets}


def planned_verdicts(
    judges: Sequence[Model],
    cases: Iterable[Case],
    guessed: Mapping[Case, int],
    prompts: Prompts,
    store: Store,
    rubrics: Rubrics = USUAL,
) -> Iterator[tuple[Model, str, Case, int]]:
    """Yield what `decide_cases` would buy if every trial were passed: judge, purpose, case and how
    often.

    `guessed` holds cases that stand for those of replies still to come, with their numbers.
    """
    real = dict.fromkeys(cases, 1)
    for judge in judges:
        docket = _Docket(judge, real, prompts, store, rubrics, guessed)
        yield from ((judge, "trial", case, 1) for case in docket.trial_cases())
        for case in docket.cases(hopeful=True):
            yield judge, "verdicts", case, docket.undecided[case]


def verdicts_on(case: Case, judges: Sequence[str], store: Store) -> list[Verdict]:
    """Return one verdict for each judge, whether or not it gave one.

    A withheld one has no value.
    """
    subject = digest(case)
    return [_counted(judge, case, subject, store) for judge in judges]


def inability(judge: Model, case: Case) -> str | None:
    """Return why a judge cannot be asked this kind of question at all."""
    return entailment.inability(case) if judge.profile.entails else None


def request_about(judge: Model, case: Case, prompts: Prompts) -> Request:
    # An entailment judge gets parts of this request, as many as it takes to decide.
    if judge.profile.entails:
        return Request((case.reference, case.reply))
    local = judge.profile.fills_forms
    question, opening = case.templates
    prompt = prompts.render(question, local=local, **asdict(case))
    form: Form = ()
    if local:
        lead = prompts.render_blocks(opening, **asdict(case)).get(case.matter)
        form = (
            Lead(f"{lead}\n" if lead else ""),
            *verdict_form(case.matter, reason=judge.config.reasons),
        )
    return Request((prompt,), form)


class _Docket:
    """What one judge has yet to decide, and the trials that it must pass first."""

    def __init__(
        self,
        judge: Model,
        cases: Mapping[Case, int],
        prompts: Prompts,
        store: Store,
        rubrics: Rubrics,
        guessed: Mapping[Case, int] | None = None,
    ) -> None:
        self.judge, self.prompts, self._store = judge, prompts, store
        self._basis = _basis(judge, prompts, rubrics)
        self._decided = store.decided(judge.name, self._basis)
        self.undecided = Counter({c: n for c, n in cases.items() if digest(c) not in self._decided})
        self.undecided.update(guessed or {})
        # One case for each question that the judge is asked.
        self._questions = {case.templates[0]: case for case in (*cases, *self.undecided)}
        self._rubrics = rubrics
        self._given: dict[Case, Verdict] = {}

    def trial_cases(self) -> list[Case]:
        """Return those of unfinished trials, item by item, so that a failing judge
        shows it early.
        """
        if not self._is_due():
            return []
        wanted: dict[Case, None] = {}
        for question in self._questions.values():
            cases = [case for probe in self._probes(question) for case in probe.cases]
            self._given |= self.stored(case for case in cases if digest(case) in self._decided)
            if (standing := self._standing(question)) and standing.value is None:
                wanted |= {case: None for case in cases if case not in self._given}
        return sorted(wanted, key=lambda case: case.question)

    def record_standings(self) -> None:
        for name, question in self._questions.items() if self._is_due() else ():
            if standing := self._standing(question):
                self._store.add_verdict(_trial_subject(name), standing, self._basis)

    def cases(self, *, hopeful: bool) -> list[Case]:
        """Return the undecided ones that it may decide.

        If `hopeful`, an unfinished trial is no bar.
        """
        barring = (0,) if hopeful else (0, None)
        barred = {
            name
            for name, question in self._questions.items()
            if self._is_due() and (found := self._standing(question)) and found.value in barring
        }
        return [case for case in self.undecided if case.templates[0] not in barred]

    def stored(self, cases: Iterable[Case]) -> dict[Case, Verdict]:
        found = ((case, self._store.find_verdict(self.judge.name, digest(case))) for case in cases)
        return {case: verdict for case, verdict in found if verdict}

    def decide(self, case: Case, caller: Caller, *, on_trial: bool) -> None:
        # A local judge's verdicts take seconds each, and none can mend a trial that is failed.
        if on_trial and self.judge.profile.local:
            standing = self._standing(case)
            if standing and standing.value == 0:
                return
        verdict = _decide(self.judge, case, self.prompts, caller)
        self._store.add_verdict(digest(case), verdict, self._basis)
        if on_trial:
            self._given[case] = verdict

    def _is_due(self) -> bool:
        # One that has a standing is always due, since its settings may have changed.
        coming = self.undecided.total()
        return (
            self.judge.profile.local
            or (coming > 0 and len(self._decided) + coming >= LARGE_PURCHASE)
            or any(
                self._store.find_verdict(self.judge.name, _trial_subject(n))
                for n in self._questions
            )
        )

    def _probes(self, question: Case) -> list[JudgeProbe]:
        local = self.judge.profile.local
        return [probe for probe in self._rubrics.probes(question) if local or not probe.subtle]

    def _standing(self, question: Case) -> Verdict | None:
        """Return None for a question that has no trial."""
        name, matter = self.judge.name, question.matter
        if reason := inability(self.judge, question):
            return trials.failed(name, matter, reason)
        if not (probes := self._probes(question)):
            return None
        if not self.judge.config.trial:
            return Verdict(judge=name, facet=matter, value=1, vetting="waived")
        return trials.standing(name, matter, probes, self._given.copy())


def _hear(
    verb: str, jobs: Sequence[tuple[_Docket, Case]], caller: Caller, *, on_trial: bool = False
) -> None:
    caller.run(
        verb,
        [(job[0].judge, job) for job in jobs],
        lambda job: job[0].decide(job[1], caller, on_trial=on_trial),
    )


def _basis(judge: Model, prompts: Prompts, rubrics: Rubrics) -> str:
    if judge.profile.entails:
        return digest(judge.profile.identity, entailment.VERSION)
    key = prompts.key(rubrics.templates) if rubrics.templates else prompts.judging_key()
    return digest(judge.profile.identity, judge.config.reasons, key)


@cache
def _trial_subject(template: str) -> str:
    return digest("trial", template)


def _counted(judge: str, case: Case, subject: str, store: Store) -> Verdict:
    standing = store.find_verdict(judge, _trial_subject(case.templates[0]))
    if standing and standing.value == 0:
        return trials.withheld(judge, case.matter, standing.reason)
    verdict = store.find_verdict(judge, subject)
    if standing and standing.value is None:
        # What a hosted judge decided before its trial fell due still counts.
        return verdict if verdict and verdict.probabilities is None else standing
    if verdict is None:
        reason = f"Not judged yet: score the run with --judge {judge}"
        return Verdict(judge=judge, facet=case.matter, value=None, reason=reason)
    if standing:
        return verdict.model_copy(update={"vetting": verdict.vetting or standing.vetting})
    return trials.unless_untried(verdict)


def _decide(judge: Model, case: Case, prompts: Prompts, caller: Caller) -> Verdict:
    if judge.profile.entails:
        return _decide_by_entailment(judge, case, caller)

    def readable(reply: Reply) -> bool:
        return read_verdict(judge.name, case.matter, reply).value is not None

    reply = caller.call(judge, request_about(judge, case, prompts), usable=readable)
    return read_verdict(judge.name, case.matter, reply)


def _decide_by_entailment(judge: Model, case: Case, caller: Caller) -> Verdict:
    def classify(premise: str, hypothesis: str) -> Mapping[str, float]:
        reply = caller.call(judge, Request((premise, hypothesis)))
        if reply.probabilities is None:
            raise CallError(reply.reason)
        return reply.probabilities

    try:
        value, reason = entailment.judge_by_entailment(case, classify)
    except CallError as error:
        return Verdict(judge=judge.name, facet=case.matter, value=None, reason=str(error))
    if value is None:
        return trials.withheld(judge.name, case.matter, reason)
    return Verdict(judge=judge.name, facet=case.matter, value=value, reason=reason)
