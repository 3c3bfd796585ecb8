"""Marks as failed the unfinished replies that an earlier version stored as the model's answers.

They stay stored and on the bill, have no score, and are asked again. Today's adapters store none.
"""

import json
import re
from collections.abc import Iterable

from anchor_av.core.digests import digest
from anchor_av.core.requests import Reply
from anchor_av.core.results import Response
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.endings import status_of
from anchor_av.running.ledger import account_of
from anchor_av.running.progress import log
from anchor_av.running.store import Store

# A plug-in's reasons are its own, and say nothing to us.
_HOSTED = ("openai/", "anthropic/", "xai/", "gemini/", "bedrock/")
_SUSPECTS = """
    SELECT id, account, record FROM calls WHERE usable
    AND json_extract(record, '$.status') IN ('answered', 'empty', 'truncated')
    AND json_extract(record, '$.reason') NOT IN ('stop', 'STOP', 'end_turn')
"""
# Where Bedrock stopped Claude, and Google one request to Gemini 4, when they were sent no cap.
_BEDROCK_CAP, _GEMINI_CAP = 4096, 32_768


def fail_unfinished(store: Store, models: Iterable[Model]) -> None:
    configs = {account_of(m): m.config for m in models if m.config.model.startswith(_HOSTED)}
    accounts = configs.keys() | _accounts_of_arms(store)
    found = {}
    for number, account, record in store.database.read(_SUSPECTS):
        reply = Reply.model_validate_json(record)
        stopped = account in configs and _stopped_early(reply, configs[account])
        if stopped or (account in accounts and _ended_badly(reply)):
            found[number] = reply
    if not found:
        return
    bad, failed = {reply.model_dump_json() for reply in found.values()}, {}
    for recipe in store.statuses():
        response = store.response(recipe)
        for reply in (response.reply, *(chunk.reply for chunk in response.chunks)):
            if reply.model_dump_json() in bad:
                failed[recipe] = _as_failed(response, reply.reason)
    # Responses first: if the command is killed between the two, the calls are found again.
    store.add_responses(failed)
    with store.database.writing() as db:
        db.executemany("UPDATE calls SET usable = 0 WHERE id = ?", [(number,) for number in found])
    log.warning("Stored replies that were never finished now count as failed: %d.", len(found))


def _accounts_of_arms(store: Store) -> set[str]:
    """Return the accounts of a run's hosted models, for a command that does not open them."""
    accounts = set()
    for (record,) in store.database.read("SELECT record FROM info"):
        for arm in json.loads(record).get("arms", ()):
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
