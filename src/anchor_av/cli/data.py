"""Commands on data files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import anchor_av
from anchor_av.cli import options

if TYPE_CHECKING:
    from anchor_av.api.data import Checked

_NAME_WIDTH = 30


@options.takes(options.reading)
def check(
    data: options.Data,
    benchmark: options.OwnBenchmark = None,
    **shared: Any,
) -> None:
    """Validate items and media; list every problem with its line."""
    from anchor_av.cli.printing import describe, say

    checked = anchor_av.check(data, benchmark=benchmark, **shared)
    for line in (*describe(checked.problems), *_as_read(checked)):
        say(line)
    say(checked.summary)
    raise typer.Exit(0 if checked.complete else 1)


@options.takes(options.reading)
def import_items(
    data: options.Data,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="ITEMS.jsonl", help="The file to write.")
    ],
    benchmark: options.OwnBenchmark = None,
    **shared: Any,
) -> None:
    """Convert any supported format to native items, media present or not."""
    from anchor_av.cli.printing import describe
    from anchor_av.running.progress import log

    checked = anchor_av.import_items(data, out, benchmark=benchmark, **shared)
    for line in describe(problem for problem in checked.problems if problem.severity != "media"):
        log.warning("%s", line)
    for line in _as_read(checked):
        log.info("%s", line)
    log.info("Items written to %s: %d.", out, len(checked.items))
    if absent := sum(problem.severity == "media" for problem in checked.problems):
        log.warning(
            "Items whose media was not found: %d. Give --media DIR when you run them.", absent
        )
    raise typer.Exit(1 if any(problem.severity == "error" for problem in checked.problems) else 0)


def _as_read(checked: "Checked") -> Iterator[str]:
    if checked.columns:
        yield "Columns were read as:"
    width = min(max(map(len, checked.columns), default=0), _NAME_WIDTH)
    for name, reading in checked.columns.items():
        yield f"  {' '.join(name.split()):{width}}  {reading}"
    yield f"Items with evidence: {checked.with_evidence} of {len(checked.items)}."


@options.takes(options.scoring, options.calling)
def import_replies(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Rows of item and text, a benchmark's own predictions, lmms-eval's sample log, "
            "or ANCHOR's files.",
        ),
    ],
    out: options.RunOut,
    data: Annotated[
        str | None,
        typer.Option(
            "--data",
            metavar="DATA",
            help="The items that were asked: a benchmark's name, or a file.",
        ),
    ] = None,
    media: options.Media = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="Whose replies they are, if the files do not say.",
        ),
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the model was asked for.")
    ] = None,
    clock: Annotated[
        Literal["media", "segment"] | None,
        typer.Option(metavar="NAME", help="Where the replies' times start: media or segment."),
    ] = None,
    boxes: Annotated[
        Literal["xyxy-1", "xyxy-1000", "yxyx-1000", "xyxy-pixels"] | None,
        typer.Option(
            metavar="CONVENTION",
            help="How the replies write boxes: xyxy-1, xyxy-1000, yxyx-1000, or xyxy-pixels of "
            "the media at its own size.",
        ),
    ] = None,
    **shared: Any,
) -> None:
    """Score replies that were made elsewhere, and write their report."""
    from anchor_av.api import replies
    from anchor_av.cli.printing import finish

    finish(
        replies.import_replies(
            files,
            out,
            data=data,
            media=media,
            model=model,
            protocol=protocol,
            clock=clock,
            boxes=boxes,
            **shared,
        )
    )


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Empty it. Runs keep their replies.")
    ] = False,
) -> None:
    """Show or clear the cache of frames, sound and transcripts.

    ANCHOR_CACHE sets its folder, and ANCHOR_CACHE_GB its limit.
    """
    from rich.filesize import decimal

    from anchor_av.api.cache import cache_usage, clear_cache
    from anchor_av.cli.printing import print_error, say

    usage = clear_cache() if clear else cache_usage()
    say(f"Folder: {usage.folder}")
    for kind, size in sorted(usage.bytes_by_kind.items()):
        count = usage.entries_by_kind[kind]
        say(f"  {kind:<12}{decimal(size):>10}  {count:,} {'entry' if count == 1 else 'entries'}")
    say(f"Used: {decimal(usage.total_bytes)} of {decimal(usage.limit_bytes)}")
    if clear and usage.total_bytes:
        print_error("Some entries are left. Check the folder's permissions, or let runs end first.")
        raise typer.Exit(1)
