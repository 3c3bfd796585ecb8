"""`anchor.toml`: named models and scoring tolerances."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.settings import Rules, validated
from anchor_av.formats.files.json_records import MAX_DEPTH, is_too_deep
from anchor_av.formats.files.text import read_whole
from anchor_av.models.base import ModelConfig
from anchor_av.running.progress import log

_DEFAULT = Path("anchor.toml")
# `tomllib` takes time and memory by the square of the number of parts in a key.
_DEEP_KEY = re.compile(
    rf"""^[ \t\[]*+(?:[ \t]*+[\w"'-]++[ \t]*+\.){{{MAX_DEPTH}}}""", re.MULTILINE | re.ASCII
)


@dataclass(frozen=True)
class Config:
    models: dict[str, ModelConfig] = field(default_factory=dict)
    # None when the file says nothing, so that a run keeps the rules it was scored by.
    rules: Rules | None = None


def read_config(path: str | Path | None = None) -> Config:
    """Return the given file, or `anchor.toml` in the working folder if there is one."""
    if path is None and not _DEFAULT.exists():
        return Config()
    path = Path(path or _DEFAULT)
    tables = read_toml(path)
    models, scoring = tables.pop("models", {}), tables.pop("scoring", None)
    if tables or not isinstance(models, dict):
        stray = next(iter(tables), "models")
        raise SetupError(f"{path}: `{stray}` belongs under [models.NAME] or [scoring].")
    return Config(
        {name: _model(path, name, table) for name, table in models.items()},
        None if scoring is None else validated(Rules, scoring, f"{path} [scoring]"),
    )


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a TOML file that a person edited. Raises `SetupError`."""
    text = read_text(path)
    too_deep = SetupError(f"{path} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from None
    if is_too_deep(tables):
        raise too_deep
    return tables


def read_text(path: Path) -> str:
    """Return the text of a small file that a person edited. Raises `SetupError`."""
    warnings: list[Problem] = []
    try:
        text = read_whole(path, warnings)
    except DataError as error:
        raise SetupError(str(error)) from None
    for warning in warnings:
        log.warning("%s", warning)
    return text


def _model(path: Path, name: str, table: object) -> ModelConfig:
    if not isinstance(table, dict):
        raise SetupError(f"{path}: `{name}` belongs in a model's own table, [models.NAME].")
    return validated(ModelConfig, {"model": name, **table}, f"{path} [models.{name}]")
