"""The recordings that items are made from, and what is known about each."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from anchor_av.core.digests import digest, stored_as

Kind = Literal["sound", "tune", "background", "speech"]

ENGLISH = "English"


@stored_as(
    "Clip",
    "kind",
    "source",
    "name",
    "true",
    "false",
    "text",
    "speaker",
    "gender",
    "accent",
    "language",
    "about",
    "number",
)
@dataclass(frozen=True)
class Recording:
    """One recording. A trait that is not known is empty.

    `source` is the digest of the file at `path`. Without a file, it is the name of a built-in
    sound, or of the voice that says `text`.
    """

    kind: Kind
    source: str
    path: Path | None = field(default=None, compare=False)
    name: str = ""
    true: tuple[str, ...] = ()
    false: tuple[str, ...] = ()
    text: str = ""
    speaker: str = ""
    gender: str = ""
    accent: str = ""
    language: str = ""
    about: str = ""
    number: float | None = None


class Bank:
    def __init__(self, clips: list[Recording]) -> None:
        self._clips = clips
        self.sounds, self.tunes, self.backgrounds, speech = (
            [clip for clip in clips if clip.kind == kind]
            for kind in ("sound", "tune", "background", "speech")
        )
        self.english = [clip for clip in speech if clip.language == ENGLISH]
        self.foreign = [clip for clip in speech if clip.language != ENGLISH]

    @cached_property
    def key(self) -> str:
        """Changes with any recording or description, but not with where the files lie."""
        return digest(self._clips)[:12]
