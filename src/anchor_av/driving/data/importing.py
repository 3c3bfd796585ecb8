"""`anchor drive import`: decode WOD-E2E's shards into frame folders.

Processes unpack whole shards out of sight. Their frames are then moved into place in the order of
the shards, so that the partitions do not depend on which process ends first.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from anchor_av.core.digests import digest
from anchor_av.core.errors import Problem, SetupError
from anchor_av.driving.data import folders
from anchor_av.driving.data.documents import Fields, as_list, read_document, write_document
from anchor_av.driving.data.folders import writing_into
from anchor_av.driving.data.layout import (
    PARTITION,
    RATED_FOLDER,
    RATED_INDEX,
    SCENES_PER_PARTITION,
    natural,
)
from anchor_av.driving.data.workers import in_order
from anchor_av.extras import require
from anchor_av.formats.files.text import unusable
from anchor_av.parallel import process_count

_STAGING_FOLDER = ".importing"
_SUFFIX = "--waymo"
_BYTES_PER_PROCESS = 20_000_000


@dataclass(frozen=True)
class Imported:
    scenes: int
    # Frames that were written, and those that the folder had already.
    written: int
    kept: int
    # Each error is a record, or the rest of a shard, that was left out.
    problems: tuple[Problem, ...]


def import_records(
    records: str | Path | Sequence[str | Path], out: str | Path, *, workers: int | None = None
) -> Imported:
    """Decode TFRecord shards into frame folders under `out`.

    Only the files that a frame lacks are written, so the same call resumes, and a folder of
    annotations gets its panoramas. No annotation is ever changed.

    Args:
        records: Shards, or folders of them.
        out: The data set's root. Give each split its own.
        workers: The number of processes. By default, one a core.

    Raises:
        SetupError: The `driving` extra is missing, or another import is writing to `out`.
        DataError: A shard is missing, or `out` cannot be written.
    """
    require("Importing records", "driving", "cv2", "google.protobuf", "google_crc32c")
    from anchor_av.driving.data.unpacking import finish_scene, unpack

    shards, root = _shards(records), Path(out)
    processes = process_count(workers, sum(s.stat().st_size for s in shards) // _BYTES_PER_PROCESS)
    clusters = [folders.read_clusters(folder) for folder in dict.fromkeys(s.parent for s in shards)]
    with writing_into(root), _import_lock(root):
        partitions = _Partitions(root)
        scene_folders = {
            scene: str(scene_folder) for scene, scene_folder in partitions.scene_folders.items()
        }
        jobs = [
            (shard, root / _STAGING_FOLDER / digest(str(shard.resolve())), scene_folders)
            for shard in shards
        ]
        problems: list[Problem] = []
        for index, unpacked in enumerate(in_order("Reading shards", unpack, jobs, processes)):
            problems += unpacked.problems
            if duplicates := [
                name for name in unpacked.names if not partitions.add(name, jobs[index][1])
            ]:
                message = f"{len(duplicates)} of its frames came before, such as {duplicates[0]}. "
                problems.append(
                    Problem(str(shards[index]), None, f"{message}The first is kept.", "warning")
                )
        shutil.rmtree(root / _STAGING_FOLDER, ignore_errors=True)
        scenes = [(partitions.scene_folders[scene], root) for scene in partitions.scenes]
        finished = list(in_order("Smoothing intents", finish_scene, scenes, processes))
        problems += [problem for _, found in finished for problem in found]
        _index_rated(root, [entry for entries, _ in finished for entry in entries])
        folders.add_clusters(
            root, {s: known[s] for known in clusters for s in partitions.scenes if s in known}
        )
    return Imported(
        len(scenes), partitions.written, len(partitions.names) - partitions.written, tuple(problems)
    )


class _Partitions:
    """The partitions under a root, and the frames that this import has put there."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.scene_folders: dict[str, Path] = {}
        self.scenes: dict[str, None] = {}
        self.names: set[str] = set()
        self.written = self._number = self._free_places = 0
        for partition in sorted(root.iterdir(), key=lambda folder: natural(folder.name)):
            if partition.is_dir() and (named := PARTITION.fullmatch(partition.name)):
                scenes = {scene.name: scene for scene in partition.iterdir() if scene.is_dir()}
                self.scene_folders = scenes | self.scene_folders
                self._number = int(named[1])
                self._free_places = SCENES_PER_PARTITION - len(scenes) if named[2] == _SUFFIX else 0

    def add(self, name: str, staging: Path) -> bool:
        """Move the files that a frame lacks from `staging`. Return False for a duplicate frame."""
        if name in self.names:
            return False
        scene = name.rpartition("-")[0]
        self.names.add(name)
        self.scenes[scene] = None
        if (staging / name).is_dir():
            folder = self._scene_folder(scene) / name
            if folder.exists():
                missing = [f for f in (staging / name).iterdir() if not (folder / f.name).exists()]
                for file in missing:
                    shutil.move(file, folder / file.name)
                self.written += bool(missing)
            else:
                shutil.move(staging / name, folder)
                self.written += 1
        return True

    def _scene_folder(self, scene: str) -> Path:
        if scene not in self.scene_folders:
            if self._free_places <= 0:
                self._number, self._free_places = self._number + 1, SCENES_PER_PARTITION
            self._free_places -= 1
            self.scene_folders[scene] = self.root / f"p{self._number}{_SUFFIX}" / scene
            self.scene_folders[scene].mkdir(parents=True)
        return self.scene_folders[scene]


def _shards(records: str | Path | Sequence[str | Path]) -> list[Path]:
    """List the shards once each and by name, so that the order of the arguments changes nothing."""
    shards: dict[Path, Path] = {}
    for path in map(Path, [records] if isinstance(records, str | Path) else records):
        found = [f for f in path.glob("[!.]*tfrecord*") if f.is_file()] if path.is_dir() else [path]
        if not found:
            raise unusable(path, "no file in it has `tfrecord` in its name. Name the shards.")
        if not found[0].is_file():
            raise unusable(path, "there is no such file. Check the path.")
        shards |= {shard.resolve(): shard for shard in found}
    if not shards:
        raise SetupError("Name at least one shard.")
    return sorted(shards.values(), key=lambda shard: (natural(shard.name), shard))


@contextmanager
def _import_lock(root: Path) -> Iterator[None]:
    try:
        with FileLock(root / ".import.lock", timeout=0):
            yield
    except Timeout as error:
        raise SetupError(f"Another import is writing to {root}. Wait for it to end.") from error


def _index_rated(root: Path, entries: Sequence[Fields]) -> None:
    path = root / RATED_FOLDER / RATED_INDEX
    index = read_document(path, []) if path.exists() else {}
    frames = as_list(index.get("frames"))
    known = {str(entry.get("frame_name")) for entry in frames if isinstance(entry, dict)}
    if new := [entry for entry in entries if entry["frame_name"] not in known]:
        write_document(path, index | {"count": len(frames) + len(new), "frames": frames + new})
