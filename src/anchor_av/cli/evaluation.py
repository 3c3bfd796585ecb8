"""Commands that call models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import anchor_av
from anchor_av.cli import options


def demo(
    out: Annotated[
        Path, Option("--out", "-o", metavar="RUN", help="The run's folder, new or to resume.")
    ] = Path("anchor-demo"),
) -> None:
    """Run the whole loop on bundled clips with local models; no key needed."""
    from anchor_av.cli.printing import finish

    finish(anchor_av.demo(out))


def ask(
    context: typer.Context,
    media: Annotated[Path, Argument(metavar="MEDIA", help="A video, audio or image file.")],
    question: Annotated[str, Argument(metavar="QUESTION", help="What to ask about it, in quotes.")],
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help="The model to ask.")],
    option: Annotated[
        list[str] | None, Option(metavar="TEXT", help="An option to choose from. Repeat for more.")
    ] = None,
    segment: Annotated[
        tuple[float, float] | None,
        Option(metavar="START END", help="The part to show, in seconds."),
    ] = None,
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
    """Get one grounded answer about your own file."""
    from anchor_av.cli.printing import print_answer, print_error

    answer = anchor_av.ask(
        media,
        question,
        model,
        options=option or (),
        segment=segment,
        settings=options.parse_settings(context),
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
    out: options.RunOut,
    judge: options.Judges = None,
    witness: options.Witness = None,
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What is shown. Repeat for more. By default full. Also boxes, boxes-no-audio, "
            "no-audio, audio-only, or cue-removal for those five; random-boxes, blind, "
            "transcript-only, shuffled-frames, shifted-audio, swapped-audio, evidence-masked, "
            "evidence-only, frames-subtitles, one-shot, one-shot-other; JointAVBench's av, v, a "
            "and vt, or modalities for the first three.",
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What is asked for: grounded, answer, anchor, jointavbench, art or "
            "art-descriptive. By default a benchmark's own, else grounded.",
        ),
    ] = None,
    media: options.Media = None,
    format: options.DataFormat = None,
    columns: options.Columns = None,
    tag: options.Tags = None,
    limit: options.Limit = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Take a seeded subset of N items, or of N a task.")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Take part I of N, from 1, for `anchor merge`.")
    ] = None,
    dry_run: options.DryRun = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    ray: options.Ray = None,
    gpus_per_worker: options.GpusPerWorker = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Ask each item N times. By default the protocol's.")
    ] = None,
    seed: options.Seed = None,
    shuffle_options: Annotated[
        bool | None,
        Option(
            "--shuffle-options/--no-shuffle-options",
            help="Offer options in a seeded order. By default on for JointAVBench.",
            show_default=False,
        ),
    ] = None,
    circular: Annotated[
        bool, Option("--circular", help="Ask once for each rotation of the options.")
    ] = False,
    audio: options.Audio = None,
    video: options.Video = None,
    transcriber: options.Transcriber = None,
    fps: options.Fps = None,
    max_frames: options.MaxFrames = None,
    max_side: options.MaxSide = None,
    key_frames: options.KeyFrames = False,
    chunk_seconds: options.ChunkSeconds = None,
    chunk_from: Annotated[
        float | None,
        Option(metavar="S", help="Take notes first on any clip this long. ANCHOR uses 20."),
    ] = None,
    clock: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Where the model's times start: media or segment. By default auto."
        ),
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
            witness=witness,
            conditions=condition or (),
            protocol=protocol,
            settings=options.parse_settings(context),
            media=media,
            format=format,
            columns=options.parse_columns(columns),
            tags=options.parse_tags(tag),
            limit=limit,
            sample=sample,
            shard=_shard(shard),
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            ray=ray,
            gpus_per_worker=gpus_per_worker,
            prompts=prompts,
            config=config,
        )
    )


def score(
    run: options.Run,
    judge: options.Judges = None,
    witness: options.Witness = None,
    dry_run: options.DryRun = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    ray: options.Ray = None,
    gpus_per_worker: options.GpusPerWorker = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Score saved replies, without buying them again."""
    from anchor_av.cli.printing import finish

    finish(
        anchor_av.score(
            run,
            judges=judge or (),
            witness=witness,
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            ray=ray,
            gpus_per_worker=gpus_per_worker,
            prompts=prompts,
            config=config,
        )
    )


def audit(
    run: options.Run,
    model: Annotated[
        list[str] | None,
        Option("--model", "-m", metavar="MODEL", help="Take only this model. Repeat for more."),
    ] = None,
    condition: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take only this condition. Repeat for more.")
    ] = None,
    judge: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Compares open answers. By default the run's panel."),
    ] = None,
    repeats: Annotated[
        int | None,
        Option(metavar="N", help="Ask N trials of each kind, not until the verdict is sure."),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="Places the controls and orders the options.")
    ] = 0,
    tag: options.Tags = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    ray: options.Ray = None,
    gpus_per_worker: options.GpusPerWorker = None,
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
            tags=options.parse_tags(tag),
            limit=limit,
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            ray=ray,
            gpus_per_worker=gpus_per_worker,
            prompts=prompts,
            config=config,
        ),
        about="audit",
    )


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    number, _, count = text.partition("/")
    if not (number.strip().isdecimal() and count.strip().isdecimal()):
        raise typer.BadParameter(f"{text!r} is not I/N, such as 1/4.", param_hint="--shard")
    return int(number), int(count)


# MERGED Commands on judges.

app = typer.Typer(
    name="judges", help="Measure how far judges can be trusted.", no_args_is_help=True
)


@app.command(short_help="Measure judges on planted faults.")
def check(
    judge: Annotated[
        list[str], Option("--judge", metavar="MODEL", help="A judge to check. Repeat for more.")
    ],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="Items with reference traces. By default bundled ones."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="A folder for the verdicts, new or to resume."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take only the first N traces.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides which changes are planted.")] = 0,
    margin: Annotated[
        float, Option(metavar="POINTS", help="The least change in a rating that counts.")
    ] = 0.5,
    concurrency: options.Concurrency = 8,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Measure how often judges catch planted faults and ignore harmless changes."""
    from anchor_av.api.judges import check_judges
    from anchor_av.cli.printing import output, say
    from anchor_av.reporting.views.terminal import print_table
    from anchor_av.running.progress import log

    report = check_judges(
        judge,
        data,
        out,
        limit=limit,
        seed=seed,
        margin=margin,
        concurrency=concurrency,
        prompts=prompts,
        config=config,
    )
    for table in report.tables.values():
        print_table(table, output())
    for notice in report.notices:
        say(notice, "yellow")
    if report.path:
        log.info("Every trial: %s", report.path)
    raise typer.Exit(0 if report.complete else 1)
