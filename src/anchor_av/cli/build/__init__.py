"""Commands that build benchmarks."""

import typer

from anchor_av.cli.build import curate

app = typer.Typer(no_args_is_help=True, help="Curate, ground and write questions on real videos.")
app.command(short_help="Keep, label and split the questions that need the media.")(curate.curate)
