"""The command line: parse, call the library, print.

Commands import the library only when they run, so that `--help` is instant.
"""

import gc
import io
import sys
from typing import Annotated

import typer

from anchor_av.cli import benchmarks, build, data, drive, evaluation, export, reports, studio, synth
from anchor_av.core.errors import AnchorError

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    name="anchor",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could print a key.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 1 done but with failed or refused items, 2 could not start, "
    "130 interrupted.",
)
app.command(short_help="Watch the audit expose a cheat. It needs no key.")(evaluation.demo)
app.command()(evaluation.ask)
app.command(short_help="Validate items and media.")(data.check)
app.command("import", short_help="Convert any supported format to native items.")(data.import_items)
app.command("import-replies", short_help="Score replies that were made elsewhere.")(
    data.import_replies
)
app.command("list")(benchmarks.list_benchmarks)
app.command(short_help="Download a benchmark, to run it offline.")(benchmarks.download)
app.command()(evaluation.run)
app.command(short_help="Run several benchmarks, for one table.")(benchmarks.suite)
app.command()(evaluation.score)
app.command()(evaluation.audit)
app.add_typer(evaluation.app, name="judges")
app.add_typer(build.app, name="build")
app.add_typer(synth.app, name="synth")
app.command(short_help="Refine items, or look through a run, in a browser.")(studio.studio)
app.add_typer(drive.app, name="drive")
app.command(short_help="Join the shards of a run.")(reports.merge)
app.command(short_help="Make tables, plots and comparisons of runs.")(reports.report)
app.command(short_help="Say whether a run is better or worse than another.")(reports.compare)
app.command(short_help="Write a run's rows, training data, or a studio's work.")(export.export)
app.command(short_help="Show or clear the cache.")(data.cache)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"anchor-av {version('anchor-av')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find out whether a multimodal model really saw and heard what it claims."""
    from anchor_av.cli.printing import show_log

    show_log()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or an ASCII locale, cannot hold every letter of a user's text.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A command makes millions of objects, and few cycles.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app()
    except AnchorError as error:
        from anchor_av.cli.printing import print_error

        print_error(str(error))
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("Interrupted. The same command goes on from what was saved.", file=sys.stderr)
        raise
