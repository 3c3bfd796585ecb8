"""Commands for driving."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Exit, Option

from anchor_av import driving
from anchor_av.cli import options
from anchor_av.core.errors import SetupError


@options.takes(options.calling)
def annotate(
    data: Annotated[Path, Argument(metavar="DIR", help="Frame folders, to change in place.")],
    out: Annotated[
        Path | None,
        Option(
            "--out", "-o", metavar="WORK", help="For stored calls and the report. Models need it."
        ),
    ] = None,
    tool: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="masks, lights, location, context, types, signs, implications, rationale or "
            "consistency. Repeat for more. By default, all that have what they need.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="A vision model.")
    ] = None,
    complex_model: Annotated[
        str | None, Option(metavar="MODEL", help="Writes the texts of frames with more elements.")
    ] = None,
    simple_elements: Annotated[
        int, Option(metavar="N", help="The most elements of a frame that stays with --model.")
    ] = 2,
    segmenter: Annotated[
        str | None,
        Option(metavar="MODEL", help="For masks, such as hf/facebook/sam2.1-hiera-tiny."),
    ] = None,
    redo: Annotated[
        bool, Option("--redo", help="Also replace what tools wrote and nobody changed or reviewed.")
    ] = False,
    repair_plans: Annotated[
        bool, Option("--repair-plans", help="Mend conflicts of speed in plan_repair.json.")
    ] = False,
    agreement: Annotated[
        bool, Option("--agreement", help="Change nothing; compare the tools with the labels.")
    ] = False,
    judge: options.Judges = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take only the first N frames.")] = None,
    **shared: Any,
) -> None:
    """Fill in what annotations lack, and flag what needs a person. The same command resumes."""
    from anchor_av.cli.printing import finish

    finish(
        driving.annotate(
            data,
            out,
            tools=tool or (),
            model=model,
            complex_model=complex_model,
            simple_elements=simple_elements,
            segmenter=segmenter,
            redo=redo,
            repair_plans=repair_plans,
            agreement=agreement,
            judges=judge or (),
            limit=limit,
            **shared,
        )
    )


Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="For the frame folders.")]
Workers = Annotated[int | None, Option(metavar="N", help="Processes. By default, one a core.")]


def synth(
    out: Out,
    scenes: Annotated[int, Option("--scenes", "-n", metavar="SCENES", help="Scenes in all.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same scenes.")] = 0,
    frames: Annotated[int, Option(metavar="N", help="Frames a scene, at 10 Hz; up to 20.")] = 5,
    scale: Annotated[
        float, Option(metavar="S", help="The panorama's size, as a share of 2916 x 1079.")
    ] = 1.0,
    records: Annotated[bool, Option(help="Also write the cameras as TFRecord shards.")] = True,
    workers: Workers = None,
) -> None:
    """Render annotated scenes whose right action follows from what is visible."""
    from anchor_av import driving
    from anchor_av.running.progress import log

    driving.synth(
        out, scenes, seed=seed, frames=frames, scale=scale, records=records, workers=workers
    )
    log.info("Scenes in %s: %d.", out, scenes)


def import_records(
    records: Annotated[list[Path], Argument(metavar="RECORDS...", help="Shards, or their folder.")],
    out: Out,
    workers: Workers = None,
) -> None:
    """Decode WOD-E2E's TFRecord shards into frame folders. The same command again resumes."""
    from anchor_av import driving
    from anchor_av.cli.printing import describe
    from anchor_av.running.progress import log

    done = driving.import_records(records, out, workers=workers)
    for line in describe(done.problems):
        log.warning("%s", line)
    log.info(
        "Scenes: %d. Frames written to %s: %d; there already: %d.",
        done.scenes,
        out,
        done.written,
        done.kept,
    )
    raise Exit(1 if any(problem.severity == "error" for problem in done.problems) else 0)


def check(
    root: Annotated[Path, Argument(metavar="DIR", help="A folder of frames.")],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.html", help="Also write a page.")
    ] = None,
    workers: Workers = None,
) -> None:
    """List every problem of a folder of frames, and give its statistics."""
    from anchor_av import driving
    from anchor_av.cli.printing import describe, finish, say

    checked = driving.check(root, out=out, workers=workers)
    for line in describe(checked.problems):
        say(line)
    faults = sum(problem.severity != "warning" for problem in checked.problems)
    say(f"Problems: {faults}. Warnings: {len(checked.problems) - faults}.\n")
    finish(checked.report)


def submit(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that `predict` made.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE.tar.gz", help="File to write.")],
    account: Annotated[str, Option(metavar="EMAIL", help="As registered with Waymo.")],
    method: Annotated[str, Option(metavar="NAME", help="The name on the leaderboard.")],
    parameters: Annotated[str, Option(metavar="SIZE", help="The model's size, such as 8B.")],
    public_model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A public model that it was pretrained from. Repeat for more."),
    ] = None,
    no_public_models: Annotated[
        bool, Option("--no-public-models", help="It was pretrained from none.")
    ] = False,
    author: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat for more.")] = None,
    affiliation: Annotated[str, Option(metavar="TEXT", help="Of the authors.")] = "",
    description: Annotated[str, Option(metavar="TEXT", help="Of the method.")] = "",
    link: Annotated[str, Option(metavar="URL", help="To a paper or a page.")] = "",
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="If the run has several.")
    ] = None,
    frames: Annotated[
        Path | None, Option(metavar="FILE", help="Only the frames named here, as for `predict`.")
    ] = None,
    missing: Annotated[
        Literal["refuse", "omit", "zeros"], Option(help="For a frame without a trajectory.")
    ] = "refuse",
) -> None:
    """Write a run's trajectories as a submission to Waymo's challenge. Nothing is uploaded."""
    from anchor_av import driving
    from anchor_av.running.progress import log

    if bool(public_model) == no_public_models:
        raise SetupError(
            "Waymo asks which public models were used in pretraining. "
            "Give either --public-model NAME or --no-public-models."
        )
    done = driving.submit(
        run,
        out,
        account=account,
        method=method,
        parameters=parameters,
        public_models=public_model or (),
        authors=author or (),
        affiliation=affiliation,
        description=description,
        link=link,
        model=model,
        frames=frames,
        missing=missing,
    )
    log.info("Trajectories written to %s: %d.", out, done.frames)
    if done.missing:
        fate = "left out" if missing == "omit" else "submitted as standing still"
        log.warning(
            "Frames without a trajectory, %s: %d. The first: %s.",
            fate,
            len(done.missing),
            done.missing[0],
        )
    raise Exit(1 if done.missing else 0)


@options.takes(options.calling)
def predict(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder of frame folders.")],
    model: options.Models,
    out: Annotated[
        Path, Option("--out", "-o", metavar="RUN", help="Run folder, new or to resume.")
    ],
    judge: options.Judges = None,
    rated: Annotated[
        bool, Option("--rated", help="Ask only frames that have rated trajectories.")
    ] = False,
    frames: Annotated[
        Path | None, Option(metavar="FILE", help="Ask only the frames named here, one a line.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Ask only the first N frames.")] = None,
    chain: Annotated[
        Literal["grounded", "ungrounded", "trajectory"] | None,
        Option(
            help="What a model writes; grounded by default. A trained checkpoint keeps its own."
        ),
    ] = None,
    max_side: Annotated[
        int | None, Option(metavar="PIXELS", help="The panorama's width as sent; its own.")
    ] = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    fresh: options.Fresh = False,
    **shared: Any,
) -> None:
    """Ask models to drive, score and report. The same command again resumes."""
    from anchor_av.cli.printing import finish

    finish(
        driving.predict(
            data,
            model,
            out,
            judges=judge or (),
            rated=rated,
            frames=frames,
            limit=limit,
            chain=chain,
            max_side=max_side,
            temperature=temperature,
            max_tokens=max_tokens,
            fresh=fresh,
            **shared,
        )
    )


@options.takes(options.calling)
def score(
    run: Annotated[
        Path, Argument(metavar="RUN", help="A folder that `anchor drive predict` made.")
    ],
    judge: options.Judges = None,
    **shared: Any,
) -> None:
    """Score saved replies, without buying them again."""
    from anchor_av.cli.printing import finish

    finish(driving.score(run, judges=judge or (), **shared))


def train(
    data: Annotated[Path, Argument(metavar="DIR", help="Annotated frame folders.")],
    recipe: Annotated[
        str,
        Option(metavar="NAME_OR_FILE", help="Such as qwen3-vl-8b, smolvlm2-256m or mine.toml."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="For models and the log.")],
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="TABLE.SETTING=VALUE",
            help="Change the recipe, as in style.chain=ungrounded. Repeat for more.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the frames, steps and sampling shares, and stop.")
    ] = False,
) -> None:
    """Train a model through the curriculum. The same command resumes. Needs the `train` extra."""
    from anchor_av import driving
    from anchor_av.cli.printing import say
    from anchor_av.driving.training.recipe import parse_override

    overrides = dict(map(parse_override, settings or ()))
    trained = driving.train(data, out, recipe=recipe, overrides=overrides, dry_run=dry_run)
    say(trained.plan if trained.model is None else f"hf/{trained.model}")


app = typer.Typer(no_args_is_help=True, help="Driving: import, annotate, train, predict, score.")
app.command("import", short_help="Decode shards of WOD-E2E into frames.")(import_records)
app.command(short_help="Validate frames, and give their statistics.")(check)
app.command(short_help="Render annotated scenes.")(synth)
app.command(short_help="Fill in annotations with tools.")(annotate)
app.command(short_help="Train a model through the curriculum.")(train)
app.command(short_help="Write a submission to the challenge.")(submit)
app.command(short_help="Ask models to drive, score and report.")(predict)
app.command(short_help="Score saved replies.")(score)
