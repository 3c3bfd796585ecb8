"""How a driving run's calls came out, and how its models were asked."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from anchor_av.core.intervals import Observation, estimate
from anchor_av.core.requests import Status
from anchor_av.driving.records import STYLE_FILE
from anchor_av.driving.reporting.cells import figures
from anchor_av.driving.reporting.notices import notices
from anchor_av.driving.reporting.results import Entrant, Results
from anchor_av.driving.reporting.score_tables import score_tables
from anchor_av.reporting.metrics import Unit
from anchor_av.reporting.money import bill_tables
from anchor_av.reporting.outcomes import reason_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Cell, Table

_COSTS: dict[str, Unit] = {"output_tokens": "count", "latency_seconds": "ratio"}


def build_report(results: Results) -> Report:
    failures = list(_failures(results))
    bills = [
        (bill.model if len(results.runs) == 1 else f"{bill.model} ({name})", bill)
        for name, run in results.runs.items()
        for bill in run.store.ledger.bills()
    ]
    tables = [
        *score_tables(results),
        _outcomes(results),
        *reason_tables(failures, "frame"),
        *bill_tables(bills),
        _setup(results),
    ]
    complete = not (failures or any(entrant.info.set_aside for entrant in results.entrants))
    return Report({table.name: table for table in tables}, notices(results), complete)


def _outcomes(results: Results) -> Table:
    statuses = get_args(Status)
    rows: list[list[Cell]] = []
    for entrant in results.entrants:
        counts = Counter(card.status for card in entrant.cards.values())
        missing = sum(bool(s.value("missing_trajectory")) for s in entrant.series.scores.values())
        means = [(estimate(_costs(entrant, results, key), None), u) for key, u in _COSTS.items()]
        tallies = (len(entrant.cards), *(counts[status] for status in statuses), missing)
        rows.append([entrant.label, *tallies, *figures(means)])
    columns = ["Asked", *map(str.capitalize, statuses), "No trajectory", "Output tokens"]
    note = (
        "A failed call has no score. Tokens, thinking included, and latency are means for a reply. "
        "A local model's latency is that of the batch that the reply was in."
    )
    return Table("outcomes", "Outcomes", ["Model", *columns, "Latency (s)"], rows, notes=[note])


def _costs(entrant: Entrant, results: Results, key: str) -> Iterator[Observation]:
    """A delivered reply that was not counted or timed is no failure."""
    for name, card in entrant.cards.items():
        if (value := getattr(card, key)) is not None or card.status == "failed":
            yield Observation(results.frames[name].scene, name, value)


def _failures(results: Results) -> Iterator[tuple[str, str, str]]:
    for entrant in results.entrants:
        for name, card in entrant.cards.items():
            if card.status == "failed":
                yield entrant.label, card.failure, name
            for verdict in (verdict for text in card.judged for verdict in text.verdicts):
                if verdict.failed:
                    yield f"judge {verdict.judge}", verdict.reason, name


def _setup(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for entrant in results.entrants:
        arm, size = entrant.arm, entrant.arm.style.picture_size
        picture = f"up to {arm.max_side} wide" if arm.max_side else "whole"
        decoding = ("temperature", "top_p", "max_tokens", "guard_until")
        given = (f"{k} {arm.identity[k]}" for k in decoding if arm.identity.get(k) is not None)
        rows.append(
            [
                entrant.label,
                f"{arm.style.chain} ({STYLE_FILE})" if arm.trained else arm.style.chain,
                arm.style.instructions,
                arm.style.points,
                f"{size[0]} × {size[1]}" if size else picture,
                ", ".join(given) or "the provider's",
                ", ".join(entrant.info.judges) or "none",
            ]
        )
    columns = ["Model", "Chain", "Instructions", "Points in", "Panorama", "Decoding", "Judges"]
    note = "The prompts are our own, so these figures cannot be ranked with the paper's."
    return Table("setup", "How each model was asked", columns, rows, len(columns), [note])
