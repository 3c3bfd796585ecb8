"""Choose the frames to train on, and the dev frames by which a checkpoint is picked."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from anchor_av.core.errors import DataError, Problem
from anchor_av.driving.chain.target import one_line
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.data.workers import in_order
from anchor_av.driving.motion import motion_class
from anchor_av.driving.records import Sample
from anchor_av.driving.training.recipe import Data

_TURNS = ("GO_LEFT", "GO_RIGHT")
# Where Waymo's rated frames lie in a clip.
_DEV_FRAME_IDS = range(140, 161)
_DEV_QUOTAS = {"start": 40, "stop": 40, "GO_LEFT": 15, "GO_RIGHT": 15}
# A small data set is not spent on choosing a checkpoint.
_SCENES_PER_DEV_SCENE = 5
_FRAMES_PER_WORKER = 2000


@dataclass(frozen=True, slots=True)
class IndexedFrame:
    """A summary of an annotated frame, for sampling. All the masks would not fit in memory."""

    folder: Path
    scene: str
    frame_id: str
    intent: str
    # None without a logged future.
    motion: str | None
    elements: int
    weather: str | None
    visibility: str | None
    events: tuple[str, ...]
    # Each state and intention, as (field, value).
    values: tuple[tuple[str, str], ...]
    # Whether it has all that Stage II teaches: a future, a reason, a plan and every implication.
    complete: bool
    fingerprint: str


def read_index(root: Path, workers: int = 0) -> list[IndexedFrame]:
    """Index every annotated frame, in order. Raises `DataError` if any frame cannot be read."""
    jobs = [(folder,) for folder in find_frames(root)]
    processes = min(workers, len(jobs) // _FRAMES_PER_WORKER)
    rows: list[IndexedFrame] = []
    problems: list[Problem] = []
    for found in in_order("Reading frames", _read_row, jobs, processes):
        if isinstance(found, DataError):
            problems.extend(found.problems)
        elif found is not None:
            rows.append(found)
    if problems:
        raise DataError(problems)
    return rows


def subsample(rows: Sequence[IndexedFrame], data: Data) -> list[IndexedFrame]:
    """Drop most neighbouring frames, which are nearly alike. Every frame of a turn is kept."""
    seen: dict[tuple[str, bool], count[int]] = defaultdict(count)
    kept = [
        row
        for row in rows
        if row.intent in _TURNS
        or next(seen[row.scene, bool(row.elements)])
        % (data.with_elements_every if row.elements else data.empty_every)
        == 0
    ]
    if data.max_empty_share == 1:
        return kept
    empty = [place for place, row in enumerate(kept) if not row.elements]
    odds = data.max_empty_share / (1 - data.max_empty_share)
    allowed = int(round((len(kept) - len(empty)) * odds, 6))
    dropped = set(np.random.default_rng(0).permutation(empty)[allowed:].tolist())
    return [row for place, row in enumerate(kept) if place not in dropped]


def split_dev(
    rows: Sequence[IndexedFrame], data: Data
) -> tuple[list[IndexedFrame], list[IndexedFrame]]:
    """Split by scene into the training frames and the dev frames.

    The split does not depend on the run's seed, so that runs can be compared on it.
    """
    scenes = _dev_candidates(rows)
    wanted = min(data.dev_scenes, len(scenes) // _SCENES_PER_DEV_SCENE)
    names = np.random.default_rng(0).permutation(sorted(scenes)).tolist()
    chosen = _fill_quotas({name: scenes[name] for name in names}, wanted)
    others = [scenes[name][len(scenes[name]) // 2] for name in names if name not in chosen]
    chosen |= {row.scene for row in _stratified(others, wanted - len(chosen))}
    dev = [row for name in sorted(chosen) for row in scenes[name]]
    return [row for row in rows if row.scene not in chosen], _stratified(dev, data.dev_frames)


def index_frame(sample: Sample) -> IndexedFrame | None:
    frame, annotation = sample.frame, sample.annotation
    if annotation is None:
        return None
    motion = motion_class(frame)
    texts = (annotation.reason, annotation.plan, *(e.implication for e in annotation.elements))
    # Hashing every panorama would mean reading terabytes at each start.
    content = (frame.model_dump_json(), annotation.model_dump_json(), sample.picture.stat().st_size)
    return IndexedFrame(
        folder=sample.picture.parent,
        scene=frame.scene_id,
        frame_id=frame.frame_id,
        intent=frame.intent,
        motion=motion,
        elements=len(annotation.elements),
        weather=annotation.context.get("weather"),
        visibility=annotation.context.get("visibility"),
        events=annotation.events,
        values=tuple(
            (field, value)
            for element in annotation.elements
            for field in ("state", "intention")
            if (value := one_line(getattr(element, field)))
        ),
        complete=motion is not None and all(map(one_line, texts)),
        fingerprint=hashlib.sha256(repr(content).encode()).hexdigest()[:16],
    )


def _dev_candidates(rows: Iterable[IndexedFrame]) -> dict[str, list[IndexedFrame]]:
    """Return each scene's frames near the rated moment, or all of them if it has none there."""
    rows = list(rows)
    scenes = defaultdict(list)
    for row in [row for row in rows if row.complete] or rows:
        scenes[row.scene].append(row)
    return {
        name: [r for r in frames if r.frame_id.isdecimal() and int(r.frame_id) in _DEV_FRAME_IDS]
        or frames
        for name, frames in scenes.items()
    }


def _fill_quotas(scenes: dict[str, list[IndexedFrame]], most: int) -> set[str]:
    """Choose scenes that hold enough of the rare manoeuvres, in at most half the places."""
    available = {
        name: Counter(kind for row in frames for kind in (row.intent, row.motion or ""))
        for name, frames in scenes.items()
    }
    missing = Counter(_DEV_QUOTAS)
    chosen: set[str] = set()
    while len(chosen) < most // 2:
        gains = {
            name: sum(frames / _DEV_QUOTAS[kind] for kind, frames in (offer & missing).items())
            for name, offer in available.items()
        }
        best = max(gains, key=gains.__getitem__)
        if not gains[best]:
            break
        missing -= available.pop(best)
        chosen.add(best)
    return chosen


def _stratified(rows: Sequence[IndexedFrame], most: int) -> list[IndexedFrame]:
    """Sample rows so that each pair of intent and motion keeps its share."""
    ordered = sorted(rows, key=lambda row: (row.intent, row.motion or ""))
    taken = min(most, len(ordered))
    return [ordered[(2 * place + 1) * len(ordered) // (2 * taken)] for place in range(taken)]


def _read_row(folder: Path) -> IndexedFrame | DataError | None:
    try:
        return index_frame(read_sample(folder))
    except DataError as error:
        return error
