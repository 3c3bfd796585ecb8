"""Commands that call models."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import anchor_av
from anchor_av.cli import options


def demo(
    out: Annotated[
        Path, Option("--out", "-o", metavar="RUN", help="The run's folder, new or to resume.")
    ] = Path("anchor-demo"),
    offline: Annotated[
        bool, Option("--offline", help="Stop before the pretrained model, which is a download.")
    ] = False,
) -> None:
    """Watch the audit expose a cheating network, then ask a pretrained model. It needs no key."""
    from anchor_av.api.demo import pretrained_answer
    from anchor_av.cli.printing import print_answer, show

    show(anchor_av.demo(out), brief=True)
    if not offline:
        print_answer(pretrained_answer(out))


@options.takes(
    options.settings(*options.SAMPLING, "audio", "frames", "key_frames", "chunk_seconds")
)
def ask(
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
    dry_run: options.DryRun = False,
    max_cost: options.MaxCost = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
    **shared: Any,
) -> None:
    """Get one grounded answer about your own file."""
    from anchor_av.cli.printing import finish, print_answer, print_error

    answer = anchor_av.ask(
        media,
        question,
        model,
        options=option or (),
        segment=segment,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
        **shared,
    )
    if isinstance(answer, anchor_av.Report):
        finish(answer)
    if answer.status == "failed":
        print_error(answer.reason)
    else:
        print_answer(answer)
    raise typer.Exit(0 if answer.answer else 1)


@options.takes(
    options.scoring,
    options.reading,
    options.selecting,
    options.calling,
    options.cluster,
    options.settings(),
)
def run(
    data: options.Data,
    model: options.Models,
    out: options.RunOut,
    witness: options.Witness = None,
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What is shown. Repeat for more. By default full. Also boxes, boxes-no-audio, "
            "no-audio, audio-only, or cue-removal for those five; random-boxes, blind, "
            "transcript-only, shuffled-frames, shifted-audio, swapped-audio, evidence-masked, "
            "evidence-only, frames-subtitles, one-shot, one-shot-other; JointAVBench's av, v, a "
            "and vt, or modalities for the first three; or your own as FILE.py:NAME.",
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What is asked for: grounded, answer, a benchmark's name, or "
            "art-descriptive. By default a benchmark's own, else grounded.",
        ),
    ] = None,
    sample: options.Sample = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Take part I of N, from 1, for `anchor merge`.")
    ] = None,
    prompt: Annotated[
        str | None,
        Option(metavar="TEXT", help="Your own prompt. {question} and {options} may be in it."),
    ] = None,
    fresh: options.Fresh = False,
    verbose: options.Verbose = False,
    **shared: Any,
) -> None:
    """Ask, score and report. The same command again resumes."""
    from anchor_av.media.workers import start_workers

    start_workers()
    from anchor_av.cli.printing import finish

    finish(
        anchor_av.run(
            data,
            model,
            out,
            witness=witness,
            conditions=condition or (),
            protocol=protocol,
            sample=sample,
            shard=_shard(shard),
            prompt=prompt,
            fresh=fresh,
            **shared,
        ),
        brief=not verbose,
    )


@options.takes(options.scoring, options.calling, options.cluster)
def score(
    run: options.Run,
    witness: options.Witness = None,
    verbose: options.Verbose = False,
    **shared: Any,
) -> None:
    """Score saved replies, without buying them again."""
    from anchor_av.cli.printing import finish

    finish(anchor_av.score(run, witness=witness, **shared), brief=not verbose)


@options.takes(options.selecting, options.calling, options.cluster)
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
    benchmark: options.OwnBenchmark = None,
    **shared: Any,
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
            benchmark=benchmark,
            **shared,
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


app = typer.Typer(
    name="judges", help="Measure how far judges can be trusted.", no_args_is_help=True
)


@app.command(short_help="Measure judges on planted faults.")
@options.takes(options.calling)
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
    **shared: Any,
) -> None:
    """Measure how often judges catch planted faults and ignore harmless changes."""
    from anchor_av.api.judges import check_judges
    from anchor_av.cli.printing import output, say
    from anchor_av.reporting.terminal import print_table
    from anchor_av.running.progress import log

    report = check_judges(judge, data, out, limit=limit, seed=seed, margin=margin, **shared)
    for table in report.tables.values():
        print_table(table, output())
    for notice in report.notices:
        say(notice, "yellow")
    if report.path:
        log.info("Every trial: %s", report.path)
    raise typer.Exit(0 if report.complete else 1)
