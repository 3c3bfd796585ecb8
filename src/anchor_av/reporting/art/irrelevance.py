"""Irrelevant replies, by kind and by who labelled them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from anchor_av.core.art import Irrelevance
from anchor_av.reporting.art.common import label_of
from anchor_av.reporting.results import Entrant
from anchor_av.reporting.tables import Cell, Table
from anchor_av.scoring.relevance import RULE

_NO_VERDICT = "no verdict"
_MEANINGS = {
    "no audio": "notices no speech or sound",
    "transcription": "repeats what is said",
    "speaker": "identifies or describes the speaker",
    "no question": "does not recognise the question",
    "random": "about something else",
    "speculation": "guesses, and settles on nothing",
    "language": "in another language",
    "wording": "a Yes or No, but not that word alone",
    "unsorted": "fits no other kind, or no rule",
}
_NOTE = (
    "Counts of replies. The paper's kinds were assigned by people; these are by a judge model or, "
    "where no judge was asked, by rules that look for set phrases. Each judge labels the same "
    "replies, so judges' rows do not add up."
)


def irrelevance_tables(entrants: Sequence[Entrant], name: str, title: str) -> Iterator[Table]:
    counts: dict[tuple[str, str], Counter[str]] = {}
    for entrant in entrants:
        verdicts = (verdict for row in entrant.rows for verdict in row.card.verdicts)
        for verdict in sorted(verdicts, key=lambda verdict: verdict.judge):
            if verdict.irrelevance or verdict.facet == "kind":
                labeller = RULE if verdict.judge == RULE else f"model: {verdict.judge}"
                own = counts.setdefault((label_of(entrant), labeller), Counter())
                own[verdict.irrelevance or _NO_VERDICT] += 1
    if not counts:
        return
    kinds = [k for k in (*get_args(Irrelevance), _NO_VERDICT) if any(c[k] for c in counts.values())]
    rows: list[list[Cell]] = [
        [*labels, own.total(), *(own[kind] for kind in kinds)] for labels, own in counts.items()
    ]
    meanings = " ".join(f"{k.capitalize()}: {_MEANINGS[k]}." for k in kinds if k in _MEANINGS)
    columns = ["Model", "Labelled by", "Irrelevant", *(kind.capitalize() for kind in kinds)]
    yield Table(name, title, columns, rows, 2, [_NOTE, *filter(None, [meanings])])
