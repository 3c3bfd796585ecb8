"""The kind of document that is a driving frame."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NoReturn

from anchor_av.annotating.errors import RefusedError
from anchor_av.annotating.kind import Document, Finished, Flaw, Summary
from anchor_av.core.errors import DataError
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.refining import comparing, summaries
from anchor_av.driving.refining.folder import KIND
from anchor_av.driving.refining.sheets import Origin, Sheet

_NOT_WRITTEN_HERE = "Frames are not made in the studio. Add them with `anchor drive import`."


class FrameKind:
    name = KIND
    fixed: tuple[str, ...] = ("version", "origin")
    measures: Mapping[str, str] = comparing.MEASURES
    formats: tuple[str, ...] = ("native",)
    verified = False

    def summarise(self, document: Document) -> Summary:
        return summaries.summarise(document)

    def misfits(self, document: Document, media: str) -> list[Flaw]:
        try:
            drawn_on = Origin.model_validate(document.get("origin")).size
            size = read_sample(Path(media).parent).size
        except (DataError, ValueError):
            # The work is good all the same, and an export says what it cannot read.
            return []
        message = f"Its panorama is no longer {drawn_on[0]} x {drawn_on[1]}. Put that one back."
        return [] if size == drawn_on else [Flaw(field="", message=message)]

    def blank(self, id: str, media: str) -> NoReturn:
        raise RefusedError(_NOT_WRITTEN_HERE)

    def unanswered(self, document: Document) -> NoReturn:
        raise RefusedError(_NOT_WRITTEN_HERE)

    def compare(self, first: Document, second: Document) -> dict[str, float | None]:
        return comparing.compare(Sheet.model_validate(first), Sheet.model_validate(second))

    def render(self, finished: Iterable[Finished], format: str, folder: Path | None) -> NoReturn:
        raise RefusedError("Frames are folders, not a file. Use `anchor export WORKSPACE -o DIR`.")


FRAMES = FrameKind()
