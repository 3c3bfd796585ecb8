"""Finding stored replies, including those that were bought under a lower cap on their tokens.

The cap is a part of every stored key, but a reply that ended by itself is the same under a higher
one. So what is missing under a model's identity is looked for under its earlier ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

from anchor_av.core.digests import digest
from anchor_av.core.requests import Reply, Request, Status
from anchor_av.core.results import RunInfo
from anchor_av.models.base import Model
from anchor_av.running.caps import Identity, cap_of, ended_within, may_be_raised
from anchor_av.running.planning import Task
from anchor_av.running.store import Store


class Reuse:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = store.ledger.identities()

    def call_keys(self, model: Model, request: Request, repeat: int = 0) -> list[str]:
        """Return the key of a call, and then its keys under lower caps."""
        identity, repeat = model.profile.identity, 0 if model.profile.deterministic else repeat
        return [digest(one, request, repeat) for one in (identity, *self._earlier(identity))]

    def find_call(self, model: Model, keys: list[str]) -> Reply | None:
        own, *earlier = map(self._store.ledger.find_call, keys)
        whole = (r for r in earlier if r and ended_within(r, cap_of(model.profile.identity)))
        return own or next(whole, None)

    def find_response(self, identity: Identity, recipe: Callable[[Identity], str]) -> str | None:
        """Return the key of a response under a lower cap that can stand for a missing one.

        `recipe` gives the response's key under an identity.
        """
        earlier = self._earlier(identity)
        if not earlier or self._statuses.get(recipe(identity), "failed") != "failed":
            return None
        for key in map(recipe, earlier):
            response = self._store.response(key)
            replies = (response.reply, *(chunk.reply for chunk in response.chunks))
            if all(ended_within(reply, cap_of(identity)) for reply in replies):
                return key
        return None

    def earlier_tasks(self, info: RunInfo, tasks: Iterable[Task]) -> dict[str, Task]:
        """Return, by a task's recipe, the same task under a lower cap whose response can stand."""
        found = {}
        for task in tasks:
            identity = task.setup.identity
            if key := self.find_response(identity, partial(_recipe_under, info, task)):
                twins = (_under(info, task, one) for one in self._earlier(identity))
                found[task.recipe] = next(twin for twin in twins if twin.recipe == key)
        return found

    @cached_property
    def _statuses(self) -> dict[str, Status]:
        return self._store.statuses()

    def _earlier(self, identity: Identity) -> list[Identity]:
        return [one for one in self._known if one != identity and may_be_raised(one, identity)]


def _under(info: RunInfo, task: Task, identity: Identity) -> Task:
    setup = task.setup.model_copy(update={"identity": identity})
    return replace(task, setup=setup, asking=digest(info.protocol, info.prompts, setup))


def _recipe_under(info: RunInfo, task: Task, identity: Identity) -> str:
    return _under(info, task, identity).recipe
