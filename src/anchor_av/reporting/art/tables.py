"""ART's tables, for the runs that were made by one of its protocols."""

from collections.abc import Iterator, Sequence

from anchor_av.core.protocol import Marking
from anchor_av.protocols.registry import find_protocol
from anchor_av.reporting.art.accuracy import lenient_tables, strict_table, task_tables
from anchor_av.reporting.art.chance import chance_table, spread_tables
from anchor_av.reporting.art.descriptive import agreement_tables, bias_tables, rates_table
from anchor_av.reporting.art.irrelevance import irrelevance_tables
from anchor_av.reporting.results import Entrant, Results
from anchor_av.reporting.tables import Table


def art_tables(results: Results) -> list[Table]:
    return [*_yes_no(_marked(results, "yes-no")), *_descriptive(_marked(results, "descriptive"))]


def _marked(results: Results, marking: Marking) -> list[Entrant]:
    return [e for e in results.entrants if find_protocol(e.info.protocol).marking == marking]


def _yes_no(entrants: Sequence[Entrant]) -> Iterator[Table]:
    if not entrants:
        return
    yield strict_table(entrants)
    yield from task_tables(entrants, "art-tasks", "ART: Yes/No absolute accuracy by task")
    yield from lenient_tables(entrants)
    yield chance_table(entrants)
    yield from spread_tables(entrants)
    yield from irrelevance_tables(entrants, "art-irrelevant", "ART: irrelevant Yes/No replies")


def _descriptive(entrants: Sequence[Entrant]) -> Iterator[Table]:
    if not entrants:
        return
    yield rates_table(entrants)
    judged = [entrant for entrant in entrants if entrant.info.judges]
    yield from task_tables(judged, "art-descriptive-tasks", "ART: descriptive accuracy by task")
    yield from agreement_tables(judged)
    yield from bias_tables(judged)
    title = "ART: irrelevant descriptive replies"
    yield from irrelevance_tables(judged, "art-descriptive-irrelevant", title)
