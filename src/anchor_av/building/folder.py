"""The folder of an `anchor build` command."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import Pipeline
from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings
from anchor_av.files import replacing
from anchor_av.formats.dataset import Dataset, refuse_overwriting
from anchor_av.reporting.funnel import funnel_tables
from anchor_av.reporting.money import usage_tables
from anchor_av.reporting.outputs import write_output
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.database import FILE_NAME
from anchor_av.running.models import ModelPool
from anchor_av.running.runner import Runner
from anchor_av.running.store import open_store


def open_screener(
    pool: ModelPool,
    model: str,
    settings: Settings,
    judge: str | None = None,
    *,
    sounding: bool = True,
) -> Screener:
    """Return the modality test by `model`. Open it before the pipeline.

    Open answers need a `judge`. Media that is known not to be `sounding` needs no transcriber.
    """
    asked = pool.chat(model, **settings.overrides)
    transcribers = pool.transcribers([asked], ["full"] if sounding else [], settings)
    judges = pool.judges(judge or ())
    return Screener(asked, transcribers.get(model), judges[0] if judges else None, settings)


@contextmanager
def open_pipeline(
    runner: Runner,
    command: str,
    out: Path | None,
    files: Sequence[str] = (),
    data: Dataset | None = None,
) -> Iterator[Pipeline]:
    """Open a build's folder, for the models that the runner has opened so far.

    `files` are those that the command writes there, besides its report and `dropped.jsonl`. Only
    files that the same command wrote may be replaced, and never the `data` that it reads.
    """
    paths = [out / name for name in (*files, "dropped.jsonl", "report.html")] if out else []
    if data:
        for path in paths:
            refuse_overwriting(data, path)
    if out and (out / FILE_NAME).is_file():
        # The store refuses the folders of other builds, but would take over that of a run.
        with open_store(out) as store:
            if not store.find_build():
                raise SetupError(f"{out} holds a run. Give -o a folder of its own.")
    elif taken := [path.name for path in paths if os.path.lexists(path)]:
        raise SetupError(
            f"{out} holds {', '.join(taken)}, which `anchor {command}` did not write and would "
            "replace. Give -o a folder of its own."
        )
    runner.open(out, build=command)
    with replacing(out / "dropped.jsonl") if out and not runner.dry_run else BytesIO() as dropped:
        yield Pipeline(runner.caller, runner.media, runner.prompts, dropped)


def write_report(
    out: Path,
    pipeline: Pipeline,
    tables: Sequence[Table] = (),
    notices: Sequence[str] = (),
    page: Callable[[Report, str], str] = render_tables,
    set_aside: Sequence[str] = (),
) -> Report:
    """Write the funnel, the command's own tables and the cost, as `out/report.html`.

    `set_aside` has a message for each record of the data that could not be read.
    """
    if set_aside:
        first = f"Records set aside, and in no figure: {len(set_aside)}. The first: {set_aside[0]}"
        notices = [first, *notices]
    usage = usage_tables([pipeline.caller.store])
    every = [*funnel_tables(pipeline.funnel, pipeline.reasons), *tables, *usage]
    complete = not (set_aside or any(counts["failed"] for counts in pipeline.funnel.values()))
    built = Report({t.name: t for t in every}, tuple(notices), complete, out / "report.html")
    write_output(out / "report.html", [page(built, out.resolve().name)])
    return built
