"""Keep the replies of different versions of a model apart, though all have the same name.

A model's *generation* is a number in the keys of its replies. It goes up when the user asks for
`--fresh` replies, or when a server says that the name now stands for other weights. The replies of
earlier generations stay stored.
"""

import threading
from datetime import UTC, datetime

from anchor_av.core.digests import digest
from anchor_av.core.items import Record
from anchor_av.core.requests import Reply
from anchor_av.models.base import Model
from anchor_av.running.limits import without_cap
from anchor_av.running.progress import log
from anchor_av.running.store import Store

_STORED_AS = "model versions"


class _State(Record):
    generation: int = 0
    # The version that the server lists, and the one that it named with the replies.
    listed: str | None = None
    replying: str | None = None
    # Whether a `--fresh` command left replies to ask. Repeating it must not buy the others again.
    unfinished: bool = False


class ModelVersions:
    """The generation of each model that is being evaluated. A `dry_run` asks no server."""

    def __init__(self, store: Store, *, dry_run: bool) -> None:
        self._store = store
        self._dry_run = dry_run
        self._states: dict[Model, _State] = {}
        self._lock = threading.Lock()

    def begin(self, model: Model, *, fresh: bool = False) -> int:
        """Return the generation in which this command asks a model."""
        state = _State.model_validate(self._store.values(_STORED_AS).get(_key(model), {}))
        listed = None if self._dry_run or not model.config.one_version else model.served_version()
        changed = bool(listed and state.listed and listed != state.listed)
        if changed:
            log.warning(
                "The server of %s now has %s in place of %s, so its stored replies are not used.",
                *(model.name, listed, state.listed),
            )
        elif fresh and state.unfinished:
            log.warning(
                "The last --fresh command left replies of %s to ask, and this one goes on with it. "
                "To start again, run once without --fresh first.",
                model.name,
            )
        if changed or (fresh and not state.unfinished):
            state = _State(generation=state.generation + 1)
        self._set(model, state, listed=listed or state.listed, unfinished=fresh)
        return state.generation

    def generation(self, model: Model) -> int:
        return self._states[model].generation if model in self._states else 0

    def conflict(self, model: Model, reply: Reply) -> str | None:
        """Return why a reply cannot stand beside the model's others, if another version gave it."""
        if model not in self._states or reply.version is None or not model.config.one_version:
            return None
        with self._lock:
            state = self._states[model]
            if state.replying is None:
                self._set(model, state, replying=reply.version)
            if state.replying in (None, reply.version):
                return None
            self._set(model, state, unfinished=False)
        return (
            f"{model.name} now answers as {reply.version}, but its earlier replies are from "
            f"{state.replying}. Ask them all again with --fresh, or name the earlier version."
        )

    def finish(self) -> None:
        """Record that nothing is left to ask."""
        for model, state in self._states.items():
            self._set(model, state, unfinished=False)

    def log_ages(self) -> None:
        """Say how old the stored replies are, for a command that asked for none."""
        for model in self._states:
            if times := self._store.ledger.call_times(model):
                ages = " to ".join(dict.fromkeys(_age(time) for time in reversed(times)))
                log.warning(
                    "Nothing was asked of %s: its stored replies are %s old. --fresh asks again.",
                    *(model.name, ages),
                )

    def _set(self, model: Model, state: _State, **changes: object) -> None:
        self._states[model] = state.model_copy(update=changes)
        own = {_key(model): self._states[model].model_dump()}
        self._store.set_values(_STORED_AS, self._store.values(_STORED_AS) | own)


def differing_versions(stores: list[Store]) -> list[str]:
    """Return the versions under which one model answered in these runs, if there are several."""
    versions: dict[object, set[str]] = {}
    for store in stores:
        for key, stored in store.values(_STORED_AS).items():
            for field in ("listed", "replying"):
                versions.setdefault((key, field), set()).update(filter(None, [stored[field]]))
    return sorted(next((found for found in versions.values() if len(found) > 1), ()))


def _key(model: Model) -> str:
    # A reply that ended by itself is reused under a higher cap, so the cap makes no other model.
    return digest(without_cap(model.profile.identity))


def _age(time: datetime) -> str:
    minutes = (datetime.now(UTC) - time).total_seconds() / 60
    for unit, length in (("day", 24 * 60), ("hour", 60), ("minute", 1)):
        if count := int(minutes // length):
            return f"{count} {unit}{'s' * (count > 1)}"
    return "under a minute"
