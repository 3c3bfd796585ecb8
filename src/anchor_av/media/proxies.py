"""The file that a browser is given to play: the original, or a proxy made in the background."""

import json
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from anchor_av.core.errors import MediaError
from anchor_av.media.cache import Cache, cache_folder
from anchor_av.media.footage import LocalFootage
from anchor_av.media.index import Index
from anchor_av.media.playable import Plan, plan_playback
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.proxy import write_proxy
from anchor_av.media.shelf import Shelf
from anchor_av.media.workers import guarded_at_once

# Raise this when the same file would be played or copied differently.
_FORMAT = 2
_MADE_AT_ONCE = 2
# Copying a short clip takes less than this, and so needs no second request.
_PATIENCE_SECONDS = 0.3
_PLAN_MEMORY_BYTES = 2**16


class _Job:
    def __init__(self) -> None:
        self.done: Future[None] = Future()
        self.progress: Path | None = None

    @property
    def share(self) -> float:
        with suppress(OSError):
            return min(99, self.progress.stat().st_size) / 100 if self.progress else 0.0
        return 0.0


class Proxies:
    """For any number of threads. With `encode`, nothing of the original is trusted to play."""

    def __init__(self, footage: LocalFootage) -> None:
        self._footage = footage
        self._files = Cache("proxies")
        self._plans = Shelf("playback", _PLAN_MEMORY_BYTES)
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_MADE_AT_ONCE)

    def find(self, path: Path, *, encode: bool) -> Path | None:
        """The file to play, unless it has yet to be made."""
        plan = self._plan(path, encode)
        return path if plan.direct else self._files.get_file(_key(path, plan))

    def prepare(self, path: Path, *, encode: bool) -> float | None:
        """Start on the proxy, if one is needed. Gives the share that is done, or None once all is.

        Raises `MediaError` if making it has failed. The next call then tries again.
        """
        if self.find(path, encode=encode):
            return None
        plan = self._plan(path, encode)
        key = _key(path, plan)
        with self._lock:
            if (job := self._jobs.get(key)) is None:
                job = self._jobs[key] = _Job()
                threading.Thread(target=self._run, args=(job, path, plan, key), daemon=True).start()
        try:
            job.done.result(_PATIENCE_SECONDS)
        except TimeoutError:
            return job.share
        except Exception:
            self._jobs.pop(key, None)
            raise
        return None

    def _plan(self, path: Path, encode: bool) -> Plan:
        if encode:
            return Plan(direct=False, copy_picture=False, copy_sound=False)

        def make() -> bytes:
            return json.dumps(guarded_at_once(plan_playback, path, self._index(path))).encode()

        key = f"{_FORMAT} {content_digest(path)} {path.suffix}"
        return Plan(*json.loads(self._plans.fetch(key, make)))

    def _index(self, path: Path) -> Index | None:
        if (kind := probe(path).kind) == "image":
            raise MediaError(f"{path} is an image, which cannot be played.")
        return self._footage.index(path, content_digest(path)) if kind == "video" else None

    def _run(self, job: _Job, path: Path, plan: Plan, key: str) -> None:
        try:
            with self._turns, TemporaryDirectory(prefix="anchor-") as folder:
                job.progress = Path(folder, "progress")
                if not self._files.get_file(key):
                    self._files.put_file(key, partial(self._write, path, plan, key, job.progress))
            if not self._files.get_file(key):
                raise MediaError(
                    f"{path} needs a playable copy, and there is no room for one in "
                    f"{cache_folder()}. Raise ANCHOR_CACHE_GB, or set ANCHOR_CACHE to another disk."
                )
        except Exception as error:
            job.done.set_exception(error)
        else:
            self._jobs.pop(key, None)
            job.done.set_result(None)

    def _write(self, path: Path, plan: Plan, key: str, progress: Path, draft: Path) -> None:
        index, seconds = self._index(path), probe(path).duration
        guarded_at_once(write_proxy, path, draft, index, plan, seconds, progress)
        if _key(path, plan) != key:
            raise MediaError(f"{path} changed while it was being copied. Reload the page.")


def _key(path: Path, plan: Plan) -> str:
    return f"{_FORMAT} {content_digest(path)} {plan.copy_picture} {plan.copy_sound}"
