"""Items made from ANCHOR's result files themselves, for want of the data that was asked."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from anchor_av.benchmarks.anchor.reader import READER
from anchor_av.benchmarks.anchor.replies import ByClip, ByTrace, Outside, Pointer
from anchor_av.benchmarks.anchor.texts import read_reference
from anchor_av.core.errors import Problem
from anchor_av.core.items import Item
from anchor_av.formats.attaching import Attacher
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.reader import Entry, derive_id

# The key of `Item.extra` that says which kind of file an item was made from.
MADE_FROM = "made_from"
KINDS: dict[type, str] = {ByClip: "inference output", ByTrace: "scoring input"}
# Shared by all such items, which so form one group and get no interval.
_NO_VIDEO = "video not named"


def make_items(
    replies: Iterable[Outside], media: Path | None, problems: list[Problem]
) -> dict[Pointer, Item]:
    """Return an item for each pointer that gives a usable one.

    Its id depends on its content alone.
    """
    firsts: dict[Pointer, Outside] = {}
    for reply in replies:
        firsts.setdefault(reply.pointer, reply)
    made: dict[Pointer, Item] = {}
    by_file: dict[str, dict[Pointer, Entry]] = {}
    for pointer, reply in firsts.items():
        source = SourceRecord({}, reply.file, reply.line)
        if isinstance(pointer, ByTrace):
            made[pointer] = _from_trace(pointer, source)
        elif isinstance(pointer, ByClip) and (entry := _from_clip(pointer, source)):
            by_file.setdefault(reply.file, {})[pointer] = entry
        problems += source.problems
    for file, pointed in by_file.items():
        entries = list(pointed.values())
        Attacher(Path(file), problems, cut_segments=True).attach(entries, media)
        made |= {pointer: entry.item for pointer, entry in zip(pointed, entries, strict=True)}
    return made


def _from_clip(clip: ByClip, source: SourceRecord) -> Entry | None:
    start, end = clip.segment or (None, None)
    asked = {"question": clip.question, "answer": clip.answer, "start": start, "end": end}
    record = {"videoID": clip.path, "QAs": [asked], MADE_FROM: KINDS[ByClip]}
    return next(iter(READER.read(replace(source, fields=record))), None)


def _from_trace(pointer: ByTrace, source: SourceRecord) -> Item:
    # The trace is kept as text for the judges. Its times are on no known clock, so no steps.
    usable = read_reference(pointer.trace, None, source.warn) is not None
    return Item(
        id=derive_id("item", [" ".join(text.split()) for text in pointer]),
        media=_NO_VIDEO,
        question=pointer.question,
        trace=pointer.trace if usable else None,
        extra={MADE_FROM: KINDS[ByTrace]} | ({} if usable else {"gemini_analysis": pointer.trace}),
    )
