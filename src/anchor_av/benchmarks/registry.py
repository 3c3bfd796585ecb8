"""Find a benchmark's reader, protocol, metrics and tables: ours, a plug-in's or the user's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from anchor_av.benchmarks import (
    activitynet_captions,
    anchor,
    animal_bench,
    art,
    avqa,
    cg_bench,
    charades_sta,
    coin,
    daily_omni,
    ego4d,
    jointavbench,
    longvideobench,
    lvbench,
    mlvu,
    mmau,
    moviechat,
    music_avqa,
    mvbench,
    next_gqa,
    next_qa,
    qvhighlights,
    rextime,
    thumos,
    tvqa_plus,
    v_star,
    video_mme,
    worldsense,
)
from anchor_av.benchmarks.anchor import maverix
from anchor_av.benchmarks.base import BENCHMARK_TAG, Benchmark
from anchor_av.benchmarks.downloads import Download
from anchor_av.benchmarks.plugins import plugged_protocol, plugged_readers
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Panel, Protocol, Scorer
from anchor_av.core.results import OwnProtocol, Response, RunInfo, Scorecard
from anchor_av.formats.dataset import Dataset, read_with, with_advice
from anchor_av.formats.detection import GENERAL_READERS, Readers
from anchor_av.formats.memory import Data
from anchor_av.running.config import read_text
from anchor_av.running.protocols import ANSWER, GROUNDED
from anchor_av.user_code import blamed_on, load_code, load_module, names_code, offered

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table

# In the order in which their readers are offered data. Those that know a folder by its files'
# names come before those that must open the files.
_MODULES = (
    *(next_gqa, cg_bench, rextime, tvqa_plus, v_star),
    *(charades_sta, activitynet_captions, qvhighlights),
    *(daily_omni, worldsense, music_avqa, mmau, next_qa, mlvu, longvideobench, mvbench),
    *(jointavbench, art, coin, ego4d, thumos, maverix, avqa),
    *(video_mme, lvbench, animal_bench, moviechat, anchor),
)
BUILT_IN: tuple[Benchmark, ...] = tuple(module.BENCHMARK for module in _MODULES)
_PROTOCOLS = {
    protocol.name: protocol
    for protocol in (GROUNDED, ANSWER, *(own for each in BUILT_IN for own in each.protocols))
}
# What their scorers add. Exports have these columns whatever the protocol.
BUILT_IN_SCORES = [name for p in _PROTOCOLS.values() if p.scorer for name in p.scorer.labels]
_NAME = re.compile(r"([\w+-]+)(?:@([0-9a-f]{40}))?")

# A `Benchmark`, or the path of a Python file or folder that defines `BENCHMARK`.
OwnBenchmark = Benchmark | str | Path | None


class Registry:
    """The built-in benchmarks, the installed plug-ins, and the user's `own` benchmark."""

    def __init__(self, own: OwnBenchmark = None) -> None:
        self.own = None if own is None else _load(own)
        self.benchmarks = (self.own, *BUILT_IN) if self.own else BUILT_IN
        self._protocols = _PROTOCOLS | {p.name: p for p in (self.own.protocols if self.own else ())}

    @property
    def readers(self) -> Readers:
        ours = {b.name: reader for b in self.benchmarks if (reader := b.as_reader())}
        # Ours are given again, so that no plug-in takes the name of one.
        return {**ours, **plugged_readers(), **GENERAL_READERS, **ours}

    def read(
        self,
        data: Data,
        media: str | Path | None = None,
        format: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Dataset:
        """Read data as `read_with` does. The user's benchmark gives the format and protocol."""
        if download := self.download(data):
            path, commit = download.annotations()
            found = read_with(
                self.readers, path, media=media or download.media, format=download.name
            )
            found = replace(found, origin=f"{download.name}@{commit}")
            return found if media else with_advice(found, download.advice)
        if self.own and self.own.reader:
            format = format or self.own.name
        dataset = read_with(self.readers, data, media=media, format=format, columns=columns)
        if self.own and self.own.protocols and format != self.own.name:
            return replace(dataset, protocol=self.own.protocols[0].name)
        return dataset

    def download(self, data: Data) -> Download | None:
        """Return the files of the benchmark that `NAME[@COMMIT]` names, unless that is a path."""
        found = _NAME.fullmatch(data) if isinstance(data, str) else None
        if not found or os.path.lexists(found[0]):
            return None
        named = (
            b for b in self.benchmarks if _plain(found[1]) in (_plain(b.name), _plain(b.title))
        )
        benchmark = next((one for one in named if one.source), None)
        return Download(benchmark, found[2] or "") if benchmark else None

    def protocol(self, name: str) -> Protocol:
        if name in self._protocols:
            return self._protocols[name]
        if name not in (plugged := offered("protocols")):
            raise SetupError(
                f"Unknown protocol {name!r}. Choose from "
                f"{', '.join([*self._protocols, *plugged])}, "
                "give --benchmark the file that defines it, or install the plug-in that has it."
            )
        return plugged_protocol(name)

    def protocol_of(self, info: RunInfo) -> Protocol:
        """Return the protocol of a stored run. No code that the run names is ever run."""
        if (stored := info.own_protocol) is None:
            return self.protocol(info.protocol)
        stand_in = replace(
            GROUNDED if stored.asks_evidence else ANSWER,
            name=info.protocol,
            scorer=_AbsentScorer(info) if stored.has_scorer else None,
        )
        known = self._protocols.get(info.protocol, stand_in)
        return replace(known, **stored.model_dump(exclude={"has_scorer"}))

    def present(self, items: Iterable[Item], protocol: str) -> list[Benchmark]:
        """Return the benchmarks that have any of these items."""
        kinds = {repr(item.tags.get(BENCHMARK_TAG)): item for item in items}.values()
        return [b for b in self.benchmarks if any(self.has(b, item, protocol) for item in kinds)]

    def has(self, benchmark: Benchmark, item: Item, protocol: str) -> bool:
        """Return whether an item is a benchmark's. The user's own, with no reader, has them all."""
        return benchmark.has(item, protocol) or (benchmark is self.own and not benchmark.reader)

    def tables(self, results: Results) -> Iterator[Table]:
        """Yield the own tables of each benchmark that has rows in the results."""
        items = {e: [row.item for row in e.all_rows] for e in results.systems}
        present = {e: self.present(own, e.info.protocol) for e, own in items.items()}
        for benchmark in self.benchmarks:
            systems = [
                system.where(partial(self.has, benchmark, protocol=system.info.protocol))
                for system, benchmarks in present.items()
                if any(one is benchmark for one in benchmarks)
            ]
            own = replace(results, systems=systems)
            for spec in benchmark.tables if systems else ():
                blame = blamed_on(f"A table of {benchmark.name}")
                with blame if benchmark is self.own else nullcontext():
                    tables = list(spec.build(benchmark.title, own))
                yield from tables

    def covered_tags(self, item: Item, protocol: Protocol) -> set[str]:
        """Return the tags of an item that its benchmark's own tables break down."""
        benchmarks = (one for one in self.benchmarks if self.has(one, item, protocol.name))
        return {tag for b in benchmarks for spec in b.tables for tag in spec.covers(item, protocol)}


def read_dataset(
    data: Data,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Dataset:
    """Read data in one of the built-in or installed formats."""
    return Registry().read(data, media, format, columns)


def own_protocol(protocol: Protocol) -> OwnProtocol | None:
    """Return what a run records of a protocol, unless it is a built-in one."""
    if protocol is _PROTOCOLS.get(protocol.name):
        return None
    source = protocol.source
    return OwnProtocol(
        prompt=read_text(source) if isinstance(source, Path) else source,
        template=protocol.template_name,
        note=protocol.note,
        asks_evidence=protocol.asks_evidence,
        asks_boxes=protocol.asks_boxes,
        has_scorer=protocol.scorer is not None,
    )


class _AbsentScorer(Scorer):
    def __init__(self, info: RunInfo) -> None:
        self._whose = info.own_benchmark or info.protocol

    def score(self, item: Item, response: Response, panel: Panel | None) -> Scorecard:
        raise SetupError(f"{self._whose} has its own scorer. Give its file with --benchmark.")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _load(given: object) -> Benchmark:
    found = given
    if isinstance(given, str) and names_code(given):
        found = load_code(given)
    elif isinstance(given, str | os.PathLike):
        found = getattr(load_module(Path(given)), "BENCHMARK", None)
    if not isinstance(found, Benchmark):
        raise SetupError(
            f"{given} is not a benchmark. Give an anchor_av.plugins.Benchmark, or a Python file or "
            "folder that sets BENCHMARK to one."
        )
    ours = {*GENERAL_READERS, *_PROTOCOLS, *(name for b in BUILT_IN for name in (b.name, b.title))}
    if taken := ours & {found.name, found.title, *(protocol.name for protocol in found.protocols)}:
        raise SetupError(
            f"{min(taken)} is the name of a built-in benchmark or protocol. Change it."
        )
    return found
