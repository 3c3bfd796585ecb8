"""The kind of document that is a native item."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from anchor_av.annotating.items import comparing, summaries
from anchor_av.annotating.items.refining import refined
from anchor_av.annotating.items.source import as_document
from anchor_av.annotating.kind import Document, Finished, Flaw, Rendered, Summary
from anchor_av.core.items import Item
from anchor_av.formats.fitting import inspect, late_start
from anchor_av.formats.writing import Losses


class ItemKind:
    name = "items"
    # A browser would round the long integers in `extra`, and a trace is the source's own text.
    fixed: tuple[str, ...] = ("version", "id", "media", "labelled_by", "trace", "extra")
    measures: Mapping[str, str] = comparing.MEASURES
    formats: tuple[str, ...] = ("native", "anchor")
    verified = True

    def summarise(self, document: Document) -> Summary:
        return summaries.summarise(document)

    def misfits(self, document: Document, media: str) -> list[Flaw]:
        try:
            item = Item(id="-", media=media, question="-", segment=document.get("segment"))
        except ValidationError:
            return []
        if item.segment is None or isinstance(info := inspect(media), str):
            return []
        reason = late_start(item, info)
        return [{"field": "segment", "message": reason[0].upper() + reason[1:]}] if reason else []

    def blank(self, id: str, media: str) -> Document:
        return as_document(Item(id=id, media=media, question="-")) | {"question": ""}

    def unanswered(self, document: Document) -> Document:
        return document | {"answer": None, "reference": [], "boxes": []}

    def compare(self, first: Document, second: Document) -> dict[str, float | None]:
        return comparing.compare(Item.model_validate(first), Item.model_validate(second))

    def render(self, finished: Iterable[Finished], format: str, folder: Path | None) -> Rendered:
        from anchor_av.formats.anchor.writing import anchor_text
        from anchor_av.formats.native import native_text

        items, losses = [refined(each) for each in finished], Losses()
        if format == "anchor":
            pieces = list(anchor_text(items, folder, losses))
        else:
            pieces = list(native_text(items, folder))
        for item in items:
            if not (Path(item.media).is_absolute() and os.path.isfile(item.media)):  # noqa: PTH113
                losses.note(item, "The media was not found. Give --media when you use the file.")
        return Rendered(pieces, list(losses.messages()), complete=not losses.left_out)


ITEMS = ItemKind()
