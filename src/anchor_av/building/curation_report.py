"""The tables and the chart of a curated data set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from anchor_av.building.curation import CATEGORIES, CATEGORY_TAG, DOMAIN_TAG, DOMAINS
from anchor_av.core import spans
from anchor_av.core.items import Item
from anchor_av.core.modality import Needs
from anchor_av.core.spans import Span
from anchor_av.reporting.cells import Cell, written
from anchor_av.reporting.plots import bar_axes
from anchor_av.reporting.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


_MEANINGS: dict[Needs, str] = {
    "joint": "Only with picture and sound together",
    "visual": "With the picture alone",
    "audio": "With the sound alone",
    "either": "With either one",
    "guessable": "With no media at all",
    "unsolved": "Not reliably, even with all of the media",
}
# Paul Tol's muted colours, which colour-blind readers can tell apart.
_COLOURS = (
    *("#332288", "#88ccee", "#44aa99", "#117733", "#999933"),
    *("#ddcc77", "#cc6677", "#882255", "#aa4499"),
)


class Member(NamedTuple):
    """What the tables count of an item. `digest` is the key of its media's content."""

    digest: str
    window: Span
    has_options: bool
    words: int
    category: str
    domain: str

    @classmethod
    def of(cls, item: Item, digest: str, window: Span) -> Member:
        labels = str(item.tags[CATEGORY_TAG]), str(item.tags[DOMAIN_TAG])
        return cls(digest, window, bool(item.options), len(item.question.split()), *labels)


def needs_table(classes: Counter[str], keep: Collection[str], model: str) -> Table:
    rows: list[list[Cell]] = [
        [name, meaning, classes[name], _share(classes[name], classes.total()), _yes(name in keep)]
        for name, meaning in _MEANINGS.items()
    ]
    note = (
        f"What {model} needed; another model may need more or less. With all of the media it must "
        "be right in every trial, which random guesses among four options are once in 256 times."
    )
    columns = ["Class", "Solved", "Items", "Share", "Kept"]
    return Table("needs", "What the questions need", columns, rows, 2, [note])


def statistics_table(splits: Mapping[str, Sequence[Member]]) -> Table:
    everyone = [member for members in splits.values() for member in members]
    rows = [[name, *_statistics(members)] for name, members in {**splits, "all": everyone}.items()]
    columns = [
        *("Split", "Items", "Multiple choice", "Open", "Media files"),
        *("Minutes", "Median seconds", "Median words"),
    ]
    note = (
        "Copies of a file count once, as does a stretch that several items show. The medians are "
        "of an item's segment and of its question."
    )
    return Table("statistics", "Data set", columns, rows, notes=[note])


def taxonomy_tables(members: Iterable[Member], model: str) -> Iterator[Table]:
    counts = Counter((member.category, member.domain) for member in members)
    rows: list[list[Cell]] = [
        [category, domain, count, _share(count, counts.total())]
        for category in CATEGORIES
        for domain in DOMAINS
        if (count := counts[category, domain])
    ]
    if rows:
        note = f"ANCHOR's categories and domains, assigned by {model} from each item's text."
        columns = ["Category", "Domain", "Items", "Share"]
        yield Table("taxonomy", "Taxonomy", columns, rows, 2, [note], plot=_plot_taxonomy)


def _plot_taxonomy(table: Table) -> Canvas:
    """Return a bar for each category, divided by domain."""
    counts = {(row[0], row[1]): int(str(row[2])) for row in table.rows}
    total, left = sum(counts.values()), [0.0 for _ in CATEGORIES]
    canvas, axes = bar_axes(list(CATEGORIES))
    for domain, colour in zip(DOMAINS, _COLOURS, strict=True):
        shares = [counts.get((category, domain), 0) / total for category in CATEGORIES]
        if any(shares):
            axes.barh(range(len(shares)), shares, 0.6, left, color=colour, label=domain)
        left = [edge + share for edge, share in zip(left, shares, strict=True)]
    for place, share in enumerate(left):
        axes.text(share + 0.012, place, written(share, "percent"), va="center")
    axes.set_xlabel("Share of the items")
    canvas.legend(loc="outside upper right", ncols=3, frameon=False)
    return canvas


def _statistics(members: Sequence[Member]) -> list[Cell]:
    shown: dict[str, list[Span]] = {}
    for member in members:
        shown.setdefault(member.digest, []).append(member.window)
    choice = sum(member.has_options for member in members)
    minutes = sum(spans.length(windows) for windows in shown.values()) / 60
    seconds = [member.window[1] - member.window[0] for member in members]
    words = [member.words for member in members]
    medians = (f"{median(values):.1f}" if members else None for values in (seconds, words))
    return [len(members), choice, len(members) - choice, len(shown), f"{minutes:.1f}", *medians]


def _share(count: int, total: int) -> Cell:
    return written(count / total, "percent") if total else None


def _yes(kept: bool) -> str:
    return "yes" if kept else "no"
