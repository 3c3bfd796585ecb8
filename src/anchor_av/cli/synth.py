"""Commands that generate items."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer
from typer import Option

import anchor_av

app = typer.Typer(no_args_is_help=True, help="Generate items with exactly known answers.")


@app.command()
def probe(
    out: Annotated[
        Path, Option("--out", "-o", metavar="DIR", help="The folder for items.jsonl and clips.")
    ],
    count: Annotated[int, Option("--count", "-n", metavar="COUNT", help="Items in all.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same clips.")] = 0,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A task: colour, motion, counting, order, sound or source; with the `build` "
            "extra, speech, correction, timing or link. Repeat for more. By default all.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Each clip's length, 6 to 3600. By default 8 to 12.")
    ] = None,
) -> None:
    """Make clips whose answers, spans, boxes and quotes are exact."""
    items = anchor_av.synth_probe(out, count, seed=seed, tasks=task or (), seconds=seconds)
    # Fewer frames would miss the short events of a long clip.
    _tell(items, count, " --fps 2 --max-frames 240" if seconds and seconds > 16 else "")


@app.command()
def art(
    out: Annotated[
        Path, Option("--out", "-o", metavar="DIR", help="The folder for items.jsonl and sound.")
    ],
    count: Annotated[int, Option("--count", "-n", metavar="COUNT", help="Items in all.")] = 108,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same items.")] = 0,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="A task: AA, ATD, CRLI, CRSI, STI, SR, SFC, TSR or TTLR. Repeat for "
            "more. By default all.",
        ),
    ] = None,
    bank: Annotated[
        Path | None,
        Option(metavar="DIR", help="Your own sounds and recordings, listed in DIR/bank.csv."),
    ] = None,
) -> None:
    """Make spoken Yes or No questions for ART's nine tasks. Needs the `build` extra."""
    items = anchor_av.synth_art(out, count, seed=seed, tasks=task or (), bank=bank)
    _tell(items, count)


def _tell(items: Path, count: int, options: str = "") -> None:
    from anchor_av.running.progress import log

    log.info("Items written to %s: %d.", items, count)
    log.info("Next: anchor run %s -m MODEL -o RUN%s", quote(str(items)), options)
