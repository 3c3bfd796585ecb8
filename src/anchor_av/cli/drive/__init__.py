"""Commands for driving."""

import typer

from anchor_av.cli.drive import annotate, data, predict, train

app = typer.Typer(no_args_is_help=True, help="Driving: import, annotate, train, predict, score.")
app.command("import", short_help="Decode shards of WOD-E2E into frames.")(data.import_records)
app.command(short_help="Validate frames, and give their statistics.")(data.check)
app.command(short_help="Render annotated scenes.")(data.synth)
app.command(short_help="Fill in annotations with tools.")(annotate.annotate)
app.command(short_help="Train a model through the curriculum.")(train.train)
app.command(short_help="Write a submission to the challenge.")(data.submit)
app.command(short_help="Ask models to drive, score and report.")(predict.predict)
app.command(short_help="Score saved replies.")(predict.score)
