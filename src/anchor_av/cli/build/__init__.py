"""Commands that build benchmarks."""

import typer

app = typer.Typer(no_args_is_help=True, help="Curate, ground and write questions on real videos.")
