"""`--dry-run` of the builds whose requests do not depend on what a model writes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from anchor_av.building.curation.duplicates import Duplicates
from anchor_av.building.curation.labels import label_request
from anchor_av.building.grounding.drafting import Briefing
from anchor_av.building.modality import Screener
from anchor_av.building.workshop import RejectedError
from anchor_av.core.items import Item
from anchor_av.formats.dataset import Dataset
from anchor_av.models.base import Model
from anchor_av.protocols.answer import ANSWER
from anchor_av.reporting.report import Report
from anchor_av.running.calls import Pace
from anchor_av.running.forecast import SHORT_REPLY_TOKENS, Forecast
from anchor_av.running.loads import load_of
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import Library
from anchor_av.scoring.scorecards import Terms
from anchor_av.workflows.estimating import estimating


def estimate_curation(
    dataset: Dataset,
    library: Library,
    screener: Screener,
    labeller: Model,
    prompts: Prompts,
    out: Path,
    pace: Pace,
) -> Report:
    playable, duplicates, asked = list(library.playable(dataset.items)), Duplicates(), []
    for item, source in playable:
        with suppress(RejectedError):
            asked.append(duplicates.admit(item, source))
    wording, model = prompts.asking_key(ANSWER), screener.model
    with estimating(out, Forecast(ANSWER, prompts), pace) as basket:
        trials = [screener.planned(item, wording, library, basket.store) for item in asked]
        tasks = [task for own in trials for task in own]
        wanted = basket.ask(tasks, {model.name: model}, screener.transcribers, "trials")
        judges = [screener.judge] if screener.judge else []
        opened = [task for task in tasks if not task.item.options]
        basket.judge(opened, wanted, judges, Terms(evidence=False), prompts, "correct")
        for item in (item for item, own in zip(asked, trials, strict=True) if own):
            load = load_of(label_request(item, labeller, prompts))
            basket.quotes.add(labeller, "labels", load, SHORT_REPLY_TOKENS)
        return basket.report(
            "A label is counted for every item. Only those that are kept, and have none yet, "
            "need one.",
            unplayable=len(dataset.items) - len(playable),
            set_aside=any(problem.severity == "error" for problem in dataset.problems),
        )


def estimate_drafts(
    items: Sequence[Item],
    library: Library,
    briefing: Briefing,
    model: Model,
    transcriber: Model | None,
    prompts: Prompts,
    out: Path,
    pace: Pace,
    *,
    sounds: bool,
    set_aside: bool,
) -> Report:
    tasks = [briefing.briefed(item, source) for item, source in library.playable(items)]
    caveats = ["A draft that cannot be read is asked up to twice more, which is not counted."]
    if transcriber and any(task.setup.sound == "native" for task in tasks):
        caveats.append(f"Nor are the transcripts with which {transcriber.name} checks quotes.")
    if sounds:
        caveats.append("Nor is --sounds, at up to 40 calls a clip. Stored drafts count again.")
    with estimating(out, Forecast(briefing.protocol, prompts), pace) as basket:
        transcribers = {model.name: transcriber} if transcriber else {}
        basket.ask(tasks, {model.name: model}, transcribers, "drafts")
        return basket.report(*caveats, unplayable=len(items) - len(tasks), set_aside=set_aside)
