"""The folder of an `anchor build` command."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from anchor_av.api.data import refuse_overwriting
from anchor_av.api.reports import write_output
from anchor_av.building.curation import SPLITS
from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import Pipeline
from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings
from anchor_av.files import replacing
from anchor_av.formats.dataset import Dataset
from anchor_av.reporting.funnel import funnel_tables
from anchor_av.reporting.money import bill_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.database import FILE_NAME
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store

_EVERY_BUILDS = ("items.jsonl", "dropped.jsonl", "report.html")
_OWN_FILES = {
    "curate": [f"{name}.jsonl" for name in SPLITS],
    "ground": [],
    "questions": ["captions.jsonl", "discarded.jsonl"],
}


def open_screener(
    cast: ModelPool,
    model: str,
    settings: Settings,
    judge: str | None = None,
    *,
    sounding: bool = True,
) -> Screener:
    """The modality test by `model`, with all that it calls. Open it before the workshop.

    Open answers need a `judge`. Media that is known not to be `sounding` needs no transcriber.
    """
    asked = cast.candidates(model, settings.overrides)[model]
    transcribers = cast.transcribers([asked], ["full"] if sounding else [], settings)
    judges = cast.judges(judge or ())
    return Screener(asked, transcribers.get(model), judges[0] if judges else None, settings)


@contextmanager
def open_pipeline(
    command: str,
    out: Path,
    cast: ModelPool,
    prompts: Prompts,
    pace: CallOptions,
    data: Dataset | None = None,
) -> Iterator[Pipeline]:
    """For the models that `cast` has opened so far. `data` is what the command reads."""
    require_own_folder(command, out, data)
    with open_store(out, "create", build=f"build {command}") as store:
        caller = Caller(store, cast.models, pace)
        with replacing(out / "dropped.jsonl") as dropped:
            yield Pipeline(caller, cast.footage, prompts, dropped)
        caller.log_tally()


def require_own_folder(command: str, out: Path, data: Dataset | None) -> None:
    """Only files that the same command wrote may be replaced. The store refuses other builds."""
    paths = [out / name for name in (*_EVERY_BUILDS, *_OWN_FILES[command])]
    if data:
        for path in paths:
            refuse_overwriting(data, path)
    if (out / FILE_NAME).is_file():
        with open_store(out) as store:
            if not store.find_build():
                raise SetupError(f"{out} holds a run. Give -o a folder of its own.")
    elif taken := [path.name for path in paths if os.path.lexists(path)]:
        raise SetupError(
            f"{out} holds {', '.join(taken)}, which `anchor build {command}` did not write and "
            "would replace. Give -o a folder of its own."
        )


def write_report(
    out: Path,
    workshop: Pipeline,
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
