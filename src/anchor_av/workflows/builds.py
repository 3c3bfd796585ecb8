"""The folder of an `anchor build` command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from anchor_av.building.modality import Screener
from anchor_av.building.workshop import Workshop
from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings
from anchor_av.formats.atomic import replacing
from anchor_av.reporting.funnel import funnel_tables
from anchor_av.reporting.html import render_tables
from anchor_av.reporting.money import bill_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.running.calls import Caller, Pace
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.workflows.casting import Cast
from anchor_av.workflows.reports import write_output


def open_screener(
    cast: Cast, model: str, settings: Settings, judge: str | None = None, *, sounding: bool = True
) -> Screener:
    """The modality test by `model`, with all that it calls. Open it before the workshop.

    Open answers need a `judge`. Media that is known not to be `sounding` needs no transcriber.
    """
    asked = cast.candidates(model, settings.overrides)[model]
    transcribers = cast.transcribers([asked], ["full"] if sounding else [], settings)
    judges = cast.judges(judge or ())
    return Screener(asked, transcribers.get(model), judges[0] if judges else None, settings)


@contextmanager
def open_workshop(out: Path, cast: Cast, prompts: Prompts, pace: Pace) -> Iterator[Workshop]:
    """For the models that `cast` has opened so far."""
    with open_store(out, "create") as store:
        if store.find_info():
            raise SetupError(f"{out} holds a run. Give -o a folder of its own.")
        caller = Caller(store, cast.models, pace)
        with replacing(out / "dropped.jsonl") as dropped:
            yield Workshop(caller, cast.footage, prompts, dropped)
        caller.log_tally()


def write_report(
    out: Path,
    workshop: Workshop,
    tables: Sequence[Table] = (),
    notices: Sequence[str] = (),
    page: Callable[[Report, str], str] = render_tables,
    set_aside: Sequence[str] = (),
) -> Report:
    """The funnel, the command's own tables and the cost, as `out/report.html`.

    `set_aside` has a message for each record of the data that could not be read.
    """
    if set_aside:
        first = f"Records set aside, and in no figure: {len(set_aside)}. The first: {set_aside[0]}"
        notices = [first, *notices]
    bills = [(bill.model, bill) for bill in workshop.caller.store.ledger.bills()]
    every = [*funnel_tables(workshop.funnel, workshop.reasons), *tables, *bill_tables(bills)]
    complete = not (set_aside or any(counts["failed"] for counts in workshop.funnel.values()))
    built = Report({t.name: t for t in every}, tuple(notices), complete, out / "report.html")
    write_output(out / "report.html", [page(built, out.resolve().name)])
    return built
