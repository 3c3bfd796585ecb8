"""Commands that build benchmarks."""

import typer

from anchor_av.cli.build import curate, ground, questions

app = typer.Typer(no_args_is_help=True, help="Curate, ground and write questions on real videos.")
app.command(short_help="Keep, label and split the questions that need the media.")(curate.curate)
app.command(short_help="Draft timed evidence and boxes for questions.")(ground.ground)
app.command(short_help="Write questions on raw videos, for people to verify.")(questions.questions)
