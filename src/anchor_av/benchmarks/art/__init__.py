"""ART (Christop et al., EACL 2026): spoken questions that take reasoning about sound.

This folder uses only relative imports for its own files. Copy it, change `NAME`, and it works as a
benchmark of your own.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchor_av.benchmarks.base import About, Benchmark, Source, TableSpec
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.running.protocols import ANSWER

from .reader import READER
from .scorer import ArtScorer

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table

NAME = "art"
_HERE = Path(__file__).parent
_OURS = "The prompts are our own wording, so these figures cannot be ranked against published ones."


def _written_question(item: Item, has_picture: bool) -> str | None:
    if has_picture or item.question_in_media or "question_in_media" in item.model_fields_set:
        return None
    return (
        f"ART's questions are spoken, but that of item {item.id} would be sent as text. If it is "
        f"spoken, give --format {NAME}, or set `question_in_media` to true. If not, set that "
        "column or key to false."
    )


_YES_NO = replace(
    ANSWER,
    name=NAME,
    prompt=_HERE / "prompts" / "art.txt",
    note=f"ART's Yes/No protocol: a reply is relevant if it is that word alone. {_OURS}",
    guides=False,
    chunks=True,
    repeats=5,
    strata="task",
    scorer=ArtScorer(descriptive=False),
    objection=_written_question,
)
_DESCRIPTIVE = replace(
    _YES_NO,
    name=f"{NAME}-descriptive",
    prompt=_HERE / "prompts" / "art-descriptive.txt",
    note=f"ART's descriptive protocol: judges decide what is relevant, and what is right. {_OURS}",
    repeats=1,
    scorer=ArtScorer(descriptive=True),
)


class _Tables(TableSpec):
    def build(self, title: str, results: Results) -> Iterable[Table]:
        from .tables import descriptive_tables, yes_no_tables

        for protocol, tables in ((_YES_NO, yes_no_tables), (_DESCRIPTIVE, descriptive_tables)):
            if systems := [e for e in results.systems if e.info.protocol == protocol.name]:
                yield from tables(systems)

    def covers(self, item: Item, protocol: Protocol) -> Collection[str]:
        return ("task", "template") if isinstance(protocol.scorer, ArtScorer) else ()


BENCHMARK = Benchmark(
    name=NAME,
    reader=READER,
    protocols=[_YES_NO, _DESCRIPTIVE],
    tables=[_Tables()],
    published=_HERE / "published.toml",
    source=Source(hub="amu-cai/ART", files=["*.parquet"], media=()),
    about=About(
        "Reasoning about sound",
        "None",
        "9,000 questions",
        "CC BY 4.0",
        "Never checked against a real record",
    ),
)
