"""`anchor drive synth`: render any number of scenes, in the files of the real data."""

from pathlib import Path

from anchor_av.core.errors import SetupError
from anchor_av.driving.data.documents import Fields, read_document, write_document
from anchor_av.driving.data.folders import add_clusters, read_clusters, writing_into
from anchor_av.driving.data.layout import SCENES_PER_PARTITION
from anchor_av.driving.data.workers import in_order
from anchor_av.driving.synthetic.scenes import make_scene, scene_id
from anchor_av.extras import require
from anchor_av.formats.files.text import unusable
from anchor_av.parallel import process_count

RECORDS_FOLDER = "records"
_SETTINGS_FILE = "synth.json"
_MAX_SCENES, _MAX_FRAMES = 1_000_000, 20
_SCALES = (0.1, 1.0)
# Starting a process takes about as long as rendering this many full-size frames.
_FRAMES_PER_PROCESS = 10


def synth(
    out: str | Path,
    scenes: int,
    *,
    seed: int = 0,
    frames: int = 5,
    scale: float = 1.0,
    records: bool = True,
    workers: int | None = None,
) -> Path:
    """Write annotated scenes into the folder `out`, and return it.

    A scene depends only on the seed and its number, so a larger count adds to what is there.

    Args:
        out: The folder: new, empty, or filled before with the same settings.
        scenes: The number of scenes in all.
        seed: Any whole number. Two seeds share no scene.
        frames: Frames in a scene, a tenth of a second apart; up to 20.
        scale: The panorama's size, as a share of 2916 x 1079; from 0.1 to 1.
        records: Whether to write each scene's cameras as a TFRecord shard in `out/records`.
        workers: The number of processes. By default, one a core.

    Raises:
        SetupError: An argument is out of range, or the `driving` extra is missing.
        DataError: The folder cannot be written, or holds something else.
    """
    _require_within("The number of scenes", scenes, 1, _MAX_SCENES)
    _require_within("The number of frames", frames, 1, _MAX_FRAMES)
    _require_within("The scale", scale, *_SCALES)
    require("Rendering scenes", "driving", "cv2", "google.protobuf", "google_crc32c")
    from anchor_av.driving.synthetic.rendering import write_scene

    root, shards = Path(out), Path(out, RECORDS_FOLDER)
    processes = process_count(workers, int(scenes * frames * scale**2 / _FRAMES_PER_PROCESS))
    with writing_into(root):
        _claim(
            root, {"version": 1, "seed": seed, "frames": frames, "scale": scale, "records": records}
        )
        jobs = [
            (
                seed,
                index,
                frames,
                scale,
                folder,
                shards / f"synth.tfrecord-{index:06}" if records else None,
            )
            for index in range(scenes)
            if not (folder := _folder(root, seed, index)).exists()
        ]
        made = dict(in_order("Rendering scenes", write_scene, jobs, processes))
        if records:
            # An interrupted run leaves scenes that the file does not list.
            known = {**read_clusters(shards), **made}
            ids = (scene_id(seed, index) for index in range(scenes))
            add_clusters(
                shards,
                {
                    name: known.get(name) or make_scene(seed, index).script.cluster
                    for index, name in enumerate(ids)
                },
            )
    return root


def _require_within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise SetupError(f"{name} is {value}. Choose from {least:,} to {most:,}.")


def _folder(root: Path, seed: int, index: int) -> Path:
    return root / f"p{index // SCENES_PER_PARTITION + 1}--synth" / scene_id(seed, index)


def _claim(root: Path, settings: Fields) -> None:
    path = root / _SETTINGS_FILE
    if path.exists():
        before = read_document(path, [])
        for key, value in settings.items():
            if before.get(key) != value:
                message = f"these scenes have {key} {before.get(key)}, not {value}."
                raise unusable(path, f"{message} Give the same settings, or choose another folder.")
    elif any(not entry.name.startswith(".") for entry in root.iterdir()):
        raise unusable(root, "this folder holds other files. Choose a new or an empty one.")
    else:
        write_document(path, settings)
