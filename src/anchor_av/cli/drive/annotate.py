"""The command that runs the annotation tools."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from anchor_av import driving
from anchor_av.cli import options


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
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate requests, tokens and cost, without a call.")
    ] = False,
    concurrency: options.Concurrency = 8,
    batch: options.Batch = False,
    max_cost: options.MaxCost = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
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
            dry_run=dry_run,
            concurrency=concurrency,
            batch=batch,
            max_cost=max_cost,
            prompts=prompts,
            config=config,
        )
    )
