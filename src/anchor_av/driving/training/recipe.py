"""Recipes: what to train, and how. The defaults are the published ones."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Record
from anchor_av.core.settings import validated
from anchor_av.driving.records import Style
from anchor_av.running.config import read_toml

Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Tables = dict[str, dict[str, Any]]


class Backbone(Record):
    # A Hub repository or a folder.
    model: str = Field(min_length=1)
    revision: str | None = None
    # For a backbone that is not published as a transformers model: `model` then gives only the
    # architecture and the processor, and the tensors are those in `files` that start with `prefix`.
    weights: str | None = None
    files: str = "*.safetensors"
    prefix: str = ""


class Data(Record):
    with_elements_every: int = Field(2, ge=1)
    empty_every: int = Field(12, ge=1)
    max_empty_share: Share = 0.35
    dev_scenes: int = Field(30, ge=0)
    dev_frames: int = Field(128, ge=1)


class Training(Record):
    seed: int = Field(42, ge=0)
    # Frames in one update, over all processes.
    batch: int = Field(64, ge=1)
    warmup: Share = 0.03
    clip: float = Field(1.0, gt=0)
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    weight_decay: float = Field(0.0, ge=0)
    precision: Literal["bf16", "fp32"] = "bf16"
    zero2: bool = False
    # 0 tunes every weight.
    lora_rank: int = Field(0, ge=0)
    score_every: int = Field(500, ge=1)
    # The longest reply when the dev frames are scored.
    max_tokens: int = Field(1024, ge=1)


class Stage(Record):
    epochs: float = Field(2, gt=0, le=10_000)
    # Takes the place of `epochs`. 0 leaves the stage out.
    steps: int | None = Field(None, ge=0, le=10_000_000)
    rate: float
    # The vision encoder's share of the rate. 0 freezes it.
    encoder_rate: float


class StageOne(Stage):
    rate: float = Field(1e-5, gt=0)
    encoder_rate: float = Field(0.1, ge=0)
    # The share of the steps that is Stage Ia.
    scene_share: Share = 0.15
    attribute_share: Share = 0.15


class StageTwo(Stage):
    rate: float = Field(5e-6, gt=0)
    encoder_rate: float = Field(0.0, ge=0)
    trajectory_weight: float = Field(1.0, gt=0)
    trajectory_only_share: Share = 0.0


class Machine(Record):
    """The settings that change an update by rounding at most, and so may differ on resuming."""

    micro_batch: int = Field(1, ge=1)
    workers: int = Field(4, ge=0, le=256)
    gradient_checkpointing: bool = True
    attention: Literal["sdpa", "eager", "flash_attention_2"] = "sdpa"
    save_every: int = Field(500, ge=1)


class Recipe(Record):
    backbone: Backbone
    style: Style
    data: Data
    training: Training
    stage1: StageOne
    stage2: StageTwo
    machine: Machine


def shipped_recipes() -> Tables:
    return tomllib.loads((files(__package__) / "recipes.toml").read_text(encoding="utf-8"))


def read_recipe(source: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read a shipped recipe or a TOML file, and apply `overrides` such as {"stage2.rate": 1e-5}."""
    known = shipped_recipes()
    tables: dict[str, Any] = known.get(str(source)) or _read_file(Path(source), known)
    for name, value in (overrides or {}).items():
        table, _, key = name.partition(".")
        if not key:
            raise SetupError(f"`{name}` names no table. Write TABLE.SETTING, as in stage2.rate.")
        tables = _merged(tables, {table: {key: value}}, source)
    parts = {}
    for name, field in Recipe.model_fields.items():
        kind: Any = field.annotation
        parts[name] = validated(kind, tables.get(name, {}), f"{source} [{name}]")
    return Recipe(**parts)


def parse_override(text: str) -> tuple[str, Any]:
    """Parse `TABLE.SETTING=VALUE`. A value that is not TOML is taken as text.

    >>> parse_override("style.picture_size=[448, 160]"), parse_override("style.chain=trajectory")
    (('style.picture_size', [448, 160]), ('style.chain', 'trajectory'))
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SetupError(f"`{text}` has no value. Write TABLE.SETTING=VALUE: stage2.rate=1e-5.")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return name, value


def _read_file(path: Path, known: Tables) -> Tables:
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise SetupError(f"There is no recipe {path}. Name a TOML file or: {', '.join(known)}.")
    tables = read_toml(path)
    base = tables.pop("extends", None)
    if base is not None and str(base) not in known:
        raise SetupError(f"{path}: `extends` must be one of {', '.join(known)}.")
    return _merged(known.get(base, {}), tables, path)


def _merged(base: Tables, changes: Mapping[str, Any], source: str | Path) -> Tables:
    for name, table in changes.items():
        if name not in Recipe.model_fields or not isinstance(table, dict):
            tables = ", ".join(f"[{known}]" for known in Recipe.model_fields)
            raise SetupError(f"{source}: `{name}` is not a table of a recipe. Those are {tables}.")
    return base | {name: base.get(name, {}) | table for name, table in changes.items()}
