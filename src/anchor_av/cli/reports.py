"""Commands that read runs."""

import json
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

from typer import Argument, BadParameter, Exit, Option

import anchor_av
from anchor_av.cli import options
from anchor_av.core.errors import SetupError

if TYPE_CHECKING:
    from anchor_av.reporting.outputs import Exported

_EXPORT_SETTINGS = (
    "audio",
    "transcriber",
    "fps",
    "frames",
    "max_frames",
    "max_side",
    "chunk_seconds",
    "clock",
    "seed",
)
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
    from anchor_av.cli.printing import finish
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
    _print([render_report(built, format)])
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


@options.takes(options.settings(*_EXPORT_SETTINGS))
def export(
    # Text, because `Path` would take a slash out of "hf://".
    source: Annotated[
        str,
        Argument(
            metavar="RUN_OR_DATA",
            help="A run; a studio's workspace; or a file of items.",
        ),
    ],
    format: Annotated[
        Literal[
            "jsonl",
            "csv",
            "anchor-scoring",
            "anchor-judge",
            "jointavbench",
            "anchor",
            "native",
            "bundle",
            "sft",
            "grpo",
            "verl",
        ]
        | None,
        Option(
            metavar="NAME",
            help="For a run: jsonl, csv, bundle, sft, anchor-scoring or anchor-judge; by default "
            "csv if -o ends in .csv, else jsonl. For a workspace: native, the default, or anchor. "
            "For items: jointavbench, anchor, sft, grpo or verl.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            metavar="PATH",
            help="The file to write, or the folder for a format of several files.",
        ),
    ] = None,
    media: options.Media = None,
    task: Annotated[
        str | None, Option(metavar="CODE", help="For jointavbench: the task of items with none.")
    ] = None,
    keep_order: Annotated[
        bool, Option("--no-shuffle-options", help="Write items' options in the order they have.")
    ] = False,
    verdict: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="For a workspace: only accepted, pending or unverified items. Repeat for more.",
        ),
    ] = None,
    with_media: Annotated[
        bool, Option("--with-media", help="Put the media in a bundle too.")
    ] = False,
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="The model to be trained, for its limits."),
    ] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="For training data. By default the data's own.")
    ] = None,
    test_share: Annotated[
        float, Option(metavar="SHARE", help="The share of groups that training data holds out.")
    ] = 0.1,
    prompts: options.Prompts = None,
    **shared: Any,
) -> None:
    """Write a run's rows, a bundle for a colleague, training data, or items as a benchmark's.

    Of a studio's workspace, write the items that people have finished.
    """
    from anchor_av.api.reports import export_anchor
    from anchor_av.reporting.outputs import write_output
    from anchor_av.running.database import is_workspace

    workspace = is_workspace(source)
    usual: Literal["csv", "jsonl"] = "csv" if out and out.suffix.lower() == ".csv" else "jsonl"
    format = format or ("native" if workspace else usual)
    training = format in ("sft", "grpo", "verl")
    to_train = model or protocol or prompts or shared["settings"] != anchor_av.Settings()
    for given, fits, message in (
        (
            to_train,
            training,
            "These options are for training data. Add --format sft, grpo or verl.",
        ),
        (verdict, workspace, "--verdict is for a studio's workspace."),
        (with_media, format == "bundle", "--with-media is for --format bundle."),
    ):
        if given and not fits:
            raise SetupError(message)
    if workspace or format == "native":
        if out is None or media or task or (format != "native" and format != "anchor"):
            raise SetupError("For a workspace, give -o FILE and at most --format native or anchor.")
        exported = anchor_av.export_refined(source, out, format, verdicts=verdict or ())
    elif format == "jointavbench" or format == "anchor":
        if out is None:
            raise SetupError("Name the file to write with -o.")
        exported = anchor_av.export_items(
            source, out, format, media=media, task=task, shuffle_options=not keep_order
        )
    elif out and (format == "sft" or format == "grpo" or format == "verl"):
        exported = anchor_av.export_training(
            source,
            out,
            format,
            model=model,
            test_share=test_share,
            protocol=protocol,
            media=media,
            prompts=prompts,
            **shared,
        )
    elif not training and (media or task or keep_order):
        raise SetupError("These options are for items. Add --format jointavbench or anchor.")
    elif format == "jsonl" or format == "csv":
        lines = anchor_av.export_lines(source, format)
        write_output(out, lines) if out else _print(lines)
        return
    elif out is None:
        raise SetupError(f"{format} is a set of files. Name their folder with -o.")
    elif format == "anchor-scoring" or format == "anchor-judge":
        exported = export_anchor(source, out, format)
    else:
        exported = anchor_av.export_bundle(source, out, with_media=with_media)
    _end_export(exported, out)


def _end_export(exported: "Exported", out: Path) -> NoReturn:
    from anchor_av.running.progress import log

    for note in exported.notes:
        log.warning("%s", note)
    log.info("Written: %s", out)
    raise Exit(0 if exported.complete else 1)


def _print(pieces: Iterable[str]) -> None:
    """Return the same bytes as a file would get, whatever the terminal's encoding and line ends."""
    sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    sys.stdout.buffer.flush()
