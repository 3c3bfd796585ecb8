"""The panel of judges: getting verdicts, and finding those already given."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from anchor_av.core.digests import digest
from anchor_av.core.forms import Form, Lead
from anchor_av.core.requests import Reply, Request
from anchor_av.core.results import Verdict
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Store
from anchor_av.scoring.cases import Case
from anchor_av.scoring.verdicts import read_verdict, verdict_form


def convene(
    judges: Sequence[Model],
    cases: Iterable[Case],
    prompts: Prompts,
    caller: Caller,
    rubrics: str = "",
) -> None:
    """Have every judge decide every case. Verdicts that were bought before cost nothing.

    `rubrics` is the key of the cases' templates, if they are not the usual ones.
    """
    bases = {judge: _basis(judge, prompts, rubrics) for judge in judges}

    def decide(job: tuple[Model, Case]) -> None:
        judge, case = job
        caller.store.add_verdict(digest(case), _decide(judge, case, prompts, caller), bases[judge])

    jobs = undecided(judges, cases, prompts, caller.store, rubrics)
    caller.run("Judging with", [(job[0], job) for job in jobs], decide)


def undecided(
    judges: Sequence[Model],
    cases: Iterable[Case],
    prompts: Prompts,
    store: Store,
    rubrics: str = "",
) -> list[tuple[Model, Case]]:
    decided = {j: store.decided(j.name, _basis(j, prompts, rubrics)) for j in judges}
    subjects = {case: digest(case) for case in dict.fromkeys(cases)}
    return [
        (judge, case)
        for case, subject in subjects.items()
        for judge in judges
        if subject not in decided[judge]
    ]


def _basis(judge: Model, prompts: Prompts, rubrics: str) -> str:
    return digest(judge.profile.identity, judge.config.reasons, rubrics or prompts.judging_key())


def verdicts_on(case: Case, judges: Sequence[str], store: Store) -> list[Verdict]:
    """One verdict for each judge, whether or not it gave one."""
    subject = digest(case)
    return [
        store.find_verdict(judge, subject)
        or Verdict(
            judge=judge,
            facet=case.matter,
            value=None,
            reason=f"Not judged yet: score the run with --judge {judge}",
        )
        for judge in judges
    ]


def request_about(judge: Model, case: Case, prompts: Prompts) -> Request:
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


def _decide(judge: Model, case: Case, prompts: Prompts, caller: Caller) -> Verdict:
    def readable(reply: Reply) -> bool:
        return read_verdict(judge.name, case.matter, reply).value is not None

    reply = caller.call(judge, request_about(judge, case, prompts), usable=readable)
    return read_verdict(judge.name, case.matter, reply)
