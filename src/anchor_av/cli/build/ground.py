"""`anchor build ground`."""

from typing import Annotated

import typer
from typer import Option

import anchor_av
from anchor_av.cli import options


def ground(
    context: typer.Context,
    data: options.Data,
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help="The model that drafts.")],
    out: options.BuildOut,
    segmenter: Annotated[
        str,
        Option(
            metavar="MODEL",
            help="Finds and tracks objects: SAM3; DETECTOR+TRACKER, such as the light "
            "hf/facebook/detr-resnet-50+hf/facebook/sam2.1-hiera-tiny; a tracker alone; or none.",
        ),
    ] = "hf/facebook/sam3",
    sounds: Annotated[
        str | None,
        Option(metavar="MODEL", help="Names sounds: an audio classifier, or a model that hears."),
    ] = None,
    track_frames: Annotated[
        int, Option(metavar="N", help="The most frames to track in one span, at 2 a second.")
    ] = 16,
    device: Annotated[
        str | None,
        Option(metavar="NAME", help="Where the segmenter and a classifier run: cpu, cuda or mps."),
    ] = None,
    media: options.Media = None,
    format: options.DataFormat = None,
    columns: options.Columns = None,
    tag: options.Tags = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    audio: options.Audio = None,
    video: options.Video = None,
    transcriber: options.Transcriber = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    key_frames: options.KeyFrames = False,
    chunk_seconds: options.ChunkSeconds = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    guided: options.Guided = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Draft timed evidence with tracked boxes, check it, and rank it for people to refine.

    Evidence from people, a generator or the source is kept. The same command again resumes.
    """
    from anchor_av.cli.printing import finish_build

    finish_build(
        anchor_av.build_ground(
            data,
            model,
            out,
            segmenter=segmenter,
            sounds=sounds,
            track_frames=track_frames,
            device=device,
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
        then="anchor studio {}",
    )
