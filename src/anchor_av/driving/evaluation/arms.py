"""Opening the models of a driving run, and working out how each is asked."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings, validated
from anchor_av.driving.chain.points import UNITS
from anchor_av.driving.chain.prompt import TEMPLATE
from anchor_av.driving.evaluation.cards import Arm
from anchor_av.driving.records import STYLE_FILE, Style
from anchor_av.models.base import Model, ModelConfig
from anchor_av.running.config import Config, read_text
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.workflows.casting import Cast, listed

_LOCAL_MAX_TOKENS = 1024
TRAJECTORY_TAG = "<traj>"


def open_models(
    names: str | Iterable[str], cast: Cast, config: Config, settings: Settings
) -> list[Model]:
    """Local models decode as the paper's do, except where the user has said otherwise."""
    models = []
    for name in listed(names):
        own = config.models.get(name) or ModelConfig(model=name)
        usual = {"max_tokens": _LOCAL_MAX_TOKENS, "guard_until": TRAJECTORY_TAG}
        unset = {key: value for key, value in usual.items() if key not in own.model_fields_set}
        overrides = (unset if own.provider == "hf" else {}) | settings.overrides
        model = cast.candidates(name, overrides)[name]
        if "image" not in model.profile.inputs:
            raise SetupError(f"{name} does not take pictures. Choose a model that does.")
        models.append(model)
    if not models:
        raise SetupError("Name at least one model.")
    return models


def make_arm(model: Model, chain: str | None, max_side: int | None, prompts: Prompts) -> Arm:
    config, saved = model.config, _saved_style(model)
    common = {
        "model": model.name,
        "identity": dict(model.profile.identity),
        "prompts": prompts.key([TEMPLATE]),
    }
    if saved:
        if max_side or chain not in (None, saved.chain):
            log.warning("%s is asked as its %s says, whatever the options.", model.name, STYLE_FILE)
        return Arm(**common, style=saved, trained=True)
    choices = {"chain": chain or "grounded", "points": UNITS[config.boxes]}
    return Arm(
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
