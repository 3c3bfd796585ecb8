"""Whether a judge favours its own family of models, beyond its general leniency.

Against another judge of the same replies, a judge's gap on its own family's replies is leniency
plus bias, and its gap on other replies is leniency alone. Their difference is the bias.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.results import Facet
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.judges.verdicts import Votes, difference_unit
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import Estimate, Term, contrast
from anchor_av.scoring.scores import SCORES

Mask = NDArray[np.bool_]

_NOTE = (
    "Leniency is a judge's rating less that of other families' judges, on other families' replies. "
    "Bias is how much larger that gap is on its own family's replies. Both are in points for "
    "Correct. Set a model's `family` in anchor.toml where its name misleads."
)


@dataclass(frozen=True)
class _Replies:
    """All the judged replies of one facet, as columns. A family that is not known is ""."""

    families: NDArray[np.str_]
    groups: NDArray[np.intp]
    units: NDArray[np.intp]
    values: dict[str, NDArray[np.float64]]
    asked: dict[str, Mask]


@dataclass(frozen=True)
class _Comparison:
    """The replies on which a judge is set against one other: its own family's, and the rest."""

    other: str
    own: Mask
    rest: Mask


def bias_table(votes: Mapping[Facet, Sequence[Votes]]) -> Table:
    infos = [own.system.info for everyone in votes.values() for own in everyone]
    families = {judge: info.families.get(judge, "") for info in infos for judge in info.judges}
    by_facet = {facet: _columns(everyone, families) for facet, everyone in votes.items()}
    rows: list[list[Cell]] = []
    for judge, family in families.items():
        obstacles = {f: _obstacle(judge, families, replies) for f, replies in by_facet.items()}
        if all(obstacles.values()):
            fullest = max(by_facet, key=lambda facet: len(by_facet[facet].units))
            rows.append([judge, family, "all", "n/a", "n/a", obstacles[fullest]])
            continue
        for facet, replies in by_facet.items():
            if replies.asked[judge].any():
                cells: list[Cell] = ["n/a", "n/a", obstacles[facet]]
                if not obstacles[facet]:
                    cells = _measure(judge, families, replies, facet)
                rows.append([judge, family, SCORES[facet].title, *cells])
    columns = ["Judge", "Family", "Facet", "Leniency", "Bias", "Remark"]
    return Table("bias", "Same-family bias", columns, rows, 3, [_NOTE])


def _columns(everyone: Sequence[Votes], judges: Iterable[str]) -> _Replies:
    sizes = [len(own.places) for own in everyone]
    families = [own.system.info.families.get(own.system.arm.model, "") for own in everyone]
    rows = [own.system.rows[place] for own in everyone for place in own.places.tolist()]
    # One unit for each question of each entrant.
    units = _numbered(row.subject for row in rows) * len(everyone)
    units += np.repeat(np.arange(len(everyone)), sizes)
    return _Replies(
        families=np.repeat(families, sizes),
        groups=_numbered(row.group for row in rows),
        units=units,
        values={j: np.concatenate([own.of(j) for own in everyone]) for j in judges},
        asked={
            j: np.repeat([j in own.system.info.judges for own in everyone], sizes) for j in judges
        },
    )


def _numbered(keys: Iterable[str]) -> NDArray[np.intp]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _obstacle(judge: str, families: Mapping[str, str], replies: _Replies) -> str:
    """Return why the judge's bias cannot be measured, or nothing."""
    family = families[judge]
    judged = set(np.unique(replies.families[replies.asked[judge]]).tolist()) - {""}
    if not set(families.values()) - {family, ""}:
        return "needs a judge of another family"
    if family not in judged:
        return "judged no model of its own family"
    return "" if judged - {family} else "judged no model of another family"


def _measure(
    judge: str, families: Mapping[str, str], replies: _Replies, facet: Facet
) -> list[Cell]:
    remark = ""
    # On its own family's replies the other judge may be biased too, which would show up here.
    comparisons = _comparisons(judge, families, replies, neutral=True)
    if not comparisons:
        comparisons = _comparisons(judge, families, replies, neutral=False)
        remark = "includes the other judge's bias: add a third family"
    if not comparisons:
        return ["n/a", "n/a", "too few replies rated with another family's judge"]
    terms: list[Term] = []
    asked, used = np.zeros((2, len(replies.units)), dtype=bool)
    for comparison in comparisons:
        gap = replies.values[judge] - replies.values[comparison.other]
        for sign, side in ((1, comparison.own), (-1, comparison.rest)):
            rated = side & ~np.isnan(gap)
            weight = sign / len(comparisons)
            terms.append(Term(weight, gap[rated], replies.groups[rated], replies.units[rated]))
            asked |= side
            used |= rated
    bias, interval, groups = contrast(terms)
    leniency = fmean(term.mean for term in terms if term.weight < 0)
    counts = (groups, int(asked.sum()), int(used.sum()))
    unit = difference_unit(facet)
    return [
        EstimateCell(Estimate(leniency, None, *counts), unit, counted=False),
        EstimateCell(Estimate(bias, interval, *counts), unit),
        remark,
    ]


def _comparisons(
    judge: str, families: Mapping[str, str], replies: _Replies, *, neutral: bool
) -> list[_Comparison]:
    # One judge at a time, so that a failed verdict cannot shift whose leniency is taken out.
    found = []
    kin = replies.families == families[judge]
    for other, family in families.items():
        if family in (families[judge], ""):
            continue
        both = replies.asked[judge] & replies.asked[other] & (replies.families != "")
        rest = both & ~kin & (replies.families != family) if neutral else both & ~kin
        rated = ~np.isnan(replies.values[judge] - replies.values[other])
        if (both & kin & rated).any() and (rest & rated).any():
            found.append(_Comparison(other, both & kin, rest))
    return found
