"""Loading many objects quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which doubles the time to make millions of live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not gc.get_freeze_count():
            # Counts the new objects as old, so that the next collection need not walk them all.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
