"""`anchor compare`: whether a new run is better or worse than a base."""

from dataclasses import dataclass
from pathlib import Path

from anchor_av.api.reports import open_results
from anchor_av.benchmarks.registry import Registry
from anchor_av.core.errors import SetupError
from anchor_av.reporting.comparisons import WORSE, change_table
from anchor_av.reporting.notices import notices
from anchor_av.reporting.outcomes import is_complete
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import ModelResults, setup_differences
from anchor_av.scoring.intervals import FEWEST_GROUPS

_OF_THE_MODEL = ("identity", "generation", "boxes")


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """A report whose one table, `changes`, has a verdict for each score.

    Attributes:
        dropped: Whether any score is established to be worse. It is None if the runs share too few
            items for any test.
    """

    dropped: bool | None = None


def compare(base: str | Path, new: str | Path) -> Comparison:
    """Compare two runs on the items that both have: better, worse or not established.

    Models of the same name are paired, under each condition. If each run has one model, those are.
    """
    if Path(base).resolve() == Path(new).resolve():
        raise SetupError(f"Both runs are {base}. `anchor report` compares the models of one run.")
    with open_results([Path(base), Path(new)], Registry()) as results:
        first = results.systems[0].store
        olds, news = (
            [s for s in results.systems if (s.store is first) is b] for b in (True, False)
        )
        pairs = _pairs(news, olds)
        table = change_table(results, pairs)
        if not table.rows:
            raise SetupError(
                f"{base} and {new} have no scored item in common. Run both on the same items."
            )
        said = [*notices(results)]
        complete = is_complete(results)
    for pair in pairs:
        if differing := [name for name in setup_differences(*pair) if name not in _OF_THE_MODEL]:
            said.append(f"{pair[0].label} was also asked in another way: {', '.join(differing)}.")
    tested = any(row[table.columns.index("Holm p")] is not None for row in table.rows)
    if not tested:
        said.append(f"The runs share fewer than {FEWEST_GROUPS} sources, so nothing can be tested.")
    dropped = any(row[-1] == WORSE for row in table.rows) if tested else None
    return Comparison({table.name: table}, tuple(said), complete, dropped=dropped)


def _pairs(
    news: list[ModelResults], olds: list[ModelResults]
) -> list[tuple[ModelResults, ModelResults]]:
    alone = all(len({system.arm.model for system in side}) == 1 for side in (news, olds))
    pairs = [
        (new, old)
        for new in news
        for old in olds
        if new.arm.condition == old.arm.condition and (alone or new.arm.model == old.arm.model)
    ]
    if not pairs:
        raise SetupError(
            "The runs have no model and condition in common. `anchor report` with both compares "
            "every model with every other."
        )
    return pairs
