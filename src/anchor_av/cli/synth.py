"""Commands that generate items."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer
from typer import Option

import anchor_av
from anchor_av.core.art import TASKS

app = typer.Typer(no_args_is_help=True, help="Generate items with exactly known answers.")


@app.command()
def probe(
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="For items.jsonl and clips.")],
    count: Annotated[int, Option("--count", "-n", metavar="COUNT", help="Items in all.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same clips.")] = 0,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Repeat for more; all by default. colour, motion, counting, order, sound, "
            "source; and with the `build` extra, speech, correction, timing, link.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Each clip's length, 6 to 3600. By default 8 to 12.")
    ] = None,
) -> None:
    """Make clips whose answers, spans, boxes and quotes are exact."""
    from anchor_av.running.progress import log

    items = anchor_av.synth_probe(out, count, seed=seed, tasks=task or (), seconds=seconds)
    log.info("Items in %s: %d.", out / "items.jsonl", len(items))
    if seconds and seconds > 16:
        log.info("To catch their short events, run them with --fps 2 --max-frames 240.")


@app.command()
def art(
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="For items.jsonl and audio.")],
    count: Annotated[int, Option("--count", "-n", metavar="COUNT", help="Items in all.")] = 108,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same items.")] = 0,
    task: Annotated[
        list[str] | None,
        Option(metavar="CODE", help=f"Repeat for more; all by default. {', '.join(TASKS)}."),
    ] = None,
    bank: Annotated[
        Path | None,
        Option(metavar="DIR", help="Your own sounds and recordings, listed in DIR/bank.csv."),
    ] = None,
) -> None:
    """Make spoken Yes or No questions for ART's nine tasks. Needs the `build` extra."""
    from anchor_av.running.progress import log

    items = anchor_av.synth_art(out, count, seed=seed, tasks=task or (), bank=bank)
    log.info("Items in %s: %d.", items, count)
    log.info("For ART's table: anchor run %s --protocol art -m MODEL -o RUN", quote(str(items)))
