"""The check for the `driving` extra."""

from importlib.util import find_spec

from anchor_av.core.errors import missing_extra


def require_driving(feature: str, *modules: str) -> None:
    for module in modules:
        try:
            found = find_spec(module)
        except ImportError:
            found = None
        if found is None:
            raise missing_extra(feature, "driving")
