"""What a benchmark is made of. Those in this package and a user's own have the same form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.memory import as_fields
from anchor_av.formats.native import read_item
from anchor_av.formats.reader import Entry, Reader
from anchor_av.user_code import blamed_on

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table
    from anchor_av.scoring.metrics import Metric

# The tag that says which benchmark an item is from. Its value is the benchmark's title.
BENCHMARK_TAG = "benchmark"
NOT_RANKED = "Prompts and frames are ours, so these figures cannot be ranked with published ones."


class TableSpec(ABC):
    """Makes a benchmark's own tables. Import slow libraries in `build`, which only reports call."""

    @abstractmethod
    def build(self, title: str, results: Results) -> Iterable[Table]:
        """Return the tables. `results` holds only the rows of the benchmark with this title."""

    def covers(self, item: Item, protocol: Protocol) -> Collection[str]:
        """Return the tags of an item that these tables break down, and that need no other table."""
        return ()


@dataclass(frozen=True)
class Breakdown(TableSpec):
    """A table with a row for each model, and columns for the values of a tag.

    Attributes:
        across: The tag whose values head the columns; none for a table of overall figures.
        scores: The name of each score to show, by its heading. A pair of a name and a threshold
            gives the share of replies that reach the threshold.
        headings: The tag's values in the order wanted, or the heading of each.
        down: Tags whose values are never pooled. Each value gets rows of its own.
        overall: The heading of the figure over all questions; none to leave that out.
        column_mean: The heading of the mean of the columns; none to leave that out.
        official: Whether a question with no prediction is left out of each mean, as official
            scorers do. Otherwise many missing ones turn a mean into bounds.
        aside: What tells a benchmark's second table from its first.
    """

    across: str = ""
    _: KW_ONLY
    scores: Mapping[str, str | tuple[str, float]] = field(default_factory=lambda: {"": "correct"})
    headings: Sequence[str] | Mapping[str, str] = ()
    down: Sequence[str] = ("split",)
    overall: str = "Overall"
    column_mean: str = ""
    official: bool = False
    aside: str = ""
    note: str = ""

    @property
    def names(self) -> list[str]:
        return [score if isinstance(score, str) else score[0] for score in self.scores.values()]

    def build(self, title: str, results: Results) -> Iterable[Table]:
        from anchor_av.reporting.breakdowns import breakdown_table

        return [breakdown_table(title, results, **vars(self))]

    def covers(self, item: Item, protocol: Protocol) -> Collection[str]:
        # Where evidence was asked for, a table of answers alone does not say all that was scored.
        complete = self.official or "weakest_iou" in self.names or not protocol.asks_evidence
        return (BENCHMARK_TAG, "worded_by", self.across, *self.down) if complete else ()


# For benchmarks whose questions ask when something happens.
LOCATING_SCORES: Mapping[str, str | tuple[str, float]] = {
    "Recall at IoU 0.3": ("weakest_iou", 0.3),
    "Recall at IoU 0.5": ("weakest_iou", 0.5),
    "Mean IoU": "weakest_iou",
    "Accuracy": "correct",
}
LOCATING_NOTE = (
    "Recall is the share of questions whose cited time reaches that IoU with all the labelled "
    "time. A reply that cites nothing readable is a miss."
)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a benchmark's data is, so that it can be run by its name.

    Attributes:
        github: `OWNER/NAME@COMMIT` of the repository with its annotations, if they are not on the
            Hub.
        hub: `OWNER/NAME` of the data set on the Hugging Face Hub.
        files: The annotations. On the Hub these may be patterns.
        path: What of them the reader is given; by default the folder of the whole repository.
        media: Patterns of the files and archives on the Hub that hold media and subtitles.
        advice: How to get what cannot be downloaded.
    """

    github: str = ""
    hub: str = ""
    files: Sequence[str] = ()
    path: str = ""
    media: Sequence[str] = ("*",)
    advice: str = ""


class About(NamedTuple):
    """What `anchor list` says of a benchmark."""

    tests: str
    evidence: str
    size: str
    licence: str
    checked: str


# One prediction in a file of them: its item's id after the benchmark's name, or else the item's
# video and query; and what the model gave, under `windows`, `choice`, `text` or other keys.
Prediction = tuple[str | tuple[str, str], dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A benchmark: how its data is read, how it is asked and scored, and its own tables.

    Attributes:
        name: What `--format` calls its data.
        title: What tables call it; by default its name.
        reader: A function from one record of its data to an item, or to several. An item is an
            `Item` or a dictionary of its fields. Raise `ValueError` to have the record set aside.
        protocols: How it is asked. The first is the default.
        metrics: Functions of `(item, reply)`, or `Metric`s, for its items.
        tables: Its own tables, which come first in a report.
        published: A TOML file of a paper's own rows, for `--published`.
        headline: The table and column of its one figure in a suite.
        predictions: Reads its authors' format for predictions. It gets each key and value of a
            file's object, or None and each record of a list, and gives nothing for other formats.
    """

    name: str
    title: str = ""
    reader: Reader | Callable[[dict[str, Any]], object] | None = None
    protocols: Sequence[Protocol] = ()
    metrics: Iterable[Metric | Callable[..., object]] = ()
    tables: Sequence[TableSpec] = ()
    published: Path | None = None
    source: Source | None = None
    about: About | None = None
    headline: tuple[str, str] = ("leaderboard", "Correct")
    predictions: Callable[[str | None, Any], Iterable[Prediction]] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name)
        if not isinstance(self.metrics, Iterable):
            raise SetupError(f"The `metrics` of {self.name} must be a list of functions.")
        for name, kind in (("protocols", Protocol), ("tables", TableSpec)):
            given = getattr(self, name)
            if not (isinstance(given, list | tuple) and all(isinstance(x, kind) for x in given)):
                raise SetupError(f"The `{name}` of {self.name} must be a list of {kind.__name__}.")

    def has(self, item: Item, protocol: str) -> bool:
        """Return whether an item is one of its own, by its tag or by how it was asked."""
        tagged = item.tags.get(BENCHMARK_TAG) == self.title
        return tagged or any(own.name == protocol for own in self.protocols)

    def as_reader(self) -> Reader | None:
        default = self.protocols[0].name if self.protocols else "grounded"
        if isinstance(self.reader, Reader):
            return replace(self.reader, protocol=self.reader.protocol or default)
        return self.reader and Reader(default, lambda _: False, partial(_read_record, self))


def _read_record(benchmark: Benchmark, source: SourceRecord) -> Iterator[Entry]:
    assert callable(benchmark.reader)
    with blamed_on(f"The reader of {benchmark.name}, on {source.file} line {source.line},"):
        try:
            made: Any = benchmark.reader(source.fields)
            records = [made] if isinstance(made, Item | Mapping) else list(made or ())
        except ValueError as error:
            source.refuse(str(error))
            return
    for entry in entries_of(
        source, [as_fields(one, "What the reader returned") for one in records]
    ):
        tags = {**entry.item.tags, BENCHMARK_TAG: benchmark.title}
        yield replace(entry, item=entry.item.model_copy(update={"tags": tags}))


def entries_of(source: SourceRecord, items: Iterable[dict[str, Any]]) -> list[Entry]:
    """Return the items that one record was converted to. It is taken whole or not at all."""
    entries = [one for fields in items for one in read_item(replace(source, fields=fields))]
    # As if derived, so that an id which is repeated gets a suffix.
    return [] if source.refused else [replace(entry, derived=True) for entry in entries]
