"""Commands that read runs."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import anchor_av
from anchor_av.cli import options
from anchor_av.core.errors import SetupError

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
    from anchor_av.cli.printing import finish
    from anchor_av.reporting.views.documents import render_report

    built = anchor_av.report(
        runs,
        out,
        format=format,
        tables=table or (),
        plots=plots,
        published=published,
        ratings=ratings,
        items=item or (),
        max_items=max_items,
        benchmark=benchmark,
    )
    if out or format is None or format == "html":
        finish(built)
    _print([render_report(built, format)])
    raise Exit(0 if built.complete else 1)


def merge(
    shards: Annotated[list[Path], Argument(metavar="RUN...", help="The folder of each shard.")],
    out: Annotated[Path, Option("--out", "-o", metavar="RUN", help="The folder of the whole run.")],
    benchmark: options.OwnBenchmark = None,
) -> None:
    """Join the shards of `anchor run --shard` into one run."""
    from anchor_av.cli.printing import finish

    finish(anchor_av.merge(shards, out, benchmark=benchmark))


def export(
    # Text, because `Path` would take a slash out of "hf://".
    source: Annotated[
        str,
        Argument(
            metavar="RUN_OR_DATA",
            help="A run; a studio's workspace; or items, for jointavbench and anchor.",
        ),
    ],
    format: Annotated[
        Literal[
            "jsonl", "csv", "anchor-scoring", "anchor-judge", "jointavbench", "anchor", "native"
        ]
        | None,
        Option(
            metavar="NAME",
            help="For a run: jsonl, csv, anchor-scoring or anchor-judge; by default csv if -o ends "
            "in .csv, else jsonl. For a workspace: native, the default, or anchor. For items: "
            "jointavbench or anchor.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            metavar="PATH",
            help="The file to write; a folder for anchor-scoring and anchor-judge.",
        ),
    ] = None,
    media: options.Media = None,
    task: Annotated[
        str | None, Option(metavar="CODE", help="For jointavbench: the task of items with none.")
    ] = None,
    keep_order: Annotated[
        bool, Option("--no-shuffle-options", help="Write items' options in the order they have.")
    ] = False,
) -> None:
    """Write a row for each reply of a run, or ANCHOR's result files; or items as a benchmark's.

    Of a studio's workspace, write the items that people have finished.
    """
    from anchor_av.api.reports import export_anchor
    from anchor_av.reporting.outputs import write_output
    from anchor_av.running.database import is_workspace
    from anchor_av.running.progress import log

    usual: Literal["csv", "jsonl"] = "csv" if out and out.suffix.lower() == ".csv" else "jsonl"
    format = format or ("native" if is_workspace(source) else usual)
    if is_workspace(source) or format == "native":
        if out is None or media or task or (format != "native" and format != "anchor"):
            raise SetupError("For a workspace, give -o FILE and at most --format native or anchor.")
        exported = anchor_av.export_refined(source, out, format)
    elif format == "jointavbench" or format == "anchor":
        if out is None:
            raise SetupError("Name the file to write with -o.")
        exported = anchor_av.export_items(
            source, out, format, media=media, task=task, shuffle_options=not keep_order
        )
    elif media or task or keep_order:
        raise SetupError("These options are for items. Add --format jointavbench or anchor.")
    elif format == "jsonl" or format == "csv":
        lines = anchor_av.export_lines(source, format)
        return write_output(out, lines) if out else _print(lines)
    elif out is None:
        raise SetupError(f"{format} is a set of files. Name their folder with -o.")
    else:
        exported = export_anchor(source, out, format)
    for note in exported.notes:
        log.warning("%s", note)
    log.info("Written: %s", out)
    raise Exit(0 if exported.complete else 1)


def _print(pieces: Iterable[str]) -> None:
    """Return the same bytes as a file would get, whatever the terminal's encoding and line ends."""
    sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    sys.stdout.buffer.flush()
