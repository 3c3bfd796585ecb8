"""Writing one scene: its frame folders, and its shard."""

from contextlib import ExitStack
from pathlib import Path

from anchor_av.driving.data.drafts import drafting, fill
from anchor_av.driving.data.tfrecords import framed
from anchor_av.driving.data.waymo import encode_record
from anchor_av.driving.synthetic.labelling import DECIDING_FRAME, labelled, seconds_of
from anchor_av.driving.synthetic.rendering import render
from anchor_av.driving.synthetic.scenes import make_scene
from anchor_av.formats.files.atomic import replacing

# The script holds for about a second on either side of the decision.
_MOST_FRAMES_BEFORE = 10


def write_clip(
    seed: int, index: int, frames: int, scale: float, folder: Path, shard: Path | None
) -> tuple[str, str]:
    """Returns the scene's id and cluster."""
    scene = make_scene(seed, index)
    first = DECIDING_FRAME - min(frames - 1, _MOST_FRAMES_BEFORE)
    with drafting(folder) as draft, ExitStack() as stack:
        records = stack.enter_context(replacing(shard)) if shard else None
        for number in range(first, first + frames):
            shot = render(scene, seconds_of(number), scale)
            frame, annotation = labelled(scene, number, shot)
            fill(draft / frame.name, frame, shot.panorama, annotation)
            if records:
                records.write(framed(encode_record(frame, shot.pictures)))
    return scene.id, scene.script.cluster
