"""Commands on driving data."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from anchor_av.core.errors import SetupError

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
