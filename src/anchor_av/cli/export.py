"""`anchor export`, which writes runs, items and the studio's work in other formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import anchor_av
from anchor_av.cli import options
from anchor_av.core.errors import SetupError

_Format = Literal[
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
_SETTINGS = (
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
_TRAINING = ("sft", "grpo", "verl")
_ITEMS = ("jointavbench", "anchor")


@options.takes(options.settings(*_SETTINGS))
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
        _Format | None,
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
    from anchor_av.cli.printing import print_file
    from anchor_av.reporting.outputs import write_output
    from anchor_av.running.database import is_workspace
    from anchor_av.running.progress import log

    workspace = is_workspace(source)
    usual: _Format = "csv" if out and out.suffix.lower() == ".csv" else "jsonl"
    format = format or ("native" if workspace else usual)
    if workspace and format not in ("native", "anchor"):
        raise SetupError(f"A workspace cannot be written as {format}. Choose native or anchor.")
    sampling = shared["settings"] != anchor_av.Settings()
    _refuse_unused(
        "a workspace" if workspace else format,
        ("--verdict", verdict, ["a workspace"]),
        ("--with-media", with_media, ["bundle"]),
        ("--media", media, [*_ITEMS, *_TRAINING]),
        ("--task", task, _ITEMS),
        ("--no-shuffle-options", keep_order, _ITEMS),
        ("--model", model, _TRAINING),
        ("--protocol", protocol, _TRAINING),
        ("--prompts", prompts, _TRAINING),
        ("An option on frames or sound", sampling, _TRAINING),
    )
    if format == "jsonl" or format == "csv":
        lines = anchor_av.export_lines(source, format)
        write_output(out, lines) if out else print_file(lines)
        return
    if out is None:
        raise SetupError(f"{format} cannot be printed. Name its file or folder with -o.")
    match format:
        case "native" | "anchor" if workspace or format == "native":
            exported = anchor_av.export_refined(source, out, format, verdicts=verdict or ())
        case "jointavbench" | "anchor":
            exported = anchor_av.export_items(
                source, out, format, media=media, task=task, shuffle_options=not keep_order
            )
        case "sft" | "grpo" | "verl":
            shared |= {"model": model, "protocol": protocol, "media": media, "prompts": prompts}
            exported = anchor_av.export_training(
                source, out, format, test_share=test_share, **shared
            )
        case "anchor-scoring" | "anchor-judge":
            exported = anchor_av.export_anchor(source, out, format)
        case _:
            exported = anchor_av.export_bundle(source, out, with_media=with_media)
    for note in exported.notes:
        log.warning("%s", note)
    log.info("Written: %s", out)
    raise Exit(0 if exported.complete else 1)


def _refuse_unused(kind: str, *flags: tuple[str, object, Sequence[str]]) -> None:
    """Raise for an option that this kind of export would ignore."""
    for flag, given, kinds in flags:
        if given and kind not in kinds:
            raise SetupError(
                f"{flag} is only for {', '.join(kinds)}, and this is {kind}. "
                "Leave it out, or give another --format."
            )
