"""What a run would cost, and what it did cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anchor_av.core.requests import Usage
from anchor_av.models.prices import Prices
from anchor_av.reporting.results import Results, run_names
from anchor_av.reporting.tables import Cell, Table, plural
from anchor_av.running.ledger import Bill

_UNKNOWN = "unknown"
_MORE_OUTPUT = 1000
_MOST_OVER_LIMIT = 50
_PRICE_NOTE = "An unknown price can be given as `prices` in anchor.toml."


@dataclass
class Quote:
    """The requests that one model would get in one role."""

    model: str
    role: str
    local: bool
    prices: Prices | None
    batched: bool
    requests: int = 0
    input: int = 0
    output: int = 0
    dollars: float = 0.0
    # What it adds if each reply is longer by `_MORE_OUTPUT` tokens.
    more_dollars: float = 0.0

    def add(self, usage: Usage, times: int) -> None:
        self.requests += times
        self.input += usage.prompt * times
        self.output += usage.output * times
        if self.prices:
            cost = self.prices.cost(usage, batched=self.batched)
            longer = usage.model_copy(update={"reasoning": 0 if usage.seconds else _MORE_OUTPUT})
            self.dollars += cost * times
            self.more_dollars += (self.prices.cost(longer, batched=self.batched) - cost) * times

    @property
    def priced(self) -> bool:
        return self.local or self.prices is not None or not self.requests


def estimate_table(quotes: Sequence[Quote], reply_tokens: int) -> Table:
    def row(labels: list[Cell], own: Sequence[Quote]) -> list[Cell]:
        counts = (sum(getattr(q, name) for q in own) for name in ("requests", "input", "output"))
        costs: list[Cell] = [sum(q.dollars for q in own), sum(q.more_dollars for q in own)]
        if all(quote.local for quote in own):
            costs = ["local", "local"]
        return [*labels, *counts, *(costs if all(q.priced for q in own) else [_UNKNOWN] * 2)]

    rows = [row([q.model, f"{q.role}, batched" if q.batched else q.role], [q]) for q in quotes]
    columns = ["Model", "For", "Requests", "Input tokens", "Output tokens", "Cost ($)"]
    notes = [
        f"An estimate, with replies of {reply_tokens} tokens. A model that reasons can write many "
        f"times that: the last column is what each further {_MORE_OUTPUT:,} tokens a reply add. "
        "Prefix caches, and requests that come out identical, make a run cheaper."
    ]
    if not all(quote.priced for quote in quotes):
        notes.append(_PRICE_NOTE)
    total = [row(["All", ""], quotes)] if len(quotes) > 1 else []
    return Table(
        "estimate", "Still to buy", [*columns, "Longer replies ($)"], rows + total, 2, notes
    )


def limit_tables(over: Mapping[tuple[str, str], str]) -> Iterator[Table]:
    """`over` has the reason for each model and item."""
    if over:
        rows: list[list[Cell]] = [[*key, reason] for key, reason in over.items()]
        notes = [f"Would fail without a call: {len(rows)}. Their requests are not counted above."]
        columns = ["Model", "Item", "Reason"]
        yield Table("over-limit", "Over a limit", columns, rows[:_MOST_OVER_LIMIT], 3, notes)


def usage_tables(results: Results) -> Iterator[Table]:
    stores = list(dict.fromkeys(entrant.store for entrant in results.entrants))
    bills = [
        (bill.model if len(stores) == 1 else f"{bill.model} ({name})", bill)
        for store, name in zip(stores, run_names(stores), strict=True)
        for bill in store.ledger.bills()
    ]
    return bill_tables(bills)


def bill_tables(bills: Sequence[tuple[str, Bill]]) -> Iterator[Table]:
    """Each bill comes with its label."""
    if not bills:
        return
    notes = [
        "As the providers counted them, over every call that the folder has bought, also those "
        "that no table uses now or whose replies were unusable. "
        "Latency is that of the attempt that succeeded, without batches."
    ]
    notes += [
        f"{label} reported no usage for {plural(bill.unreported, 'call')}, left out of its sums."
        + _counted(bill, bill.guessed_dollars)
        for label, bill in bills
        if bill.unreported and not bill.local
    ]
    notes += [
        f"{label} may have billed {plural(bill.lost, 'attempt')} that timed out or broke off, left "
        f"out of its sums.{_counted(bill, bill.lost_dollars)}"
        for label, bill in bills
        if bill.lost
    ]
    if not all(bill.priced for _, bill in bills):
        notes.append(_PRICE_NOTE)
    tokens = ["Input", "Cache read", "Cache write", "Output", "Reasoning"]
    columns = ["Model", "Calls", *tokens, "Cost ($)", "Median (s)", "95th percentile (s)"]
    rows = [[label, *_usage_cells(bill)] for label, bill in bills]
    yield Table("usage", "Tokens, cost and latency", columns, rows, notes=notes)


def _counted(bill: Bill, dollars: float) -> str:
    return f" --max-cost counts ${dollars:,.2f} for that." if bill.priced else ""


def _usage_cells(bill: Bill) -> list[Cell]:
    tokens, reported = bill.tokens, bill.calls > bill.unreported
    others = (tokens[name] for name in ("cache_read", "cache_write", "output", "reasoning"))
    sums: list[Cell] = [
        n if reported else None for n in (tokens["input"] + tokens["sound"], *others)
    ]
    cost: Cell = "local" if bill.local else bill.dollars if bill.priced and reported else _UNKNOWN
    times = np.percentile(bill.latencies, [50, 95]).tolist() if bill.latencies else [None, None]
    return [bill.calls, *sums, cost, *times]
