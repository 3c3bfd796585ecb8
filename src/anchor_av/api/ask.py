"""`anchor ask`: one grounded answer about one file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, overload

from pydantic import ValidationError

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.items import Item
from anchor_av.core.settings import Rules, Settings, as_settings
from anchor_av.core.spans import Span
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker, refuse_unanswerable
from anchor_av.running.forecast import Forecast
from anchor_av.running.models import OneModel
from anchor_av.running.planning import Task
from anchor_av.running.protocols import GROUNDED
from anchor_av.running.runner import Runner
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library
from anchor_av.scoring.metrics import Answer, answer_of


@overload
def ask(
    media: str | Path, question: str, model: OneModel, *, dry_run: Literal[True], **more: Any
) -> Report: ...
@overload
def ask(media: str | Path, question: str, model: OneModel, **more: Any) -> Answer: ...
def ask(  # type: ignore[misc]
    media: str | Path,
    question: str,
    model: OneModel,
    *,
    options: Sequence[str] = (),
    segment: Span | None = None,
    settings: Settings | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Answer | Report:
    """Ask one question about one file, by the `grounded` protocol. Nothing is stored.

    A failed call raises nothing: the answer's `status` is then `failed`.

    Args:
        media: A video, audio or image file.
        options: The choices, without letters; none for an open question.
        segment: The start and end of the part to show, in seconds.
        dry_run: Call nothing, and return a `Report` with the estimate in place of an answer.

    Raises:
        AnchorError: The file cannot be read, or the model cannot be set up.
    """
    settings = as_settings(settings)
    item = _item(media, question, options, segment)
    with Runner(max_cost=max_cost, dry_run=dry_run, prompts=prompts, config=config) as runner:
        source = Library([item], {}, runner.media).source(item)
        if isinstance(source, MediaError):
            raise source
        asked = runner.models.chat(model, **settings.overrides)
        models, heard = {asked.name: asked}, ["full"] if source.info.has_sound else []
        transcribers = runner.models.transcribers([asked], heard, settings)
        arm = make_arm(asked, "full", settings, GROUNDED, transcribers.get(asked.name))
        assert arm.setup is not None
        task = Task(item, asked.name, arm.setup, "", source, source, source.view)
        refuse_unanswerable([task], models)
        runner.open(None)
        if dry_run:
            Forecast(GROUNDED, runner.prompts).estimate(runner, [task], models, transcribers)
            return estimate_report(runner)
        asker = Asker(models, transcribers, GROUNDED, runner.prompts, runner.caller, runner.media)
        return answer_of(item, asker.ask(task), runner.config.rules or Rules())


def _item(media: str | Path, question: str, options: Sequence[str], segment: Span | None) -> Item:
    try:
        return Item(
            id="question",
            media=str(media),
            question=question,
            options=tuple(options),
            segment=segment,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise SetupError(" ".join([*(f"{name}:" for name in fault["loc"][:1]), reason])) from None
