"""The people who may use a shared studio. Only a hash of each one's token is stored.

They have a file of their own, so that they can be invited and revoked while the studio runs.
"""

import hashlib
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from anchor_av.core.errors import StoreError
from anchor_av.files import replacing
from anchor_av.studio.workspace.kind import RefusedError

FILE_NAME = "people.json"
_MAX_NAME = 60


class _Stored(BaseModel):
    version: Literal[1] = 1
    # Each name, to the SHA-256 of its token. Tokens are random, so a slow hash would add nothing.
    people: dict[str, str] = {}


def person_name(typed: str) -> str:
    """Return the name in one spelling, however it was typed."""
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    odd = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    # A dash stands for nobody in the queue's filter.
    if odd or name in ("", "-") or len(name) > _MAX_NAME:
        raise RefusedError(f"That is not a name. Write 1 to {_MAX_NAME} printable characters.")
    return name


class Roster:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME

    def exists(self) -> bool:
        return self._path.exists()

    def names(self) -> list[str]:
        return sorted(self._read().people)

    def holder_of(self, token: str) -> str | None:
        given = _hashed(token).encode()
        people = self._read().people.items()
        return next((n for n, kept in people if secrets.compare_digest(kept.encode(), given)), None)

    def invite(self, name: str) -> str:
        """Return a new token for this person. Their earlier one stops working."""
        name, token = person_name(name), secrets.token_urlsafe(32)
        with self._changing() as people:
            people[name] = _hashed(token)
        return token

    def revoke(self, name: str) -> None:
        # Their work stays, under their name.
        with self._changing() as people:
            if people.pop(person_name(name), None) is None:
                raise RefusedError(f"Nobody called {name} has a token. List people with --people.")

    def _read(self) -> _Stored:
        try:
            return _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return _Stored()
        except (OSError, ValidationError):
            raise StoreError(
                f"{self._path} is damaged, unreadable or from a newer anchor-av. Upgrade, or "
                "delete it and invite everybody again."
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[dict[str, str]]:
        try:
            with FileLock(self._path.with_name(".people.lock")):
                stored = self._read()
                yield stored.people
                with replacing(self._path) as file:
                    file.write(stored.model_dump_json(indent=2).encode())
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self._path.parent}: {error.strerror}. "
                "Give --workspace a folder that you can write to."
            ) from None


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
