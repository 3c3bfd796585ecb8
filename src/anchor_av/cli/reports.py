"""Commands that read runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

import anchor_av
from anchor_av.cli import options

Out = Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="The file to write.")]


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")],
    format: Annotated[
        Literal["html", "md", "tex", "tabular", "csv", "json"] | None,
        Option(
            metavar="NAME",
            help="html, md, tex (a whole document), tabular (bare LaTeX tables), csv or json. By "
            "default the suffix of -o, else html. Without -o, all but html are printed.",
        ),
    ] = None,
    out: Out = None,
    table: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep only this table. Repeat for more.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="HEADING", help="Keep only this column. Repeat for more.")
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Print another name for a row. Repeat for more."),
    ] = None,
    bold_best: Annotated[
        bool, Option("--bold-best", help="In LaTeX, set each column's best model in bold.")
    ] = False,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Write every plot here, as SVG and PDF.")
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Add the papers' published rows, in their own tables.")
    ] = False,
    ratings: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="People's ratings for judging the judges, in place of the studio's.",
        ),
    ] = None,
    item: Annotated[
        list[str] | None, Option(metavar="ID", help="Show this item's evidence. Repeat for more.")
    ] = None,
    max_items: Annotated[
        int | None, Option(metavar="N", min=0, help="Show the evidence of up to N items.")
    ] = None,
    benchmark: options.OwnBenchmark = None,
) -> None:
    """Print the tables of one or more runs, and write their report."""
    from anchor_av.cli.printing import finish, print_file
    from anchor_av.reporting.views.documents import render_report

    built = anchor_av.report(
        runs,
        out,
        format=format,
        tables=table or (),
        columns=column or (),
        names=dict(map(_renaming, name or ())),
        bold_best=bold_best,
        plots=plots,
        published=published,
        ratings=ratings,
        items=item or (),
        max_items=max_items,
        benchmark=benchmark,
    )
    if out or format is None or format == "html":
        finish(built)
    print_file([render_report(built, format)])
    raise Exit(0 if built.complete else 1)


def _renaming(pair: str) -> tuple[str, str]:
    old, _, new = pair.partition("=")
    if not (old and new):
        raise BadParameter(
            f"{pair!r} is not OLD=NEW, such as openai/gpt-5.2=GPT-5.2.", param_hint="--name"
        )
    return old, new


def compare(
    base: Annotated[Path, Argument(metavar="BASE", help="The run to compare with.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The run that may be better or worse.")],
    fail_on_drop: Annotated[
        bool,
        Option("--fail-on-drop", help="Exit with 1 if a score is worse, or none can be tested."),
    ] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Write the figures as flat JSON.")
    ] = None,
) -> None:
    """Say of each score whether it is better, worse, or not established to differ."""
    from anchor_av.cli.printing import finish
    from anchor_av.reporting.outputs import write_output

    found = anchor_av.compare(base, new)
    if out:
        write_output(out, [json.dumps(found.figures(), indent=2), "\n"])
    finish(replace(found, complete=False) if fail_on_drop and found.dropped is not False else found)


def merge(
    shards: Annotated[list[Path], Argument(metavar="RUN...", help="The folder of each shard.")],
    out: Annotated[Path, Option("--out", "-o", metavar="RUN", help="The folder of the whole run.")],
    benchmark: options.OwnBenchmark = None,
) -> None:
    """Join the shards of `anchor run --shard` into one run."""
    from anchor_av.cli.printing import finish

    finish(anchor_av.merge(shards, out, benchmark=benchmark))
