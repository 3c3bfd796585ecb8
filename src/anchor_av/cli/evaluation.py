"""Commands that call models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import anchor_av
from anchor_av.cli import options

if TYPE_CHECKING:
    from anchor_av.core.settings import Settings


def demo(
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Run folder.")] = Path(
        "anchor-demo"
    ),
) -> None:
    """Run the whole loop on bundled clips with local models; no key needed."""
    from anchor_av.cli.printing import finish

    finish(anchor_av.demo(out))


def ask(
    context: typer.Context,
    media: Annotated[Path, Argument(metavar="MEDIA", help="A video, audio or image file.")],
    question: Annotated[str, Argument(metavar="QUESTION")],
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help="The model to ask.")],
    option: Annotated[
        list[str] | None, Option(metavar="TEXT", help="An option to choose from. Repeat for each.")
    ] = None,
    segment: Annotated[
        tuple[float, float] | None,
        Option(metavar="START END", help="The part to show, in seconds."),
    ] = None,
    audio: options.Audio = None,
    transcriber: options.Transcriber = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    chunk_seconds: options.ChunkSeconds = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    guided: options.Guided = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Get one grounded answer about your own file."""
    from anchor_av.cli.printing import print_answer, print_error

    answer = anchor_av.ask(
        media,
        question,
        model,
        options=option or (),
        segment=segment,
        settings=_settings(context),
        prompts=prompts,
        config=config,
    )
    if answer.status == "failed":
        print_error(answer.reason)
    else:
        print_answer(answer)
    raise typer.Exit(0 if answer.answer else 1)


def run(
    context: typer.Context,
    data: options.Data,
    model: Annotated[
        list[str], Option("--model", "-m", metavar="MODEL", help="A model to ask. Repeat for more.")
    ],
    out: Annotated[
        Path, Option("--out", "-o", metavar="RUN", help="Run folder, new or to resume.")
    ],
    judge: options.Judges = None,
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What is shown; repeat for more. full (the default), boxes, boxes-no-audio, "
            "no-audio, audio-only, or cue-removal for these five; random-boxes, blind, "
            "transcript-only, shuffled-frames, shifted-audio, swapped-audio, evidence-masked, "
            "evidence-only.",
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        Option(metavar="NAME", help="grounded, anchor (the default for its own files) or answer."),
    ] = None,
    media: options.Media = None,
    limit: Annotated[int | None, Option(metavar="N", help="Ask only the first N items.")] = None,
    concurrency: options.Concurrency = 8,
    repeats: Annotated[int | None, Option(metavar="N", help="Ask each item N times.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For conditions that use chance.")] = None,
    audio: options.Audio = None,
    transcriber: options.Transcriber = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    chunk_seconds: options.ChunkSeconds = None,
    chunk_from: Annotated[
        float | None,
        Option(metavar="S", help="Take notes first on any clip this long. ANCHOR uses 20."),
    ] = None,
    clock: Annotated[
        str | None,
        Option(metavar="NAME", help="Where the model's times start: auto, media or segment."),
    ] = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    guided: options.Guided = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Ask, score and report. The same command again resumes."""
    from anchor_av.cli.printing import finish

    finish(
        anchor_av.run(
            data,
            model,
            out,
            judges=judge or (),
            conditions=condition or (),
            protocol=protocol,
            settings=_settings(context),
            media=media,
            limit=limit,
            concurrency=concurrency,
            prompts=prompts,
            config=config,
        )
    )


def score(
    run: options.Run,
    judge: options.Judges = None,
    concurrency: options.Concurrency = 8,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Score saved replies, without buying them again."""
    from anchor_av.cli.printing import finish

    finish(
        anchor_av.score(
            run, judges=judge or (), concurrency=concurrency, prompts=prompts, config=config
        )
    )


def audit(
    run: options.Run,
    model: Annotated[
        list[str] | None, Option("--model", "-m", metavar="MODEL", help="Audit only this model.")
    ] = None,
    condition: Annotated[
        list[str] | None, Option(metavar="NAME", help="Audit only this condition.")
    ] = None,
    judge: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Compares open answers. By default the run's panel."),
    ] = None,
    repeats: Annotated[
        int, Option(metavar="N", help="Trials of each kind. A reply costs up to 6N requests.")
    ] = 3,
    seed: Annotated[int, Option(metavar="N", help="Places the control masks.")] = 0,
    limit: Annotated[int | None, Option(metavar="N", help="Audit only the first N items.")] = None,
    concurrency: options.Concurrency = 8,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Test each reply's own citations by removing them."""
    from anchor_av.cli.printing import finish

    finish(
        anchor_av.audit(
            run,
            models=model or (),
            conditions=condition or (),
            judges=judge or (),
            repeats=repeats,
            seed=seed,
            limit=limit,
            concurrency=concurrency,
            prompts=prompts,
            config=config,
        )
    )


def _settings(context: typer.Context) -> "Settings":
    """The options that are named after a setting, where they were given."""
    from anchor_av.core.settings import Settings, validated

    given = {
        k: v for k, v in context.params.items() if k in Settings.model_fields and v is not None
    }
    return validated(Settings, given, "Options")
