"""Finding stored replies, including those that were bought under a lower cap on their tokens.

The cap is a part of every stored key, but a reply that ended by itself is the same under a higher
one. So what is missing under a model's identity is looked for under its earlier ones.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

from anchor_av.core.digests import digest
from anchor_av.core.requests import Reply, Request, Status
from anchor_av.core.results import Response, RunInfo
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.replies import status_of
from anchor_av.running.ledger import account_of
from anchor_av.running.limits import Identity, cap_of, ended_within, may_be_raised
from anchor_av.running.planning import Task
from anchor_av.running.progress import log
from anchor_av.running.store import Store


class Reuse:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = store.ledger.identities()

    def call_keys(
        self, model: Model, request: Request, repeat: int = 0, generation: int = 0
    ) -> list[str]:
        """Return the key of a call, and then its keys under lower caps."""
        identity, repeat = model.profile.identity, 0 if model.profile.deterministic else repeat
        draw = (repeat, generation) if generation else (repeat,)
        return [digest(one, request, *draw) for one in (identity, *self._earlier(identity))]

    def find_call(self, model: Model, keys: list[str]) -> Reply | None:
        own, *earlier = map(self._store.ledger.find_call, keys)
        whole = (r for r in earlier if r and ended_within(r, cap_of(model.profile.identity)))
        return own or next(whole, None)

    def find_response(
        self, identity: Identity, response_key: Callable[[Identity], str]
    ) -> str | None:
        """Return the key of a response under a lower cap that can stand for a missing one.

        `response_key` gives the response's key under an identity.
        """
        earlier = self._earlier(identity)
        if not earlier or self._statuses.get(response_key(identity), "failed") != "failed":
            return None
        for key in map(response_key, earlier):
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
            if key := self.find_response(identity, partial(_key_under, info, task)):
                twins = (_under(info, task, one) for one in self._earlier(identity))
                found[task.response_key] = next(twin for twin in twins if twin.response_key == key)
        return found

    @cached_property
    def _statuses(self) -> dict[str, Status]:
        return self._store.statuses()

    def _earlier(self, identity: Identity) -> list[Identity]:
        return [one for one in self._known if one != identity and may_be_raised(one, identity)]


def _under(info: RunInfo, task: Task, identity: Identity) -> Task:
    setup = task.setup.model_copy(update={"identity": identity})
    return replace(task, setup=setup, asking=digest(info.protocol, info.prompts, setup))


def _key_under(info: RunInfo, task: Task, identity: Identity) -> str:
    return _under(info, task, identity).response_key


# A plug-in's reasons are its own, and say nothing to us.
_HOSTED = ("openai/", "anthropic/", "xai/", "gemini/", "bedrock/")
# Where Bedrock stopped Claude, and Google one request to Gemini 4, when they were sent no cap.
_BEDROCK_CAP, _GEMINI_CAP = 4096, 32_768


def fail_unfinished(store: Store, models: Iterable[Model]) -> None:
    """Mark as failed the unfinished replies that the first release stored as answers.

    They stay stored and on the bill, have no score, and are asked again.
    """
    configs = {account_of(m): m.config for m in models if m.config.model.startswith(_HOSTED)}
    accounts = configs.keys() | _accounts_of_arms(store)
    found = {}
    for number, account, reply in store.ledger.unusual_endings():
        stopped = account in configs and _stopped_early(reply, configs[account])
        if stopped or (account in accounts and _ended_badly(reply)):
            found[number] = reply
    if not found:
        return
    bad, failed = {reply.model_dump_json() for reply in found.values()}, {}
    for response_key in store.statuses():
        response = store.response(response_key)
        for reply in (response.reply, *(chunk.reply for chunk in response.chunks)):
            if reply.model_dump_json() in bad:
                failed[response_key] = _as_failed(response, reply.reason)
    # Responses first: if the command is killed between the two, the calls are found again.
    store.add_responses(failed)
    store.ledger.reject_numbered(found)
    log.warning("Stored replies that were never finished now count as failed: %d.", len(found))


def _accounts_of_arms(store: Store) -> set[str]:
    """Return the accounts of a run's hosted models, for a command that does not open them."""
    accounts = set()
    for arm in store.arms_json():
        # A driving run's arm holds the identity itself.
        identity = (arm.get("setup") or arm).get("identity", {})
        if identity.get("model", "").startswith(_HOSTED):
            accounts.add(digest(arm["model"], identity["model"], identity["endpoint"]))
    return accounts


def _ended_badly(reply: Reply) -> bool:
    if not reply.reason:
        # With words or lines, it may be from a server that never gives an ending.
        return reply.status == "empty"
    return status_of(re.split(r":| \(from ", reply.reason)[0]) not in ("answered", reply.status)


def _stopped_early(reply: Reply, config: ModelConfig) -> bool:
    if reply.status != "truncated" or not reply.usage:
        return False
    written = reply.usage.output + reply.usage.reasoning
    if reply.reason.startswith("CONTINUATION"):
        return written < 1.5 * _GEMINI_CAP and (config.max_tokens or 2 * written) > _GEMINI_CAP
    raised = not config.max_tokens and (config.default_max_tokens or 0) > _BEDROCK_CAP
    return raised and written == _BEDROCK_CAP


def _as_failed(response: Response, ending: str) -> Response:
    reason = f"The provider did not finish the reply ({ending or 'no reason given'})."
    return response.model_copy(update={"reply": Reply(status="failed", reason=reason)})
