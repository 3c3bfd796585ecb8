"""The files at a data set's root that add to its frames: clusters and repaired plans."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from anchor_av.driving.data.documents import (
    FieldError,
    Fields,
    read_document,
    spelled,
    words,
    write_document,
)
from anchor_av.driving.records import Annotation
from anchor_av.formats.files.text import unusable

CLUSTER_FILE = "val_sequence_name_to_scenario_cluster.json"
REPAIR_FILE = "plan_repair.json"


def clusters(folder: Path) -> Mapping[str, str]:
    """Each scene's cluster, by the cluster file in a folder. Empty if it has none."""
    return _entries(folder / CLUSTER_FILE, _cluster)


def add_clusters(folder: Path, more: Mapping[str, str]) -> None:
    """Add scenes to a folder's cluster file. A scene that it has already is left as it is."""
    path = folder / CLUSTER_FILE
    known = read_document(path, []) if path.exists() else {}
    if new := {scene: {"scenario_cluster": c} for scene, c in more.items() if scene not in known}:
        write_document(path, known | new)


def add_repairs(root: Path, more: Mapping[str, Fields]) -> None:
    """Add entries, by frame name, to a data set's repairs. Each replaces that frame's last."""
    path = root / REPAIR_FILE
    known = read_document(path, []) if path.exists() else {}
    write_document(path, {k: v for k, v in known.items() if _last_part(k) not in more} | dict(more))


def repaired(
    annotation: Annotation, root: Path, name: str, warn: Callable[[str], None]
) -> Annotation:
    """The annotation with the plan that the overlay has for the frame, if it has one."""
    plan, original = _entries(root / REPAIR_FILE, _repair).get(name, (None, None))
    if plan is None:
        return annotation
    if original is not None and annotation.plan not in (original, plan):
        warn(f"the plan was edited after {REPAIR_FILE} was made, so its repair is not applied.")
        return annotation
    return annotation.model_copy(update={"plan": plan, "plan_repaired": True})


def _cluster(value: Any, scene: str) -> str | None:
    if isinstance(value, dict):
        value = spelled(value, scene, ["scenario_cluster"]).get("scenario_cluster")
    if (name := words(value, scene)) is None:
        raise FieldError(f'`{scene}` has no cluster. Write {{"scenario_cluster": "NAME"}}.')
    return name


def _repair(value: Any, folder: str) -> tuple[str, str | None]:
    fields = spelled(value, folder, ("final_plan", "orig_plan"))
    if (plan := words(fields.get("final_plan"), f"{folder}.final_plan")) is None:
        raise FieldError(f"`{folder}` has no `final_plan`. Add one, or remove the entry.")
    return plan, words(fields.get("orig_plan"), f"{folder}.orig_plan")


def _last_part(key: str) -> str:
    return re.split(r"[/\\]", key.strip().rstrip("/\\"))[-1]


def _entries(path: Path, read: Callable[[Any, str], Any]) -> Fields:
    try:
        status = path.stat()
    except OSError:
        return {}
    return _read_once(path, (status.st_ino, status.st_mtime_ns, status.st_size), read)


@lru_cache(maxsize=8)
def _read_once(path: Path, _edition: object, read: Callable[[Any, str], Any]) -> Fields:
    """By the last part of each key, since a folder's path is that of another machine."""
    try:
        return {_last_part(key): read(value, key) for key, value in read_document(path, []).items()}
    except FieldError as error:
        raise unusable(path, str(error)) from error
