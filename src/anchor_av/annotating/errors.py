"""Why a workspace did not do what a person asked."""

from typing import Any

from anchor_av.core.errors import AnchorError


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
