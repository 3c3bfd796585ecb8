"""Finding the plug-ins that other packages offer."""

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, TypeVar

from anchor_av.core.errors import SetupError

Group = Literal["models", "formats", "protocols"]
Kind = TypeVar("Kind")


def offered(group: Group) -> Mapping[str, EntryPoint]:
    """By name. Nothing is imported."""
    return _offered(group, tuple(sys.path))


def load_instance(point: EntryPoint, kind: type[Kind]) -> Kind:
    found: Kind = _load(point, lambda it: isinstance(it, kind), f"a {kind.__name__}")
    return found


def load_subclass(point: EntryPoint, base: Any) -> Any:
    return _load(
        point,
        lambda it: isinstance(it, type) and issubclass(it, base),
        f"a subclass of {base.__name__}",
    )


# Looking through the installed packages takes longer than reading a small data file.
@lru_cache(maxsize=8)
def _offered(group: Group, _path: tuple[str, ...]) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"anchor_av.{group}")}


def _load(point: EntryPoint, fits: Callable[[object], bool], wanted: str) -> Any:
    package = point.dist.name if point.dist else point.module
    named = f"The plug-in `{point.name}` ({point.value})"
    try:
        found = point.load()
    except Exception as error:
        raise SetupError(
            f"{named} cannot be loaded: {type(error).__name__}: {error}. "
            f"Mend or uninstall {package}."
        ) from error
    if not fits(found):
        raise SetupError(
            f"{named} is not {wanted} from anchor_av.plugins. Mend or uninstall {package}."
        )
    return found
