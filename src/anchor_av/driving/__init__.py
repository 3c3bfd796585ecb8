"""Driving: AnchorReasoning's data, annotation tools, metrics and training.

The names in `__all__` are the public interface. Each is imported on first use.
"""

from anchor_av.core.exports import lazy_exports

__all__: list[str] = []

_HOMES: dict[str, list[str]] = {}

__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
