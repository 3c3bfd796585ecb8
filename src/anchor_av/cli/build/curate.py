"""`anchor build curate`."""

from typing import Annotated

import typer
from typer import Option

import anchor_av
from anchor_av.cli import options


def curate(
    context: typer.Context,
    data: options.Data,
    model: Annotated[
        str, Option("--model", "-m", metavar="MODEL", help="The model that screens the questions.")
    ],
    out: options.BuildOut,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="Decides whether open answers are right.")
    ] = None,
    labeller: Annotated[
        str | None, Option(metavar="MODEL", help="Assigns categories and domains. By default -m.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="A class to keep: joint, visual, audio, either, guessable or unsolved. Repeat "
            "for more. By default the first four.",
        ),
    ] = None,
    splits: Annotated[
        tuple[float, float, float],
        Option(metavar="TRAIN VALIDATION TEST", help="The share of each split."),
    ] = (80, 10, 10),
    media: options.Media = None,
    format: options.DataFormat = None,
    columns: options.Columns = None,
    tag: options.Tags = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    repeats: Annotated[
        int | None,
        Option(metavar="N", help="Ask each order N times. By default enough for four trials."),
    ] = None,
    seed: options.Seed = None,
    audio: options.Audio = None,
    video: options.Video = None,
    transcriber: options.Transcriber = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    key_frames: options.KeyFrames = False,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    guided: options.Guided = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Keep the questions that need the media; label and split them.

    The same command again resumes.
    """
    from anchor_av.cli.printing import finish_build
    from anchor_av.core.screening import NEEDS_MEDIA

    finish_build(
        anchor_av.build_curate(
            data,
            model,
            out,
            judge=judge,
            labeller=labeller,
            keep=keep or NEEDS_MEDIA,
            splits=splits,
            settings=options.parse_settings(context),
            media=media,
            format=format,
            columns=options.parse_columns(columns),
            tags=options.parse_tags(tag),
            limit=limit,
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            prompts=prompts,
            config=config,
        ),
        then="anchor build ground {} -m MODEL -o DIR",
    )
