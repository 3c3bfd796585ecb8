"""What a workspace needs to know of one kind of document, and of where documents come from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypedDict

from anchor_av.core.errors import AnchorError
from anchor_av.core.verification import VerificationMarks

Document = dict[str, Any]


class Flaw(TypedDict):
    """Why a document cannot be finished. `field` is a place such as `reference[0].spans`."""

    field: str
    message: str


@dataclass(frozen=True)
class Summary:
    """What the queue shows of a document, and finds it by."""

    title: str
    words: str
    tags: Sequence[tuple[str, str]]
    # From 0 to 1: how much it needs a person.
    need: float
    reasons: Sequence[str]
    problems: Sequence[Flaw]
    # A digest of what verifiers judge. Their marks count only while it stays the same.
    subject: str


@dataclass(frozen=True)
class Finished:
    """A document that a person finished, with the source's draft that it grew from."""

    document: Document
    draft: Document
    media: str | None
    by: str
    at: str
    reviewed_by: str | None
    marks: Sequence[VerificationMarks]


@dataclass(frozen=True)
class Rendered:
    """The text of an export, with notes on what it leaves out or cannot say."""

    pieces: Sequence[str]
    notes: Sequence[str]
    complete: bool


class Kind(Protocol):
    # Stored in the workspace, so that it is never opened as another kind.
    name: str
    # Top-level fields that no save changes.
    fixed: tuple[str, ...]
    # The name of each measure that `compare` gives, to its title.
    measures: Mapping[str, str]
    formats: tuple[str, ...]
    # Whether people mark its documents on JointAVBench's criteria.
    verified: bool

    def summarise(self, document: Document) -> Summary:
        """Must be quick, and take any JSON object: half-written drafts are saved too."""

    def misfits(self, document: Document, media: str) -> list[Flaw]:
        """Return what the media rules out in a document that has no problems.

        Asked on finishing.
        """

    def blank(self, id: str, media: str) -> Document: ...

    def unanswered(self, document: Document) -> Document:
        """Where a second person starts on a document that was written in the studio."""

    def compare(self, first: Document, second: Document) -> dict[str, float | None]:
        """Return how far two finished versions agree, from 0 to 1.

        None where neither has the thing.
        """

    def render(self, finished: Iterable[Finished], format: str, folder: Path | None) -> Rendered:
        """Media paths lead from `folder`, or without one are absolute."""


@dataclass(frozen=True)
class SourceDocument:
    """A document as its source has it. `media` is an absolute path, if the file was found."""

    id: str
    document: Document
    media: str | None


@dataclass(frozen=True)
class Contents:
    drafts: Iterable[SourceDocument]
    # Files to write new documents on, besides those of the drafts.
    library: Sequence[str] = ()
    # What could not be read.
    notes: Sequence[str] = ()


class DocumentSource(Protocol):
    def stamp(self) -> str:
        """Quick to find, and different whenever `read` may give something else."""

    def files(self) -> list[Path]:
        """Return those that are read, and so must never be written."""

    def read(self) -> Contents: ...


class RefusedError(AnchorError):
    """`details` holds what the person needs in order to carry on."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class UnknownError(RefusedError):
    """There is no such document, revision or file."""


class NotYoursError(RefusedError):
    """Someone else must do this."""


class ConflictError(RefusedError):
    """The document has changed since the person last saw it."""
