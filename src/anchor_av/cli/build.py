"""Commands that build benchmarks."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import anchor_av
from anchor_av.cli import options


@options.takes(
    options.reading,
    options.selecting,
    options.calling,
    options.settings(*options.SAMPLING, "audio", "key_frames", "repeats", "seed"),
)
def curate(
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
    **shared: Any,
) -> None:
    """Keep the questions that need the media; label and split them.

    The same command again resumes.
    """
    from anchor_av.cli.printing import finish_build
    from anchor_av.core.modality import NEEDS_MEDIA

    finish_build(
        anchor_av.build_curate(
            data,
            model,
            out,
            judge=judge,
            labeller=labeller,
            keep=keep or NEEDS_MEDIA,
            splits=splits,
            **shared,
        ),
        then="anchor build ground {} -m MODEL -o DIR",
    )


@options.takes(
    options.reading,
    options.selecting,
    options.calling,
    options.settings(*options.SAMPLING, "audio", "key_frames", "chunk_seconds"),
)
def ground(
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
    **shared: Any,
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
            **shared,
        ),
        then="anchor studio {}",
    )


@options.takes(options.calling, options.settings(*options.SAMPLING, "seed"))
def questions(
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
    **shared: Any,
) -> None:
    """Write questions that need both picture and sound, for people to verify.

    The same command again resumes. What it asks depends on what the models write, so --dry-run
    counts only the captions. Try --limit 1 first, and set --max-cost.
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
            **shared,
        ),
        then="anchor studio {}",
    )


app = typer.Typer(no_args_is_help=True, help="Curate, ground and write questions on real videos.")
app.command(short_help="Keep, label and split the questions that need the media.")(curate)
app.command(short_help="Draft timed evidence and boxes for questions.")(ground)
app.command(short_help="Write questions on raw videos, for people to verify.")(questions)
