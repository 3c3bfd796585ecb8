"""`anchor build questions`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import anchor_av
from anchor_av.cli import options


def questions(
    context: typer.Context,
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="Videos, or folders of them.")],
    model: Annotated[
        str,
        Option(
            "--model", "-m", metavar="MODEL", help="The model for every role not given to another."
        ),
    ],
    out: options.BuildOut,
    visual_captioner: Annotated[
        str | None, Option(metavar="MODEL", help="Describes each scene's picture.")
    ] = None,
    audio_captioner: Annotated[
        str | None,
        Option(metavar="MODEL", help="Describes voices, sounds and music. Nine tasks need one."),
    ] = None,
    writer: Annotated[
        str | None, Option(metavar="MODEL", help="Writes questions and distractors from captions.")
    ] = None,
    checker: Annotated[
        str | None, Option(metavar="MODEL", help="Checks them, and finds their intervals.")
    ] = None,
    screener: Annotated[
        str | None, Option(metavar="MODEL", help="Tries each with and without picture and sound.")
    ] = None,
    transcriber: options.Transcriber = None,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="A task: STL, SPL, SOOG, SOER, SPER, MPTI, VSSR; CSA, MPO, PTG, AFA, PDP; AVDM, "
            "MESI or CRI. Repeat for more. By default all.",
        ),
    ] = None,
    synopses: Annotated[
        Path | None,
        Option(metavar="DIR", help="Holds NAME.txt for NAME.mp4. Missing ones are written."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take only the first N videos.")] = None,
    per_task: Annotated[
        int | None, Option(metavar="N", help="At most N questions of a task on each video.")
    ] = None,
    min_scene_seconds: Annotated[
        float | None, Option(metavar="S", help="The shortest shot. By default 5.")
    ] = None,
    max_scene_seconds: Annotated[
        float | None, Option(metavar="S", help="The longest scene. By default 60.")
    ] = None,
    merge_similarity: Annotated[
        float | None,
        Option(
            metavar="X",
            help="Join shots that share more of their colours; 1 joins none. By default 0.7.",
        ),
    ] = None,
    max_prompt_tokens: Annotated[
        int | None, Option(metavar="N", help="A longer prompt is not sent. By default 30000.")
    ] = None,
    seed: options.Seed = None,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    video: options.Video = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    guided: options.Guided = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Write questions that need both picture and sound, for people to verify.

    The same command again resumes. What it asks depends on what the models write, so it has no
    --dry-run: try --limit 1 first, and set --max-cost.
    """
    from anchor_av.cli.printing import finish_build

    finish_build(
        anchor_av.build_questions(
            videos,
            model,
            out,
            visual_captioner=visual_captioner,
            audio_captioner=audio_captioner,
            writer=writer,
            checker=checker,
            screener=screener,
            tasks=task or (),
            synopses=synopses,
            limit=limit,
            per_task=per_task,
            min_scene_seconds=min_scene_seconds,
            max_scene_seconds=max_scene_seconds,
            merge_similarity=merge_similarity,
            max_prompt_tokens=max_prompt_tokens,
            settings=options.parse_settings(context),
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            prompts=prompts,
            config=config,
        ),
        then="anchor studio {}",
    )
