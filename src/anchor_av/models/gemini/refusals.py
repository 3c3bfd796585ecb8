"""The meaning of the service's errors."""

import re

import httpx2

from anchor_av.models.base import CallError
from anchor_av.models.hosted import retry_after
from anchor_av.models.refusals import DAILY_FIX, setting_fix
from anchor_av.models.secrets import Secrets

# Quotas and reasons are looked for in the whole body: proxies wrap the details in their own text.
_BAD_KEY = re.compile(r"API_KEY_|API key (not valid|expired)")
# A file that expired or was deleted is refused with a 403, like a key without access.
_NO_FILE = re.compile(r"\bFile\b.*(not exist|not found|not in an ACTIVE state)")
_STORAGE = re.compile(r"file_storage_bytes|FileStorageBytes")
_NO_QUOTA = re.compile(r'limit: 0(?![\d.]?\d)|"quotaValue":\s*"?0(?!\d)')
_DAILY = re.compile(r"PerDay|per_day")
_NO_CREDIT = re.compile(r"credits are depleted|spending cap")
_BAD_SETTING = re.compile(r"Unknown name|generation_config|thinking[ _]?(level|budget)", re.I)
_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


class FileGoneError(CallError):
    """An upload that the service no longer has, or cannot use."""


class StorageFullError(CallError):
    """The project has no room for another upload."""


def refusal(response: httpx2.Response, address: str, variable: str, secrets: Secrets) -> CallError:
    """The error for any answer but a 200. `variable` is the one that holds the key."""
    status, body = response.status_code, response.text
    said = secrets.excerpt(_message(response))
    message = f"{address} answered HTTP {status}: {said}"
    if status in (400, 403, 404) and _NO_FILE.search(said):
        return FileGoneError(message, "retry")
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        # A refusal of a key often quotes part of it.
        return CallError(f"{address} refused the key (HTTP {status}). Check {variable}.", "fatal")
    if status == 429 and _STORAGE.search(body):
        return StorageFullError(message, "busy")
    if fix := _fix(status, body, variable) or (status == 400 and setting_fix(said, ())):
        return CallError(f"{message} {fix}", "fatal")
    delay = _DELAY.search(body)
    wait = float(delay[1]) if delay else retry_after(response.headers)
    if status in (429, 503, 529):
        return CallError(message, "busy", wait)
    if status in (408, 409, 499) or status >= 500:
        return CallError(message, "retry", wait)
    return CallError(message)


def _fix(status: int, body: str, variable: str) -> str | None:
    """What the user must do, if no other request would fare better."""
    if status == 402 or (status == 429 and _NO_CREDIT.search(body)):
        return "Add credit to the project."
    # Both of these come with a delay of seconds, which would not help.
    if status == 429 and _NO_QUOTA.search(body):
        return "The project has no quota for this model. Turn on billing, or use another model."
    if status == 429 and _DAILY.search(body):
        return DAILY_FIX
    if status == 403 or (status == 400 and "FAILED_PRECONDITION" in body):
        return f"Check the project that {variable} belongs to."
    if status == 404 or status < 400:
        return "Check the model's name, and the address (it has no /v1beta at its end)."
    if status == 400 and _BAD_SETTING.search(body):
        return "Check the model's settings in anchor.toml."
    return None


def _message(response: httpx2.Response) -> object:
    try:
        return response.json()["error"]["message"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return response.text
