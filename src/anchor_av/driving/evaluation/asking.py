"""Open a driving run's models, plan its rows, and ask those that have no reply."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from anchor_av.core.errors import DataError, MediaError, SetupError
from anchor_av.core.geometry import Size
from anchor_av.core.results import Response, Shown
from anchor_av.core.settings import Settings, as_list, validated
from anchor_av.driving.chain.prompt import TEMPLATE, UNITS, build_request, sent_size
from anchor_av.driving.evaluation.cards import DrivingArm, DrivingInfo
from anchor_av.driving.evaluation.runs import DrivingRun, FrameRow, add_frame
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.driving.records import STYLE_FILE, Style
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.registry import model_name
from anchor_av.running.calls import Caller
from anchor_av.running.config import Config, read_text
from anchor_av.running.conversation import readable
from anchor_av.running.limits import Identity
from anchor_av.running.models import ModelPool, Models
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.reuse import Reuse


def require_known_pixels(arms: Sequence[DrivingArm], models: Sequence[Model], size: Size) -> None:
    """Raise `SetupError` if a model that points in pixels may not see a panorama as it is sent."""
    for arm, model in zip(arms, models, strict=True):
        style, config = arm.style_for(size), model.config
        # A checkpoint learnt its points through its own processor, whatever that does.
        as_trained = arm.trained and not config.processor
        if style.points != "pixels" or style.chain != "grounded" or as_trained:
            continue
        sent = sent_size(style, size)
        if config.provider != "hf":
            if config.max_image_side is None:
                raise SetupError(
                    f"{model.name} points in pixels, which would all be off if its server shrank "
                    f"the picture of {sent[0]} x {sent[1]}. In anchor.toml, set its "
                    "`max_image_side` to the widest panorama that the server leaves as it is."
                )
        elif (seen := _processed_size(model, sent)) != sent:
            raise SetupError(
                f"{model.name} points in pixels, but its processor makes a picture of {sent[0]} x "
                f"{sent[1]} into one of {seen[0]} x {seen[1]}, so its points would be off. Give a "
                "--max-side that it keeps, or in anchor.toml change its `processor` or `boxes`."
            )


def _processed_size(model: Model, size: Size) -> Size:
    from transformers import AutoProcessor

    from anchor_av.models.local.hub import locate
    from anchor_av.models.local.loading import load_settings

    processor = load_settings(AutoProcessor, locate(model.config.model_id, model.config.revision))
    if (reader := getattr(processor, "image_processor", None)) is None:
        raise SetupError(
            f"{model.name} takes a picture as a video, at a size that we cannot tell, so it cannot "
            "point in pixels. Change its `boxes` in anchor.toml."
        )
    options = model.profile.identity["processor"]
    made = reader([[np.zeros((size[1], size[0], 3), np.uint8)]], return_tensors="pt", **options)
    if "image_grid_thw" in made:
        height, width = made["image_grid_thw"][0, 1:] * reader.patch_size
    else:
        height, width = made["pixel_values"].shape[-2:]
    return int(width), int(height)


def plan(
    run: DrivingRun, selection: Selection, info: DrivingInfo, models: Sequence[Model]
) -> list[FrameRow]:
    """Make the run consist of the selected frames, and give the rows that are still to ask.

    Other models stay, on the frames that they have answered.
    """
    before, named = run.find_info(), {arm.model for arm in info.arms}
    arms = {arm.model: arm for arm in (*(before.arms if before else ()), *info.arms)}
    for response_key, earlier in earlier_keys(run, info.arms).items():
        run.store.add_responses({response_key: run.store.response(earlier)})
    delivered = delivered_keys(run)
    leaving = {row.response_key for row in run.rows()} & delivered
    kept = set(run.keys)
    wanted: list[FrameRow] = []
    present: set[str] = set()
    with run.store.replanning() as planned:
        for entry in selection.entries(partial(require_known_pixels, info.arms, models), kept):
            name = entry.sample.frame.name
            rows = [
                FrameRow(name, model, arm.response_key(entry.key)) for model, arm in arms.items()
            ]
            new = [
                r
                for r in rows
                if entry.asked and r.model in named and r.response_key not in delivered
            ]
            rows = [row for row in rows if row.response_key in delivered or row in new]
            if rows:
                add_frame(planned, entry.sample, entry.key, rows)
            wanted += new
            present.update(row.model for row in rows)
            leaving.difference_update(row.response_key for row in rows)
        changes = {
            "arms": tuple(arm for model, arm in arms.items() if model in present),
            "set_aside": tuple(map(str, selection.problems)),
            **(before.model_dump(include={"judges", "replaced_rubrics"}) if before else {}),
        }
        planned.set_info(info.model_copy(update=changes))
    if leaving:
        log.warning(
            "%d earlier replies do not match this command's frames or settings, and leave the "
            "tables. They stay stored: the earlier command brings them back for free.",
            len(leaving),
        )
    # Frames that keep failing would stop the model before the others are tried.
    return sorted(wanted, key=lambda row: run.response(row).shown is not None)


def earlier_keys(run: DrivingRun, arms: Sequence[DrivingArm]) -> dict[str, str]:
    """Return, by a missing reply's recipe, that of one under a lower cap which can stand for it."""

    def response_key(arm: DrivingArm, frame_key: str, identity: Identity) -> str:
        return arm.model_copy(update={"identity": identity}).response_key(frame_key)

    reuse = Reuse(run.store)
    return {
        arm.response_key(key): earlier
        for key in run.keys.values()
        for arm in arms
        if (earlier := reuse.find_response(arm.identity, partial(response_key, arm, key)))
    }


def delivered_keys(run: DrivingRun) -> set[str]:
    return {
        response_key for response_key, status in run.store.statuses().items() if status != "failed"
    }


def ask(
    run: DrivingRun,
    rows: Sequence[FrameRow],
    models: Sequence[Model],
    prompts: Prompts,
    caller: Caller,
) -> None:
    """Ask each row. Only the frames that are in flight are in memory."""
    arms = {arm.model: arm for arm in run.info().arms}
    by_name = {model.name: model for model in models}

    def work(row: FrameRow) -> None:
        model = by_name[row.model]
        if reason := caller.given_up(model):
            return run.fail(row, reason)
        try:
            _ask_one(run, row, arms[row.model], model, prompts, caller)
        except (DataError, MediaError) as error:
            run.fail(row, str(error))

    distinct = {row.response_key: row for row in rows}.values()
    caller.run("Asking", [(by_name[row.model], row) for row in distinct], work)


def _ask_one(
    run: DrivingRun, row: FrameRow, arm: DrivingArm, model: Model, prompts: Prompts, caller: Caller
) -> None:
    sample = run.sample(row.frame)
    style = arm.style_for(sample.size)
    request = build_request(sample, style, prompts)
    size = sent_size(style, sample.size)
    shown = Shown(window=(0, 0), frame_seconds=(0,), frame_size=size, prompt=readable(request))
    run.store.add_responses(
        {row.response_key: Response(reply=caller.call(model, request), shown=shown)}
    )


_LOCAL_MAX_TOKENS = 1024
TRAJECTORY_TAG = "<traj>"


def open_models(given: Models, pool: ModelPool, config: Config, settings: Settings) -> list[Model]:
    """Open the models. Local ones decode as the paper's do, unless the user says otherwise."""
    models: list[Model] = []
    for one in as_list(given):
        name = model_name(one)
        own = config.models.get(name) or ModelConfig(model=name)
        usual = {"max_tokens": _LOCAL_MAX_TOKENS, "guard_until": TRAJECTORY_TAG}
        unset = {key: value for key, value in usual.items() if key not in own.model_fields_set}
        overrides = (unset if own.provider == "hf" else {}) | settings.overrides
        model = pool.chat(one, **overrides)
        if "image" not in model.profile.inputs:
            raise SetupError(f"{name} does not take pictures. Choose a model that does.")
        if any(other.name == name for other in models):
            raise SetupError(f"Two models are named {name}. Give each its own `name`.")
        models.append(model)
    if not models:
        raise SetupError("Name at least one model.")
    return models


def make_arm(model: Model, chain: str | None, max_side: int | None, prompts: Prompts) -> DrivingArm:
    config, saved = model.config, _saved_style(model)
    common = {
        "model": model.name,
        "identity": dict(model.profile.identity),
        "prompts": prompts.key([TEMPLATE]),
    }
    if saved:
        if max_side or chain not in (None, saved.chain):
            log.warning("%s is asked as its %s says, whatever the options.", model.name, STYLE_FILE)
        return DrivingArm(**common, style=saved, trained=True)
    choices = {"chain": chain or "grounded", "points": UNITS[config.boxes]}
    return DrivingArm(
        **common,
        style=validated(Style, choices, "Options"),
        max_side=min(filter(None, (max_side, config.max_image_side)), default=None),
    )


def _saved_style(model: Model) -> Style | None:
    if model.config.provider != "hf":
        return None
    from anchor_av.models.local.hub import find_file

    path: Path | None = find_file(model.config.model_id, model.config.revision, STYLE_FILE)
    try:
        return Style.model_validate_json(read_text(path)) if path else None
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"`{part}`: " for part in fault["loc"][:1])
        raise SetupError(
            f"{path}: {place}{fault['msg']}. Restore the file that training wrote, or upgrade "
            "anchor-av if a newer one wrote it."
        ) from None
