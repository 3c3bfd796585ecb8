"""Commands for driving."""

import typer

app = typer.Typer(no_args_is_help=True, help="Driving: import, annotate, train, predict, score.")
