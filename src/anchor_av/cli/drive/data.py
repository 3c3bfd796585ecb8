"""Commands on driving data."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
