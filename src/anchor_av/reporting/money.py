"""What a run would cost, and what it did cost."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from anchor_av.reporting.cells import Cell, plural
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import run_names
from anchor_av.reporting.tables import Table
from anchor_av.running.estimates import MORE_OUTPUT_TOKENS, CostEstimate
from anchor_av.running.ledger import Bill
from anchor_av.running.runner import Runner
from anchor_av.running.store import Store

DRY_RUN = "Dry run: nothing was called or written."
_UNKNOWN = "unknown"
_MOST_OVER_LIMIT = 50
_PRICE_NOTE = "An unknown price can be given as `prices` in anchor.toml."


def estimate_report(
    runner: Runner, *caveats: str, unplayable: int = 0, set_aside: bool = False
) -> Report:
    """Return the report of a dry run. `unplayable` counts the replies that lack their media."""
    found = runner.estimator
    tables = [estimate_table(found.estimates, found.reply_tokens), *_limit_tables(found.over_limit)]
    batched = sum(len(batch.estimates) for batch in runner.store.ledger.batches())
    counts = {
        "Replies already stored, and not counted": found.stored,
        "Requests that are counted, but are already out in batches": batched,
        "Replies that would fail for want of their media": unplayable,
    }
    notices = [DRY_RUN, *caveats, *(f"{what}: {n}." for what, n in counts.items() if n)]
    complete = not (found.over_limit or unplayable or set_aside)
    return Report({table.name: table for table in tables}, tuple(notices), complete)


def estimate_table(quotes: Sequence[CostEstimate], reply_tokens: int) -> Table:
    def row(labels: list[Cell], own: Sequence[CostEstimate]) -> list[Cell]:
        counts = (sum(getattr(q, name) for q in own) for name in ("requests", "input", "output"))
        costs: list[Cell] = [sum(q.dollars for q in own), sum(q.more_dollars for q in own)]
        if all(quote.local for quote in own):
            costs = ["local", "local"]
        return [*labels, *counts, *(costs if all(q.priced for q in own) else [_UNKNOWN] * 2)]

    rows = [row([q.model, f"{q.role}, batched" if q.batched else q.role], [q]) for q in quotes]
    columns = ["Model", "For", "Requests", "Input tokens", "Output tokens", "Cost ($)"]
    notes = [
        f"An estimate, with replies of {reply_tokens} tokens. A model that reasons can write many "
        f"times that: the last column is what each further {MORE_OUTPUT_TOKENS:,} tokens "
        "a reply add. Prefix caches, and requests that come out identical, make a run cheaper."
    ]
    if not all(quote.priced for quote in quotes):
        notes.append(_PRICE_NOTE)
    total = [row(["All", ""], quotes)] if len(quotes) > 1 else []
    return Table(
        "estimate",
        "Still to buy",
        [*columns, f"Per {MORE_OUTPUT_TOKENS:,} more tokens a reply ($)"],
        rows + total,
        2,
        notes,
    )


def _limit_tables(over: Mapping[tuple[str, str], str]) -> Iterator[Table]:
    # `over` has the reason for each model and item.
    if over:
        rows: list[list[Cell]] = [[*key, reason] for key, reason in over.items()]
        notes = [f"Would fail without a call: {len(rows)}. Their requests are not counted above."]
        columns = ["Model", "Item", "Reason"]
        yield Table("over-limit", "Over a limit", columns, rows[:_MOST_OVER_LIMIT], 3, notes)


def usage_tables(stores: Sequence[Store]) -> Iterator[Table]:
    """Yield the table of what these folders have bought, unless that is nothing."""
    bills = [
        (bill.model if len(stores) == 1 else f"{bill.model} ({name})", bill)
        for store, name in zip(stores, run_names(stores), strict=True)
        for bill in store.ledger.bills()
    ]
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
