"""`anchor build questions`."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import BinaryIO

from anchor_av.benchmarks.jointavbench.build.captions import list_films, setup_of
from anchor_av.benchmarks.jointavbench.build.pipeline import QuestionStages, Roles
from anchor_av.benchmarks.jointavbench.build.records import QuestionOptions, Scene
from anchor_av.benchmarks.jointavbench.tasks import JOINT_TASKS, JointTask, find_task
from anchor_av.building.folder import open_pipeline, open_screener, write_report
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.settings import Settings, as_list, as_settings, require_positive, validated
from anchor_av.core.verification import STATES
from anchor_av.files import replacing
from anchor_av.formats.native import write_items
from anchor_av.models.base import Model
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.running.progress import log
from anchor_av.running.runner import Runner
from anchor_av.running.setups import delivery

_FILES = ("items.jsonl", "captions.jsonl", "discarded.jsonl")
_UNCOUNTED = (
    "Only transcripts and captions are counted. Writing, checking and screening questions for {} "
    "scenes and {} tasks depend on what the models write, and can cost far more. To learn how "
    "much, try --limit 1 with --max-cost."
)
_UNVERIFIED = (
    "Models wrote and checked these questions, and proposed their states. No person has verified "
    "any of them, the accepted ones included."
)


def build_questions(
    videos: str | Path | Iterable[str | Path],
    model: str,
    out: str | Path,
    *,
    visual_captioner: str | None = None,
    audio_captioner: str | None = None,
    writer: str | None = None,
    checker: str | None = None,
    screener: str | None = None,
    tasks: str | Iterable[str] = (),
    synopses: str | Path | None = None,
    limit: int | None = None,
    per_task: int | None = None,
    min_scene_seconds: float | None = None,
    max_scene_seconds: float | None = None,
    merge_similarity: float | None = None,
    max_prompt_tokens: int | None = None,
    settings: Settings | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Write questions that need both picture and sound, by JointAVBench's pipeline.

    Writes `items.jsonl`, `discarded.jsonl`, `captions.jsonl`, `dropped.jsonl` and `report.html` in
    `out`. The same call again buys nothing twice, and retries what failed.

    Args:
        videos: Files, or folders of them.
        model: Takes each of the five roles that is not given to another.
        tasks: Codes such as `STL`; by default all fifteen.
        synopses: A folder with `NAME.txt` for a video `NAME.mp4`. Missing ones are written.
        limit: Use only the first so many videos.
        per_task: The most questions of one task on one video.
        min_scene_seconds: The shortest shot; 5.
        max_scene_seconds: The longest scene; 60.
        merge_similarity: Neighbouring shots that share more of their colours become one; 0.7.
        max_prompt_tokens: A longer prompt is not sent; 30,000.
        dry_run: Find the scenes, and give an estimate of their transcripts and captions.

    Raises:
        AnchorError: It could not start.
    """
    out, settings, wanted = Path(out), as_settings(settings), _tasks(tasks)
    require_positive(limit=limit)
    given = {
        "per_task": per_task,
        "min_scene_seconds": min_scene_seconds,
        "max_scene_seconds": max_scene_seconds,
        "merge_similarity": merge_similarity,
        "max_prompt_tokens": max_prompt_tokens,
        "seed": settings.seed,
    }
    options = validated(
        QuestionOptions, {k: v for k, v in given.items() if v is not None}, "Options"
    )
    if synopses and not Path(synopses).is_dir():
        raise SetupError(f"{synopses} is not a folder. Put each synopsis in one, as NAME.txt.")
    films = list_films([videos] if isinstance(videos, str | Path) else videos)[:limit]
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        opened = cache(lambda name: runner.models.chat(name, **settings.overrides))
        roles = Roles(
            visual=_seeing(opened(visual_captioner or model), "--visual-captioner"),
            audio=_hearing(opened(audio_captioner or model), named=bool(audio_captioner)),
            writer=opened(writer or model),
            checker=opened(checker or model),
            transcriber=runner.models.transcriber(settings.transcriber),
            screener=open_screener(runner.models, screener or model, settings),
        )
        _seeing(roles.screener.model, "--screener")
        possible = [task for task in wanted if roles.audio or task.audio == ("speech",)]
        skipped = _skipped(wanted, possible, audio_captioner or model)
        options = _fitted(options, roles, settings)
        with open_pipeline(runner, "build questions", out, _FILES) as pipeline:
            stages = QuestionStages(pipeline, roles, options)
            if dry_run:
                runner.estimator.role = "captions"
                scene_count = stages.rehearse(films, settings)
                report = estimate_report(runner, _UNCOUNTED.format(scene_count, len(possible)))
                table = replace(report.tables["estimate"], title="At least")
                return replace(report, tables={table.name: table})
            with replacing(out / "captions.jsonl") as file, tempfile.TemporaryFile() as discards:
                scenes = _saved(stages.captions(films, settings), file)
                drafts = stages.drafts(scenes, possible, Path(synopses) if synopses else None)
                items = stages.items(drafts, lambda item: _save(item, discards))
                write_items(items, out / "items.jsonl")
                discards.seek(0)
                write_items(map(Item.model_validate_json, discards), out / "discarded.jsonl")
            notices = [_UNVERIFIED, *skipped, *_doubts(roles, stages)]
            return write_report(out, pipeline, [_task_table(possible, stages.tally)], notices)


def _tasks(names: str | Iterable[str]) -> list[JointTask]:
    found = {name: find_task(name) for given in as_list(names) for name in given.split(",")}
    if unknown := [name for name, task in found.items() if task is None]:
        codes = ", ".join(task.code for task in JOINT_TASKS)
        raise SetupError(f"There is no task {unknown[0]!r}. Choose from {codes}.")
    return [task for task in JOINT_TASKS if not found or task in found.values()]


def _seeing(model: Model, option: str) -> Model:
    if not model.profile.inputs & {"image", "video"}:
        raise SetupError(f"{model.name} does not take pictures. Name one that does with {option}.")
    return model


def _hearing(model: Model, *, named: bool) -> Model | None:
    if delivery(model, Settings(), "full") == "native":
        return model
    if named:
        raise SetupError(
            f"{model.name} does not take sound, so it cannot be the audio captioner. If it does, "
            'add "audio" to its `inputs` in anchor.toml.'
        )
    return None


def _skipped(wanted: Sequence[JointTask], possible: Sequence[JointTask], model: str) -> list[str]:
    if len(possible) == len(wanted):
        return []
    message = (
        f"Skipped, because {model} does not take sound and so cannot caption voices, sound events "
        f"or music: {', '.join(task.code for task in wanted if task not in possible)}. "
        "Name a model that hears with --audio-captioner."
    )
    if not possible:
        raise SetupError(message)
    log.warning("%s", message)
    return [message]


def _fitted(options: QuestionOptions, roles: Roles, settings: Settings) -> QuestionOptions:
    # No scene is longer than its captioners can take in one request.
    limits = [options.max_scene_seconds, setup_of(roles.visual, settings, "none").chunk_seconds]
    if roles.audio:
        limits.append(setup_of(roles.audio, settings, "native").chunk_seconds)
    longest = min(filter(None, limits))
    if longest < 2 * options.min_scene_seconds:
        raise SetupError(
            f"A scene can last {longest:g} s at most, by --max-scene-seconds and the captioners' "
            f"limits. Set --min-scene-seconds to {longest / 2:g} or less."
        )
    return options.model_copy(update={"max_scene_seconds": longest})


def _save(record: Item | Scene, file: BinaryIO) -> None:
    file.write(record.model_dump_json().encode() + b"\n")


def _saved(scenes: Iterable[Scene], file: BinaryIO) -> Iterator[Scene]:
    for scene in scenes:
        _save(scene, file)
        yield scene


def _doubts(roles: Roles, stages: QuestionStages) -> Iterator[str]:
    total: Counter[str] = sum(stages.tally.values(), Counter())
    if stages.gaps:
        yield (
            f"Scenes with a caption that the provider blocked: {stages.gaps}. They are marked in "
            "captions.jsonl, and questions on several scenes were written around them."
        )
    if not total["accepted"] + total["pending"]:
        yield "No question was kept. dropped.jsonl says why."
    if total["written"] and roles.checker.family == roles.writer.family:
        yield (
            f"The checker, {roles.checker.name}, is of the writer's own family, and may share its "
            "mistakes. Name another with --checker."
        )
    yield from roles.screener.caveats()


def _task_table(tasks: Sequence[JointTask], tally: Mapping[str, Counter[str]]) -> Table:
    rows: list[list[Cell]] = []
    for task in tasks:
        counts = tally.get(task.code, Counter())
        states = [counts[state] for state in STATES]
        lost = counts["written"] - sum(states)
        rows.append([task.code, task.name, counts["asked"], counts["written"], lost, *states])
    columns = ["Task", "Name", "Requests", "Written", "Dropped", *map(str.capitalize, STATES)]
    notes = [
        "A request is one task on one scene, for one question, or on a whole video, for several. "
        "Dropped questions were rejected before they had options, or met a failure.",
        "items.jsonl has the accepted and the pending, and discarded.jsonl the discarded.",
    ]
    return Table("states", "States proposed for review", columns, rows, 2, notes)
