"""Prompts without a run, and `anchor export` of training data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.api.data import read_items
from anchor_av.benchmarks.registry import Registry
from anchor_av.core.digests import seed_of
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Picture
from anchor_av.core.settings import Rules, Settings, as_settings
from anchor_av.formats.dataset import Dataset
from anchor_av.formats.memory import Data
from anchor_av.formats.native import write_items
from anchor_av.formats.training import Example, TrainingFormat, write_examples
from anchor_av.formats.writing import Losses
from anchor_av.models.base import Input
from anchor_av.models.registry import describe_model
from anchor_av.reporting.outputs import Exported, require_format
from anchor_av.reporting.results import read_results
from anchor_av.running.asking import Lookahead, refuse_unanswerable
from anchor_av.running.database import FILE_NAME
from anchor_av.running.models import OneModel
from anchor_av.running.planning import Task, Unplayable, plan_arm
from anchor_av.running.preview import Previewer, Prompt
from anchor_av.running.progress import log, progress
from anchor_av.running.runner import Runner
from anchor_av.running.setups import flags_of, make_arm, with_defaults
from anchor_av.running.sources import Library
from anchor_av.running.store import open_store
from anchor_av.scoring.ideal import ideal_reply
from anchor_av.scoring.reward import ground_truth_of, score_reply

_HELD_OUT = "held-out.jsonl"
_Planned = tuple[Item, Task | Unplayable]


@dataclass(frozen=True)
class _AnyModel:
    """Stands for a model of which only the inputs are known."""

    inputs: tuple[Input, ...]
    name = "a trainer's model"

    def __call__(self, request: object) -> str:
        raise NotImplementedError


def prompt(
    item: Item | Mapping[str, Any],
    model: OneModel | None = None,
    *,
    protocol: str | None = None,
    settings: Settings | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Prompt:
    """Return the messages, frames and sound that `run` would send about an item.

    The model is not called, and needs no key. A transcriber is, if sound goes as a transcript.

    Args:
        model: The model, for its limits. By default one that takes pictures and sound.
        protocol: By default `grounded`. The rest is as for `run`.

    Raises:
        AnchorError: The media cannot be read, or the run would not send one plain message.
    """
    registry = Registry()
    data = registry.read([item])
    if not data.items:
        raise SetupError(" ".join(map(str, data.problems)))
    chosen = registry.protocol(protocol or data.protocol)
    with Runner(prompts=prompts, config=config) as runner:
        model = model or _AnyModel(("image", "audio"))
        previewer, ((_, task), *_) = _plan(runner, data, chosen, model, as_settings(settings))
        if isinstance(task, Unplayable):
            raise MediaError(task.reason)
        return previewer.prompt(task)


def export_training(
    source: Data,
    out: str | Path,
    format: TrainingFormat = "sft",
    *,
    model: OneModel | None = None,
    test_share: float = 0.1,
    protocol: str | None = None,
    settings: Settings | None = None,
    media: str | Path | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Exported:
    """Write `train.parquet`, `test.parquet` and the test's items into the folder `out`.

    An item that cannot be learnt from as it would be shown is left out, and the notes say why.

    Args:
        source: Items, whose references become the replies. For `sft` it may be a run instead,
            whose right and grounded replies are taken with the prompts that they were given.
        format: `sft` for TRL's `SFTTrainer`, `grpo` for its `GRPOTrainer`, or `verl`.
        model: The model to be trained, for its limits and its convention for boxes.
        test_share: About this share of the groups is held out. The rest is as for `run`.
    """
    require_format(format, TrainingFormat)
    if not 0 <= test_share < 1:
        raise SetupError(f"The test share is {test_share}. Give a number from 0 to below 1.")
    registry, seed, losses = Registry(), as_settings(settings).seed, Losses()
    with Runner(prompts=prompts, config=config) as runner:
        if isinstance(source, str | Path) and Path(source, FILE_NAME).is_file():
            if format != "sft" or model or protocol or as_settings(settings) != Settings(seed=seed):
                raise SetupError("A run gives only --format sft, with its own model and settings.")
            lessons = _from_run(runner, registry, Path(source))
        else:
            data = read_items(source, media, None, None, registry)
            chosen = registry.protocol(protocol or data.protocol)
            trained = as_settings(settings).model_copy(update={"guided": False, "video": "frames"})
            lessons = _from_items(runner, data, chosen, model, trained, format)
        splits: dict[str, list[_Planned]] = {"train": [], "test": []}
        for item, task in lessons.planned:
            # By the group's own name, so that more data never moves a group to the other side.
            place = seed_of(seed, "split", item.group or Path(item.media).name) % 10_000 / 10_000
            splits["test" if place < test_share else "train"].append((item, task))
        if not splits["train"]:
            raise SetupError("Nothing is left to train on. Give more data or a lower --test-share.")
        files = []
        for name, planned in splits.items():
            path = Path(out, f"{name}.parquet")
            count = write_examples(lessons.examples(planned, runner, losses), path, format)
            log.info("Examples for %s: %d.", name, count)
            if name == "train" and not count:
                raise SetupError("\n".join(["No item can be trained on.", *losses.messages()]))
            files += [path] if count else []
    held_out, path = {item.id: item for item, _ in splits["test"]}, Path(out, _HELD_OUT)
    path.unlink(missing_ok=True)
    if held_out:
        write_items(held_out.values(), path, lessons.protocol.name)
        files.append(path)
    setups = (task.setup for _, task in lessons.planned if isinstance(task, Task))
    advice = (
        f"To send a trained model the same prompts, run it with: {' '.join(flags_of(s))}"
        for s in setups
    )
    notes = (*lessons.unread, *losses.messages(), *dict.fromkeys(advice))
    return Exported(tuple(files), notes, complete=not (losses.left_out or lessons.unread))


@dataclass(frozen=True)
class _Lessons:
    """The tasks to make examples of. `targets` raises `SetupError` for one that has none."""

    protocol: Protocol
    previewer: Previewer
    planned: Sequence[_Planned]
    targets: Callable[[Item, Task, Prompt], Iterable[str]]
    unread: Sequence[str] = ()

    def examples(
        self, planned: Sequence[_Planned], runner: Runner, losses: Losses
    ) -> Iterator[Example]:
        tasks = [task for _, task in planned if isinstance(task, Task)]
        if any(t.setup.sound == "native" and t.view.sound for t in tasks):
            raise SetupError("TRL and verl take no sound. Give --audio transcript or --audio none.")
        ahead = Lookahead(tasks, runner.media)
        with progress("Exporting", len(planned)) as advance:
            for item, task in planned:
                try:
                    if isinstance(task, Unplayable):
                        raise MediaError(task.reason)
                    ahead.reach(task.source.digest)
                    made = self.previewer.prompt(task)
                    jpegs = [part.jpeg for part in made.parts if isinstance(part, Picture)]
                    for target in self.targets(item, task, made):
                        yield Example(item.id, made.messages, jpegs, target)
                except (MediaError, SetupError) as error:
                    losses.leave_out(item, str(error))
                advance()


def _plan(
    runner: Runner, data: Dataset, protocol: Protocol, model: OneModel, settings: Settings
) -> tuple[Previewer, list[_Planned]]:
    runner.use(protocol)
    settings = with_defaults(settings, protocol, ["full"])
    asked = describe_model(model, runner.config.models, **settings.overrides)
    library = Library(data.items, data.unavailable, runner.media)
    sounding = any(source.info.has_sound for _, source in library.playable(data.items))
    transcribers = runner.models.transcribers([asked], ["full"] * sounding, settings)
    arm = make_arm(asked, "full", settings, protocol, transcribers.get(asked.name))
    arm = arm.model_copy(update={"repeats": 1})
    planned = [(item, task) for item in data.items for task in plan_arm(item, arm, "", library)]
    refuse_unanswerable((t for _, t in planned if isinstance(t, Task)), {asked.name: asked})
    runner.open(None)
    return Previewer(runner, protocol, transcribers), planned


def _from_items(
    runner: Runner,
    data: Dataset,
    protocol: Protocol,
    model: OneModel | None,
    settings: Settings,
    format: TrainingFormat,
) -> _Lessons:
    if protocol.scorer or protocol.parser:
        raise SetupError(f"{protocol.name} reads replies in its own way. Give --protocol answer.")
    rules, evidence = runner.config.rules or Rules(), protocol.asks_evidence

    def targets(item: Item, task: Task, made: Prompt) -> list[str]:
        if item.answer is None:
            raise SetupError("It has no answer.")
        item = item if evidence else item.model_copy(update={"reference": (), "boxes": ()})
        text = ideal_reply(item, made.shown, rules, evidence=evidence)
        finding = score_reply(item, text, made.shown, rules=rules).finding
        if evidence and finding != "grounded":
            raise SetupError(_UNFIT.get(finding, "Its reference does not ground its own answer."))
        return [text if format == "sft" else ground_truth_of(item, made.shown, rules)]

    previewer, planned = _plan(runner, data, protocol, model or _AnyModel(("image",)), settings)
    unread = [str(problem) for problem in data.problems if problem.severity == "error"]
    return _Lessons(protocol, previewer, planned, targets, unread)


_UNFIT: dict[str | None, str] = {
    None: "It has no evidence to cite. Give --protocol answer to train on answers alone.",
    "not shown": "Its evidence would not be shown, so the model would learn to invent it.",
}


def _from_run(runner: Runner, registry: Registry, folder: Path) -> _Lessons:
    # A copy, which holds the run's transcripts and leaves the run as it is.
    runner.store = store = runner.enter_context(open_store(folder, "write", copy=True))
    results = read_results([store], registry.protocol_of)
    info, protocol, digests = results.systems[0].info, results.systems[0].protocol, store.digests()
    runner.use(protocol)
    if info.imported or runner.prompts.asking_key(protocol) != info.prompts:
        raise SetupError(
            f"The prompts of {folder} are not known. Give its --prompts, or its items."
        )
    library = Library(list(store.items().values()), {}, runner.media)
    planned: list[_Planned] = []
    replies: dict[int, dict[str, None]] = {}
    systems = [system for system in results.systems if system.arm.condition == "full"]
    for system in systems:
        assert system.arm.setup is not None
        # A guided model's replies are in the outline too, and answer the written prompt as well.
        arm = system.arm.model_copy(
            update={"setup": system.arm.setup.model_copy(update={"guided": False})}
        )
        by_prompt: dict[object, dict[str, None]] = {}
        for row in system.rows:
            if row.card.scores.get("correct") == 1 and row.card.finding == "grounded":
                task = list(plan_arm(row.item, arm, "", library))[row.key.repeat]
                if isinstance(task, Task) and task.source.digest != digests.get(row.item.id):
                    task = Unplayable("Its media has changed since the run.")
                key = (row.item.id, isinstance(task, Task) and task.item.options)
                if key not in by_prompt:
                    planned.append((row.item, task))
                    replies[id(task)] = by_prompt[key] = {}
                by_prompt[key][system.response(row).reply.text] = None
    if not planned:
        raise SetupError(f"{folder} has no reply that is both right and grounded.")
    transcribers = {
        system.arm.model: runner.models.transcriber(system.arm.transcriber)
        for system in systems
        if system.arm.transcriber
    }
    previewer = Previewer(runner, protocol, transcribers)
    return _Lessons(protocol, previewer, planned, lambda _, task, __: replies[id(task)])
