"""`anchor.toml`: named models and scoring tolerances."""

import codecs
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Rules, validated
from anchor_av.models.base import ModelConfig

_DEFAULT = Path("anchor.toml")


@dataclass(frozen=True)
class Config:
    models: dict[str, ModelConfig] = field(default_factory=dict)
    # None when the file says nothing, so that a run keeps the rules it was scored by.
    rules: Rules | None = None


def read_config(path: str | Path | None = None) -> Config:
    """The given file, or `anchor.toml` in the working folder if there is one."""
    if path is None and not _DEFAULT.exists():
        return Config()
    path = Path(path or _DEFAULT)
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from None
    models, scoring = tables.pop("models", {}), tables.pop("scoring", None)
    if tables or not isinstance(models, dict):
        stray = next(iter(tables), "models")
        raise SetupError(f"{path}: `{stray}` belongs under [models.NAME] or [scoring].")
    return Config(
        {name: _model(path, name, table) for name, table in models.items()},
        None if scoring is None else validated(Rules, scoring, f"{path} [scoring]"),
    )


def read_text(path: Path) -> str:
    """A small file that a person edited, as Windows and Unix editors save it."""
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path} line {line}: this is not UTF-8. Save it as UTF-8.") from None


def _model(path: Path, name: str, table: object) -> ModelConfig:
    if not isinstance(table, dict):
        raise SetupError(f"{path}: `{name}` belongs in a model's own table, [models.NAME].")
    return validated(ModelConfig, {"model": name, **table}, f"{path} [models.{name}]")
