"""`anchor drive train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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
