"""`anchor build ground`."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from anchor_av.api.data import read_items
from anchor_av.building.folder import open_pipeline, write_report
from anchor_av.building.grounding.checking import Checker
from anchor_av.building.grounding.drafting import (
    Briefing,
    Drafter,
    EvidenceDraft,
    as_item,
    has_evidence,
    keeps_evidence,
)
from anchor_av.building.grounding.report import Drafts
from anchor_av.building.grounding.sounds import SoundNamer
from anchor_av.building.grounding.tracking import Follower, Proposer, with_own_boxes
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.settings import Rules, Settings, as_settings, require_positive
from anchor_av.extras import missing_extra
from anchor_av.formats.memory import Data
from anchor_av.formats.native import write_items
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.segmenting.registry import open_segmenter
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.report import Report
from anchor_av.running.asking import refuse_unanswerable
from anchor_av.running.forecast import Forecast
from anchor_av.running.models import ModelPool
from anchor_av.running.progress import log
from anchor_av.running.runner import Runner
from anchor_av.running.selection import Tags, check_selected, tagged
from anchor_av.running.setups import delivery
from anchor_av.running.sources import Library

_MOST_TRACK_FRAMES = 256


def build_ground(
    data: Data,
    model: str,
    out: str | Path,
    *,
    segmenter: str | None = "hf/facebook/sam3",
    sounds: str | None = None,
    track_frames: int = 16,
    device: str | None = None,
    settings: Settings | None = None,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tags: Tags | None = None,
    limit: int | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Draft timed evidence with boxes for each item, and write `out/items.jsonl` and a report.

    Items whose evidence is not a model's are passed on as they are. The same call again resumes.

    The arguments that are not listed are those of `run`.

    Args:
        segmenter: SAM3, `DETECTOR+TRACKER` or a tracker. None keeps the model's own boxes.
        sounds: An audio classifier, or a chat model that hears, to name sound events.
        track_frames: The most frames that an object is followed through in one span.
        device: For the segmenter and a classifier. By default the best there is.

    Raises:
        AnchorError: The job could not start.
    """
    require_positive(limit=limit, track_frames=track_frames)
    if track_frames > _MOST_TRACK_FRAMES:
        raise SetupError(f"`track_frames` can be {_MOST_TRACK_FRAMES} at most, not {track_frames}.")
    out, settings = Path(out), as_settings(settings)
    if sounds and settings.audio == "none":
        raise SetupError("--sounds needs the sound. Leave out one of it and --audio none.")
    whole = read_items(data, media, format, columns)
    dataset = check_selected(whole, tagged(whole.items, tags)[:limit])
    kept = [(place, item) for place, item in enumerate(dataset.items) if keeps_evidence(item)]
    wanted = [item for item in dataset.items if not keeps_evidence(item)]
    set_aside = [str(problem) for problem in dataset.problems if problem.severity == "error"]
    notices, summary = _notices(len(kept), wanted), Drafts()
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        library = Library(wanted, dataset.unavailable, runner.media)
        playable = list(library.playable(wanted))
        writer = runner.models.chat(model, **settings.overrides)
        sounding = any(source.info.has_sound for _, source in playable)
        transcriber = _transcriber(runner.models, writer, settings, notices) if sounding else None
        briefing = Briefing(runner.prompts, writer, transcriber, settings)
        refuse_unanswerable((briefing.task(*pair) for pair in playable), {model: writer})
        if dry_run:
            caveats = [
                "A draft that cannot be read is asked up to twice more, which is not counted."
            ]
            tasks = [briefing.briefed(*pair) for pair in playable]
            if transcriber and any(task.setup.sound == "native" for task in tasks):
                caveats.append(
                    f"Nor are the transcripts with which {transcriber.name} checks quotes."
                )
            if sounds:
                caveats.append(
                    "Nor is --sounds, at up to 40 calls a clip. Stored drafts count again."
                )
            with open_pipeline(runner, "build ground", out, ["items.jsonl"], whole):
                hearing = {model: transcriber} if transcriber else {}
                forecast = Forecast(briefing.protocol, runner.prompts)
                forecast.estimate(runner, tasks, {model: writer}, hearing, "drafts")
                lost = len(wanted) - len(tasks)
                return estimate_report(runner, *caveats, unplayable=lost, set_aside=bool(set_aside))
        namer, chat = _sound_model(runner, sounds, device) if sounds else (None, False)
        proposer = None
        if segmenter not in (None, "none") and any(source.info.size for _, source in playable):
            proposer = Proposer(segmenter, open_segmenter(segmenter, runner.config.models, device))
            runner.models.add(proposer)
        roles = {"model": writer, "segmenter": proposer, "sounds": namer}
        with open_pipeline(runner, "build ground", out, ["items.jsonl"], whole) as pipeline:
            drafter = Drafter(pipeline, library, wanted, writer, transcriber, briefing)
            checker = Checker(
                library, runner.media, runner.config.rules or Rules(), drafter.transcript
            )
            drafts: Iterable[EvidenceDraft] = (
                EvidenceDraft(item=item, place=place)
                for place, item in enumerate(dataset.items)
                if not keeps_evidence(item)
            )
            if namer:
                drafts = SoundNamer(pipeline, library, namer, chat=chat).named(drafts)
            drafts = pipeline.stage("Draft", writer, drafts, drafter.draft)
            drafts = pipeline.stage("Check", transcriber, drafts, checker.check)
            if proposer:
                follower = Follower(pipeline, library, proposer, track_frames)
                drafts = pipeline.stage("Track", proposer, drafts, follower.track)
            else:
                drafts = map(with_own_boxes, drafts)
            in_order = heapq.merge(kept, _finished(drafts, roles, summary))
            write_items((item for _, item in in_order), out / "items.jsonl")
            tables = list(summary.tables())
            return write_report(out, pipeline, tables, notices, summary.page, set_aside)


def _finished(
    drafts: Iterable[EvidenceDraft], roles: Mapping[str, Model | None], summary: Drafts
) -> Iterator[tuple[int, Item]]:
    makers = {role: model.name for role, model in roles.items() if model}
    for draft in drafts:
        item = as_item(draft, makers)
        assert draft.response is not None
        assert draft.response.shown is not None
        summary.add(item, draft.response.shown)
        yield draft.place, item


def _notices(kept: int, wanted: Sequence[Item]) -> list[str]:
    counts = {
        "Items passed on unchanged, since they have evidence that is not a model's": kept,
        "Items whose evidence, a model's, is drafted again and kept in `extra.draft.replaced`": sum(
            map(has_evidence, wanted)
        ),
    }
    return [f"{what}: {count}." for what, count in counts.items() if count]


def _transcriber(
    pool: ModelPool, writer: Model, settings: Settings, notices: list[str]
) -> Model | None:
    # A model that hears needs none, but its quotes are checked if there is one.
    if delivery(writer, settings, "full") != "native":
        return pool.transcribers([writer], ["full"], settings).get(writer.name)
    try:
        return pool.transcriber(settings.transcriber)
    except SetupError as error:
        if "transcriber" in settings.model_fields_set:
            raise
        notices.append(f"Quotes are not checked, for want of a --transcriber. {error}")
        log.warning("%s", notices[-1])
        return None


def _sound_model(runner: Runner, name: str, device: str | None) -> tuple[Model, bool]:
    """Return the model, and whether it is one that chats."""
    own = runner.config.models.get(name) or ModelConfig(model=name)
    if own.provider == "hf":
        try:
            from anchor_av.models.local.sounds import open_classifier
        except ModuleNotFoundError as error:
            raise missing_extra(f"The model {name}", "local") from error
        if found := open_classifier(name, own.model_copy(update={"device": device or own.device})):
            runner.models.add(found)
            return found, False
    model = runner.models.chat(name)
    if "audio" not in model.profile.inputs:
        raise SetupError(
            f"{name} does not take sound, so it cannot name any. Give --sounds a model that does, "
            "or a classifier such as hf/MIT/ast-finetuned-audioset-10-10-0.4593."
        )
    return model, True
