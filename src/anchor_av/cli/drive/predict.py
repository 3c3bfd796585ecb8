"""Commands that evaluate models on driving frames."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from anchor_av import driving
from anchor_av.cli import options


def predict(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder of frame folders.")],
    model: Annotated[
        list[str], Option("--model", "-m", metavar="MODEL", help="A model to ask. Repeat for more.")
    ],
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
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate requests, tokens and cost, without a call.")
    ] = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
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
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            prompts=prompts,
            config=config,
        )
    )


def score(
    run: Annotated[
        Path, Argument(metavar="RUN", help="A folder that `anchor drive predict` made.")
    ],
    judge: options.Judges = None,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
) -> None:
    """Score saved replies, without buying them again."""
    from anchor_av.cli.printing import finish

    finish(
        driving.score(
            run,
            judges=judge or (),
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            prompts=prompts,
            config=config,
        )
    )
