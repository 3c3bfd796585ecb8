"""Commands on judges."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from anchor_av.cli import options

app = typer.Typer(
    name="judges", help="Measure how far judges can be trusted.", no_args_is_help=True
)


@app.command(short_help="Measure judges on planted faults.")
def check(
    judge: Annotated[
        list[str], Option("--judge", metavar="MODEL", help="A judge to check. Repeat for more.")
    ],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="Items with reference traces. By default bundled ones."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="A folder for the verdicts, new or to resume."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take only the first N traces.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides which changes are planted.")] = 0,
    margin: Annotated[
        float, Option(metavar="POINTS", help="The least change in a rating that counts.")
    ] = 0.5,
    concurrency: options.Concurrency = 8,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Measure how often judges catch planted faults and ignore harmless changes."""
    from anchor_av.cli.printing import output, say
    from anchor_av.reporting.views.terminal import print_table
    from anchor_av.running.progress import log
    from anchor_av.workflows.judge_checks import check_judges

    report = check_judges(
        judge,
        data,
        out,
        limit=limit,
        seed=seed,
        margin=margin,
        concurrency=concurrency,
        prompts=prompts,
        config=config,
    )
    for table in report.tables.values():
        print_table(table, output())
    for notice in report.notices:
        say(notice, "yellow")
    if report.path:
        log.info("Every trial: %s", report.path)
    raise typer.Exit(0 if report.complete else 1)
