"""Lay out tables for a paper: chosen columns, other names for rows, and the best in bold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from anchor_av.core.errors import SetupError
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.gap import GAP_PARTS, RIGHT_AND_GROUNDED
from anchor_av.reporting.tables import JOINT, Table
from anchor_av.scoring.scores import SCORES

_LESS_IS_BETTER = {
    "Gap",
    *(part.capitalize() for part in GAP_PARTS),
    *(SCORES[name].title for name in ("phantom_sound", "outside_shown")),
}
_MORE_IS_BETTER = {"Right", RIGHT_AND_GROUNDED} | {
    label.title for label in SCORES.values() if label.unit != "count"
}


@dataclass(frozen=True)
class Layout:
    """The arguments of `report` by the same names."""

    columns: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    bold_best: bool = False

    def apply(self, tables: Mapping[str, Table]) -> dict[str, Table]:
        """Return the tables so laid out. One that has none of the chosen columns is left out."""
        wanted = [self.columns] if isinstance(self.columns, str) else self.columns
        headings = [name for t in tables.values() for name in t.columns[t.labels :]]
        rows = (row[: t.labels] for t in tables.values() for row in t.rows) if self.names else ()
        labels = [part for row in rows for cell in row for part in str(cell).split(JOINT)]
        for kind, given, known in (("column", wanted, headings), ("row", self.names, labels)):
            if unknown := [name for name in given if name not in known]:
                listed = ", ".join(list(dict.fromkeys(known))[:40])
                raise SetupError(
                    f"These tables have no {kind} {unknown[0]!r}. They have: {listed}."
                )
        if not (wanted or self.names or self.bold_best):
            return dict(tables)
        return {
            name: self._laid_out(table, wanted)
            for name, table in tables.items()
            if not wanted or set(wanted) & set(table.columns[table.labels :])
        }

    def _laid_out(self, table: Table, wanted: Sequence[str]) -> Table:
        own = table.columns[table.labels :]
        figures = [table.labels + own.index(name) for name in wanted if name in own]
        kept = [*range(table.labels), *figures] if wanted else range(len(table.columns))
        columns = [self._column(table, index) for index in kept]
        return replace(
            table,
            columns=[table.columns[index] for index in kept],
            rows=[list(row) for row in zip(*columns, strict=True)],
            plot=None if wanted else table.plot,
        )

    def _column(self, table: Table, index: int) -> list[Cell]:
        cells = [row[index] for row in table.rows]
        if index < table.labels:
            return [
                JOINT.join(self.names.get(part, part) for part in cell.split(JOINT))
                if isinstance(cell, str)
                else cell
                for cell in cells
            ]
        best = _best(table, index) if self.bold_best else None
        return [
            replace(cell, best=cell.value == best)
            if self.bold_best and isinstance(cell, EstimateCell)
            else cell
            for cell in cells
        ]


def _best(table: Table, index: int) -> str | None:
    """Return a column's best figure as it is printed, if its rows are rivals and one
    can be best.
    """
    heading, models = table.columns[index], [row[0] for row in table.rows]
    known = table.headline or heading in _MORE_IS_BETTER | _LESS_IS_BETTER
    cells = [cell for row in table.rows if isinstance(cell := row[index], EstimateCell)]
    rivals = table.columns[0] == "Model" and len(set(models)) == len(models) > 1
    # A figure that is only known to lie in a range might be the best.
    if not (known and rivals) or any(cell.extremes for cell in cells):
        return None
    means = {cell.mean: cell.value for cell in cells if cell.mean is not None}
    return means[(min if heading in _LESS_IS_BETTER else max)(means)] if means else None
