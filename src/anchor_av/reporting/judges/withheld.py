"""What a report says of its judges' trials: whose verdicts are withheld, and why."""

from collections.abc import Iterable, Iterator

from anchor_av.core.results import Verdict
from anchor_av.reporting.metrics import METRICS
from anchor_av.reporting.results import Results


def withheld_notes(results: Results) -> list[str]:
    """One sentence for each judge and reason, to stand under a table of judged figures."""
    facets: dict[tuple[str, str], dict[str, None]] = {}
    for verdict in _verdicts(results):
        if verdict.vetting == "withheld":
            facets.setdefault((verdict.judge, verdict.reason), {})[_title(verdict)] = None
    return [
        f"Withheld from {judge}: {', '.join(titles)}. {reason}"
        for (judge, reason), titles in facets.items()
    ]


def trial_notices(verdicts: Iterable[Verdict]) -> list[str]:
    return [
        f"The trial of {judge} was turned off, so nothing shows that it can tell a fault."
        for judge in dict.fromkeys(v.judge for v in verdicts if v.vetting == "waived")
    ]


def judge_notices(results: Results) -> list[str]:
    return [*withheld_notes(results), *trial_notices(_verdicts(results))]


def _verdicts(results: Results) -> Iterator[Verdict]:
    return (v for e in results.entrants for row in e.all_rows for v in row.card.verdicts)


def _title(verdict: Verdict) -> str:
    if verdict.facet == "correct":
        return "Correct for open answers"
    return METRICS[verdict.facet].title if verdict.facet in METRICS else "kinds of irrelevance"
