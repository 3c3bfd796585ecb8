"""Commands on benchmarks that go by a name."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import anchor_av
from anchor_av.cli import options


def list_benchmarks() -> None:
    """List the benchmarks that can be run by name."""
    from anchor_av.cli.printing import say

    table = anchor_av.list_benchmarks().tables["benchmarks"]
    for name, tests, *facts in table.rows:
        say(f"{name}: {tests}", "bold")
        said = [f"{what}: {fact}" for what, fact in zip(table.columns[2:], facts, strict=True)]
        for line in (said[:3], said[3:]):
            say(f"  {'. '.join(line)}.")
    for note in table.notes:
        say(f"\n{note}")


@options.takes(options.selecting)
def download(
    name: Annotated[str, Argument(metavar="NAME", help="A benchmark from `anchor list`.")],
    sample: options.Sample = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the sample, as in a run.")] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say the size of the media.")] = False,
    **shared: Any,
) -> None:
    """Download a benchmark's annotations and the media of the chosen items, to run it offline."""
    from anchor_av.cli.printing import say
    from anchor_av.running.selection import log_problems

    checked = anchor_av.download(name, sample=sample, seed=seed, dry_run=dry_run, **shared)
    log_problems(checked.problems, "files")
    say(checked.summary)
    raise Exit(0 if checked.complete else 1)


@options.takes(options.scoring, options.selecting, options.calling, options.settings())
def suite(
    names: Annotated[list[str], Argument(metavar="DATA...", help="Names of benchmarks, or files.")],
    model: options.Models,
    out: Annotated[
        Path, Option("--out", "-o", metavar="DIR", help="For a run of each, new or to resume.")
    ],
    media: options.Media = None,
    sample: options.Sample = None,
    **shared: Any,
) -> None:
    """Run several benchmarks, and print one table of models by benchmarks.

    --max-cost holds for all of them together. The same command again resumes.
    """
    from anchor_av.cli.printing import finish

    finish(anchor_av.suite(names, model, out, media=media, sample=sample, **shared))
